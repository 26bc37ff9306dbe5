#include "runtime/teletext.hpp"

#include <kernos/teletext_display.hpp>

#include "bindings/python/call.hpp"

namespace kernos::bindings {
namespace {

struct Deconvolver : Held<runtime::Deconvolver> {
  teletext::Summary summary = {};  // of all its calls
};

/// For lines like these.
Deconvolver make_deconvolver(nb::dict const& options, nb::kwargs const& given) {
  Call call("kernos.teletext.Deconvolver", given, options);
  auto const lines = call.in("lines");
  require_matrix(call.call(), "lines", lines, "the samples of a line");
  auto settings = call.options<teletext::DeconvolveOptions>();
  settings.model = call.value<teletext::ChannelModel>("model");
  auto const* const tables = call.value<teletext::Tables const*>("tables");
  return {call.hold(call.backend(), [&] {
    return runtime::make_deconvolver(call.backend(), lines.extent[1], settings, tables);
  })};
}

/// Returns the summary so far.
nb::tuple decode(Deconvolver& own, nb::kwargs const& given) {
  Call call("kernos.teletext.Deconvolver", given);
  auto& deconvolver = call.object<runtime::Deconvolver>("the deconvolver", own);
  auto const lines = call.in("lines"), packets = call.out("packets"),
             verdicts = call.out("verdicts"), confidence = call.out("confidence");
  own.summary.add(call.run(
      [&](Poll const&) { return deconvolver.decode(lines, packets, verdicts, confidence, {}); }));
  return nb::make_tuple(own.summary.lines, own.summary.mean_start, own.summary.sample_rate);
}

std::span<std::uint8_t const> bytes_in(ArrayRef const& array) {
  return {static_cast<std::uint8_t const*>(array.data), static_cast<std::size_t>(array.size())};
}

void make_squasher(teletext::Squasher* own, nb::dict const& options) {
  teletext::SquashOptions settings;
  Call("kernos.teletext.Squasher", {}, options).read_options(settings, settings.selection);
  new (own) teletext::Squasher(settings);
}

/// The package gives adjacent bytes on the host.
void add(teletext::Squasher& squasher, nb::kwargs const& given) {
  Call call("kernos.teletext.Squasher", given);
  auto const packets = call.in("packets"), confidence = call.in("confidence");
  call.run([&](Poll const&) { squasher.add(bytes_in(packets), bytes_in(confidence)); });
}

/// The pages, the packets that belong to none, and the summary.
nb::tuple finish(teletext::Squasher& squasher) {
  std::vector<teletext::Page> pages;
  std::vector<std::uint8_t> others;
  teletext::SquashSummary summary;
  run_in_turn([&](Poll const& poll) {
    summary = squasher.finish(
        [&](teletext::Page const& page) {
          poll({});
          pages.push_back(page);
        },
        [&](auto packet) { others.insert(others.end(), packet.begin(), packet.end()); });
  });
  nb::list left_out;
  for (auto const& [number, subcode, copies, reason] : summary.left_out)
    left_out.append(nb::make_tuple(number, subcode, copies, static_cast<int>(reason)));
  return nb::make_tuple(pages, to_numpy(std::move(others)), summary.error_rate, summary.min_copies,
                        left_out, summary.stray_packets);
}

std::vector<std::uint8_t> copy_of(nb::bytes const& bytes) {
  auto const* const first = static_cast<std::uint8_t const*>(bytes.data());
  return {first, first + bytes.size()};
}

void make_page(teletext::Page* own, int number, int subcode, nb::bytes const& packets,
               nb::bytes const& magazine_packet) {
  new (own) teletext::Page{number, subcode, 1, {}, copy_of(packets), copy_of(magazine_packet)};
}

nb::tuple parts_of(teletext::Page const& page) {
  return nb::make_tuple(page.number, page.subcode, page.copies, static_cast<int>(page.crc),
                        to_numpy(page.packets), to_numpy(page.magazine_packet));
}

void make_display(teletext::DisplayOptions* own, nb::dict const& options) {
  new (own) teletext::DisplayOptions(
      Call("kernos.teletext", {}, options).options<teletext::DisplayOptions>());
}

/// The text of each cell, its eight numbers, and the rest of the screen.
nb::tuple screen_of(teletext::Page const& page, teletext::DisplayOptions const& options) {
  auto const screen = teletext::screen_of(page, options);
  std::vector<std::string> texts;
  std::vector<std::uint8_t> numbers;
  for (auto const& row : screen.cells) {
    for (auto const& cell : row) {
      auto const& [colour, background, tall, flashing, concealed, boxed] = cell.style;
      texts.push_back(text_of(cell));
      for (int const number : std::array<int, 8>{cell.blocks, colour, background, cell.separated,
                                                 tall, flashing, concealed, boxed})
        numbers.push_back(static_cast<std::uint8_t>(number));
    }
  }
  return nb::make_tuple(texts, to_numpy(std::move(numbers)), screen.links, screen.character_set,
                        screen.boxes_only, screen.has_black, text_of(screen));
}

/// What a reader of streams finds in the packets given.
template <class Reader>
auto read_stream(char const* name, Reader reader, nb::kwargs const& given) {
  Call call(name, given);
  auto const packets = call.in("packets");
  return call.run([&](Poll const&) {
    reader.add(bytes_in(packets));
    return reader.finish();
  });
}

nb::list subtitles(std::vector<int> const& pages, teletext::DisplayOptions const& options,
                   nb::kwargs const& given) {
  nb::list list;
  for (auto const& subtitle :
       read_stream("kernos.teletext.subtitles", teletext::SubtitleReader(pages, options), given)) {
    nb::list lines;
    for (auto const& line : subtitle.lines) {
      nb::list phrases;
      for (auto const& [text, colour] : line) phrases.append(nb::make_tuple(text, colour));
      lines.append(phrases);
    }
    list.append(nb::make_tuple(subtitle.page, subtitle.begin, subtitle.end, lines));
  }
  return list;
}

nb::list recordings(teletext::DisplayOptions const& options, nb::kwargs const& given) {
  nb::list list;
  for (auto const& [begin, end, title, date, network] :
       read_stream("kernos.teletext.recordings", teletext::RecordingFinder(options), given))
    list.append(nb::make_tuple(begin, end, title, date, network));
  return list;
}

}  // namespace

void bind_teletext(nb::module_& module) {
  publish<teletext::DeconvolveOptions>(module, "deconvolve");
  publish<teletext::CaptureOptions>(module, "capture");
  publish<teletext::SquashOptions>(module, "squash");
  publish<teletext::Selection>(module, "selection");
  publish<teletext::DisplayOptions>(module, "display");
  module.attr("segment_lines") = teletext::segment_lines;
  module.def("make_deconvolver", make_deconvolver);
  nb::class_<teletext::Tables> const tables(module, "Tables");
  nb::class_<teletext::ChannelModel> const model(module, "ChannelModel");
  nb::class_<Deconvolver>(module, "Deconvolver").def("decode", decode);
  nb::class_<teletext::Squasher>(module, "Squasher")
      .def("__init__", make_squasher)
      .def("add", add)
      .def("finish", finish);
  nb::class_<teletext::Page>(module, "Page").def("__init__", make_page).def("parts", parts_of);
  nb::class_<teletext::DisplayOptions>(module, "Display").def("__init__", make_display);
  module.def("screen_of", screen_of).def("subtitles", subtitles).def("recordings", recordings);
}

}  // namespace kernos::bindings
