// The calls that read and write the fields' files.

#include <kernos/io.hpp>

#include "bindings/python/commit.hpp"
#include "io/table/number_rows.hpp"
#include "io/teletext/packets.hpp"
#include "io/tractography/mif.hpp"
#include "io/tractography/reference_grid.hpp"
#include "io/tractography/scheme.hpp"
#include "io/tractography/tractogram.hpp"
#include "runtime/capture_stream.hpp"

namespace kernos::bindings {
namespace {

using io::Path;

/// The readers release the GIL and take their turn too.
template <class Read>
auto reading(Read const& read) {
  return Call("kernos", {}).run([&](Poll const&) { return read(); });
}

nb::tuple read_volumes(Path const& file, bool as_peaks) {
  auto image = reading([&] { return as_peaks ? io::read_peaks(file) : io::read_volumes(file); });
  return nb::make_tuple(to_numpy(std::move(image.values)), image.grid, io::frame_of_peaks(file));
}

void add_tractogram(Dictionary const& dictionary, Path const& file) {
  Call("kernos.commit.Dictionary.add", {}).run([&](Poll const& poll) {
    auto& traced = *dictionary.object;
    auto const reader = io::open_tractogram(file);
    auto const to_world = reader->frame_on(traced.metadata().grid).to_world;
    for (io::Streamlines batch; reader->read(batch, traced.batch_points()); poll({}))
      traced.add(batch.points_ref(), batch.offsets_ref(), to_world);
  });
}

/// The packets, the verdicts and the confidence.
nb::tuple decode_capture(Path const& file, nb::dict const& options, nb::kwargs const& given) {
  Call const call("kernos.teletext.deconvolve", given, options);
  teletext::CaptureOptions capture;
  teletext::DeconvolveOptions decoding;
  call.read_options(capture, decoding);
  require<OptionError>(!call.has_option("line_start_begin") && !call.has_option("line_start_end"),
                       call.call(), ": a file's start range is given as line_start_range");
  require<OptionError>(!call.has_option("standard"), call.call(),
                       ": a file's card has its standard");
  decoding.model = call.value<teletext::ChannelModel>("model");
  runtime::DecoderSetup setup{io::card_for(file, capture), decoding,
                              call.value<teletext::Tables const*>("tables")};
  setup.with_confidence = setup.tables == nullptr && decoding.mode == teletext::Mode::deconvolve;
  auto const& backend = chosen_backend(call);
  bool const finds_layout = setup.with_confidence && !runtime::gives_layout([&](char const* name) {
                              return call.has_option(name);
                            });
  runtime::Decoded all;
  call.run([&](Poll const& poll) {
    io::InputStream in = io::open_capture(file);
    if (finds_layout) {
      auto const survey = runtime::survey(backend, in, setup.card);
      io::require_in(file, !survey.is_other_system(), "holds ", survey.signal(),
                     ", another system than teletext");
      setup.card = survey.card();
    }
    io::CaptureReader reader(in, setup.card, {});
    for (runtime::CaptureStream stream(backend, detail::Ranks::alone(), setup, reader);
         stream.read(); poll({})) {
      stream.decode();
      for (auto const list :
           {&runtime::Decoded::packets, &runtime::Decoded::verdicts, &runtime::Decoded::confidence})
        (all.*list).insert((all.*list).end(), (stream.batch().*list).begin(),
                           (stream.batch().*list).end());
    }
    io::require_lines(in, setup.card, reader.place.lines);
  });
  return nb::make_tuple(to_numpy(std::move(all.packets)), to_numpy(std::move(all.verdicts)),
                        setup.with_confidence ? to_numpy(std::move(all.confidence)) : nb::none());
}

/// The packets, and their confidence if the file has any.
nb::tuple read_packets(Path const& file) {
  std::vector<std::uint8_t> packets, confidence;
  bool const has_confidence = reading([&] {
    io::InputStream in(file);
    io::PacketReader reader(in, {});
    for (std::vector<std::uint8_t> more, trust; reader.read(more, trust);) {
      packets.insert(packets.end(), more.begin(), more.end());
      confidence.insert(confidence.end(), trust.begin(), trust.end());
    }
    return reader.has_confidence();
  });
  return nb::make_tuple(to_numpy(std::move(packets)),
                        has_confidence ? to_numpy(std::move(confidence)) : nb::none());
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("read_volumes", read_volumes)
      .def("is_mif", io::is_mif)
      .def("frame_of_scheme", io::frame_of_scheme)
      .def("add_tractogram", add_tractogram)
      .def("decode_capture", decode_capture)
      .def("read_packets", read_packets);
  module.def("read_scheme", [](Path const& file) {
    return to_numpy(reading([&] { return io::read_scheme(file); }));
  });
  module.def("read_bvecs", [](Path const& file) {
    return to_numpy(reading([&] { return io::read_bvecs(file); }));
  });
  module.def("read_numbers", [](Path const& file) {
    return to_numpy(reading([&] { return io::read_number_list(file); }));
  });
  module.def("read_directions",
             [](Path const& file) { return to_numpy(io::read_directions(file)); });
  module.def("read_groups",
             [](Path const& file) { return reading([&] { return io::load_groups(file); }); });
  module.def("read_tables",
             [](Path const& folder) { return reading([&] { return io::load_tables(folder); }); });
  module.def("read_channel_model", [](Path const& file) {
    return reading([&] { return io::load_channel_model(file); });
  });
  module.def("read_tti",
             [](Path const& file) { return reading([&] { return io::load_tti(file); }); });
  module.def("tti_of",
             [](std::vector<teletext::Page> const& pages, teletext::DisplayOptions const& options) {
               return io::tti_of(pages, options);
             });
  module.def("editor_link", io::editor_link);
}

}  // namespace kernos::bindings
