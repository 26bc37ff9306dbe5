#include <cmath>

#include <fmt/format.h>

#include <kernos/io.hpp>

#include "cli/batch/checkpoint.hpp"
#include "cli/jobs/teletext/decoder.hpp"
#include "io/teletext/channel_model.hpp"
#include "teletext/pages/transmission.hpp"

namespace kernos::cli {
namespace {

using teletext::Verdict;

/// Writes the selected packets in line order, or page by page.
class PacketWriter {
 public:
  PacketWriter(ByteOutput& out, teletext::Selection const& selection, bool keep_empty,
               bool paginate)
      : out_(out), selection_(selection), keep_empty_(keep_empty) {
    if (paginate)
      pages_.emplace(selection, true,
                     [this](detail::teletext::Transmission&& page) { write_page(page); });
  }

  void write(Decoded const& batch) {
    with_confidence_ = !batch.confidence.empty();
    if (pages_) pages_->add(batch.packets, batch.confidence);
    for (std::size_t line = 0; !pages_ && line < batch.verdicts.size(); ++line) {
      std::uint8_t const* const packet = &batch.packets[line * packet_size];
      if (batch.has_packet(line) &&
          detail::teletext::is_selected(selection_, detail::teletext::address_of(packet))) {
        append(packet, with_confidence_ ? &batch.confidence[line * packet_size] : nullptr);
      } else if (keep_empty_) {
        append(detail::teletext::Bytes{}.data(), detail::teletext::Bytes{}.data());
      }
    }
    flush();
  }

  void finish() {
    if (pages_) pages_->finish();
    flush();
  }

 private:
  void write_page(detail::teletext::Transmission& page) {
    std::ranges::stable_sort(page.packets, {}, [](auto const& packet) {
      return detail::teletext::address_of(packet.bytes.data()).row;
    });
    for (auto const& packet : page.packets) append(packet.bytes.data(), packet.confidence.data());
  }

  void append(std::uint8_t const* packet, std::uint8_t const* confidence) {
    waiting_.insert(waiting_.end(), packet, packet + packet_size);
    if (with_confidence_) waiting_.insert(waiting_.end(), confidence, confidence + packet_size);
  }

  void flush() {
    out_.write(waiting_);
    out_.flush();
    waiting_.clear();
  }

  ByteOutput& out_;
  teletext::Selection selection_;
  bool keep_empty_, with_confidence_ = false;
  std::optional<detail::teletext::Assembler> pages_;
  std::vector<std::uint8_t> waiting_;
};

class Deconvolve : public Command {
 public:
  About about() const override {
    return {"teletext deconvolve", "Recover teletext packets from a capture of video tape",
            "kernos teletext deconvolve tape.vbi -o tape.t42", true};
  }

  void declare(Options& options) override {
    options.input("capture", capture_, "A .vbi or .tbc file (default: standard input)")
        .positional();
    options.output(output_, "FILE.t42, or FILE.t42c with confidence (default: standard output)");
    card_.declare(options);
    slice_.declare(options, "used line");
    selection_.declare(options);
    options.flag("keep_empty", keep_empty_, "Write 42 zeros for a line without a packet")
        .with_letter('k');
    options
        .flag("paginate", paginate_, "Write page by page, each sorted by row; -p and -s imply it")
        .with_letter('P');
    options.flag("confidence", confidence_, "Write the .t42c format to standard output");
    options
        .flag("eight_bit", options_.eight_bit,
              "Rows 1 to 25 hold any bytes, not only those of odd parity")
        .with_letter('8');
    options.input("model", model_, "Start from this model.h5 of `teletext train`");
    options
        .choice("mode", options_.mode,
                {{"deconvolve", teletext::Mode::deconvolve}, {"slice", teletext::Mode::slice}},
                "For tape; or threshold a clean signal, as vhs-teletext does")
        .with_letter('M');
    options.flag("compatible", compatible_, "Give the bytes that vhs-teletext gives");
    options
        .input("tables", tables_,
               "With --compatible: the folder of hamming.dat, parity.dat and full.dat")
        .with_letter('f')
        .placeholder = "DIR";
    options.add("extra_roll", options_.extra_roll,
                "With --compatible: eighths of a bit to add to each start");
  }

  std::string obstacle_to_ranks() const override {
    std::error_code missing;
    bool const is_pipe = capture_.empty() || is_other(io::Path(capture_), missing);
    return is_pipe ? "only one rank can read a pipe" : "";
  }

  void execute(Run& run) override {
    auto const selection = selection_.selection();
    paginate_ |= !selection.pages.empty() || !selection.subcodes.empty();
    check_options(run);
    DecoderSetup setup{.card = card_.card(), .options = options_, .with_confidence = confidence_};
    ByteOutput out(run, output_,
                   confidence_ ? std::vector<std::string>{".t42c"}
                               : std::vector<std::string>{".t42", ".t42c"});
    Checkpoint checkpoint(run);
    io::InputStream in(capture_);
    io::CaptureReader reader(in, setup.card, slice_.slice());
    teletext::Tables tables;
    run.timed(Phase::read, [&] {
      if (!model_.empty())
        setup.options.model = io::read_channel_model(io::Hdf5::open(io::Location::parse(model_)));
      if (compatible_ && !slicing()) setup.tables = &(tables = io::load_tables(tables_));
    });

    io::Decoding state;
    checkpoint.resume([&](io::Hdf5 const& group) {
      state = io::read_decoding(group);
      if (run.leads()) io::read_decoded_output(group, [&](auto bytes) { out.write(bytes); });
    });
    reader.place = state.place;
    if (confidence_ && state.place.lines == 0 && run.leads()) out.write(io::confidence_header());
    PacketWriter writer(out, selection, keep_empty_, paginate_);
    auto const start = Clock::now();
    std::int64_t const earlier = state.place.lines;
    decode_capture(run, setup, in, reader, [&](Decoded const& batch) {
      if (run.leads()) run.timed(Phase::write, [&] { writer.write(batch); });
      add_summary(state.summary, batch.summary);
      state.place = batch.place;
      if (checkpoint.is_due())
        checkpoint.save(
            [&](io::Hdf5 const& group) { io::write_decoding(group, state, out.pending_path()); });
    });
    if (!run.leads()) return;
    run.timed(Phase::write, [&] { writer.finish(); });
    report(run, setup.card, state,
           static_cast<double>(state.place.lines - earlier) / seconds_since(start));
    if (state.summary.packets() <= state.summary.count(Verdict::no_fit) / 2)
      run.progress().warn(concat(in.name(), ": ", diagnose(run, in, setup.card, state.summary)));
  }

 private:
  bool slicing() const { return options_.mode == teletext::Mode::slice; }

  void check_options(Run const& run) {
    confidence_ |= io::extension_of(output_) == ".t42c";
    require<OptionError>(
        slicing() || !compatible_ || !tables_.empty(),
        "--compatible needs --tables DIR, from vhs-teletext or from `kernos teletext train`");
    require<OptionError>(compatible_ || tables_.empty(),
                         "--tables needs --compatible; the default decoder takes no tables");
    require<OptionError>((!compatible_ && !slicing()) || (!confidence_ && model_.empty()),
                         "only the default decoder takes a --model and gives confidence (.t42c)");
    require<OptionError>(!paginate_ || !keep_empty_,
                         "--keep-empty cannot go with --paginate, --page or --subcode");
    require<OptionError>(
        run.settings().checkpoint.empty() || (!capture_.empty() && !output_.empty() && !paginate_),
        "--checkpoint needs a capture file and -o, and cannot go with --paginate, --page or "
        "--subcode");
  }

  static void report(Run& run, io::Card const& card, io::Decoding const& state,
                     double lines_a_second) {
    teletext::Summary const& summary = state.summary;
    run.count("lines", state.place.lines);
    run.count("packets", summary.packets());
    run.count("blank", summary.count(Verdict::blank));
    run.count("no_preamble", summary.count(Verdict::no_preamble));
    run.count("no_fit", summary.count(Verdict::no_fit));
    run.count("lines_per_second", lines_a_second);
    run.count("mean_start", summary.mean_start);
    run.count("sample_rate", summary.sample_rate);
    if (card.counts_frames) run.count("dropped_frames", state.place.dropped_frames);
    run.summarise(fmt::format(
        "{} packets from {} lines, {:.0f} lines a second; rejected: {}; dropped frames: {}",
        summary.packets(), state.place.lines, lines_a_second, describe_rejections(summary),
        card.counts_frames ? std::to_string(state.place.dropped_frames) : "not recorded"));
  }

  std::string capture_, output_, tables_, model_;
  CardOptions card_;
  SliceOptions slice_;
  SelectionOptions selection_;
  bool compatible_ = false, keep_empty_ = false, paginate_ = false, confidence_ = false;
  teletext::DeconvolveOptions options_;
};

}  // namespace

std::unique_ptr<Command> teletext_deconvolve_command() { return std::make_unique<Deconvolve>(); }

}  // namespace kernos::cli
