#include <cmath>

#include <fmt/format.h>

#include <kernos/io.hpp>

#include "cli/batch/checkpoint.hpp"
#include "cli/jobs/teletext/decoder.hpp"
#include "io/teletext/channel_model.hpp"

namespace kernos::cli {
namespace {

using teletext::Verdict;
using Bytes = std::span<std::uint8_t const>;

class Deconvolve : public Command {
 public:
  About about() const override {
    return {"teletext deconvolve", "Recover teletext packets from a capture of video tape",
            "kernos teletext deconvolve tape.vbi -o tape.t42", true};
  }

  void declare(Options& options) override {
    options
        .input("capture", capture_, "A .vbi or .tbc file, or its .flac (default: standard input)")
        .positional();
    options.output(output_, "FILE.t42, or FILE.t42c with confidence (default: standard output)");
    declare_card(options, card_);
    slice_.declare(options, "used line");
    selection_.declare(options);
    options
        .add("keep_empty", keep_empty_,
             "Write 42 zeros for a line without a packet, or in a dropped frame")
        .with_letter('k');
    options.add("paginate", paginate_, "Write page by page, each sorted by row; -p and -s imply it")
        .with_letter('P');
    options.add("confidence", confidence_, "Write the .t42c format to standard output");
    options.table(options_);
    options.drop({"line_start_begin", "line_start_end", "standard"});  // the card has them
    options.at("eight_bit").with_letter('8');
    options.at("mode").with_letter('M');
    options.input("model", model_, "Start from this model.h5 of `teletext train`");
    options.add("compatible", compatible_, "Give the bytes that vhs-teletext gives");
    options
        .input("tables", tables_,
               "With --compatible: the folder of hamming.dat, parity.dat and full.dat")
        .with_letter('f')
        .placeholder = "DIR";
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
    DecoderSetup setup{
        .card = io::card_for(capture_, card_), .options = options_, .with_confidence = confidence_};
    ByteOutput out(run, output_,
                   confidence_ ? std::vector<std::string>{".t42c"}
                               : std::vector<std::string>{".t42", ".t42c"});
    Checkpoint checkpoint(run);
    auto const slice = slice_.slice();
    io::InputStream in = io::open_capture(capture_);
    teletext::Tables tables;
    run.timed(Phase::read, [&] {
      if (!model_.empty())
        setup.options.model = io::read_channel_model(io::Hdf5::open(io::Location::parse(model_)));
      if (compatible_ && !slicing()) setup.tables = &(tables = io::load_tables(tables_));
    });

    bool const adapts = !compatible_ && !slicing();
    auto const found = adapts ? find_layout(run, in, setup.card) : std::nullopt;
    io::CaptureReader reader(in, setup.card, slice);

    io::Decoding state;
    checkpoint.resume([&](io::Hdf5 const& group) {
      state = io::read_decoding(group);
      if (run.leads()) io::read_decoded_output(group, [&](auto bytes) { out.write(bytes); });
    });
    reader.place = state.place;
    if (confidence_ && state.place.lines == 0 && run.leads()) out.write(io::confidence_header());
    runtime::PacketFilter filter(selection, keep_empty_, paginate_);
    auto const write = [&](Bytes bytes) {
      out.write(bytes);
      out.flush();
    };
    auto const start = Clock::now();
    std::int64_t const earlier = state.place.lines;
    decode_capture(run, setup, in, reader, [&](Decoded const& batch) {
      auto const pass_on = [&](Bytes packets, Bytes verdicts, Bytes confidence) {
        run.timed(Phase::write, [&] { write(filter.add(packets, verdicts, confidence)); });
      };
      if (run.leads() && keep_empty_ && adapts) {
        with_gaps_filled(batch, pass_on);
      } else if (run.leads()) {
        pass_on(batch.packets, batch.verdicts, batch.confidence);
      }
      state.summary.add(batch.summary);
      state.place = batch.place;
      if (checkpoint.is_due())
        checkpoint.save(
            [&](io::Hdf5 const& group) { io::write_decoding(group, state, out.pending_path()); });
    });
    if (!run.leads()) return;
    run.timed(Phase::write, [&] { write(filter.finish()); });
    report(run, setup.card, state,
           static_cast<double>(state.place.lines - earlier) / seconds_since(start));
    if (auto const text = diagnose(run, in, setup.card, state.summary, found); !text.empty())
      run.progress().warn(concat(in.name(), ": ", text));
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
    run.count("card", std::string(card.name));
    run.count("packets", summary.packets());
    run.count("blank", summary.count(Verdict::blank));
    run.count("no_preamble", summary.count(Verdict::no_preamble));
    run.count("no_fit", summary.count(Verdict::no_fit));
    run.count("lines_per_second", lines_a_second);
    run.count("mean_start", summary.mean_start);
    run.count("sample_rate", summary.sample_rate);
    if (card.counts_frames) run.count("dropped_frames", state.place.dropped_frames);
    run.summarise(fmt::format(
        "{}{} from {}, {:.0f} lines a second; rejected: {}; dropped frames: {}",
        counted(summary.packets(), "packet"),
        card.standard == teletext::LineStandard::lines_525 ? " of 525-line teletext" : "",
        counted(state.place.lines, "line"), lines_a_second, describe_rejections(summary),
        card.counts_frames ? std::to_string(state.place.dropped_frames) : "not recorded"));
  }

  std::string capture_, output_, tables_, model_;
  teletext::CaptureOptions card_;
  SliceOptions slice_;
  SelectionOptions selection_;
  bool compatible_ = false, keep_empty_ = false, paginate_ = false, confidence_ = false;
  teletext::DeconvolveOptions options_;
};

}  // namespace

std::unique_ptr<Command> teletext_deconvolve_command() { return std::make_unique<Deconvolve>(); }

}  // namespace kernos::cli
