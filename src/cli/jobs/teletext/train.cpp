#include "cli/jobs/teletext/decoder.hpp"
#include "io/teletext/channel_model.hpp"
#include "io/teletext/pattern_set.hpp"
#include "teletext/training.hpp"

namespace kernos::cli {
namespace {

class Train : public Command {
 public:
  About about() const override {
    return {"teletext train", "Fit a recorder's model and tables to a capture",
            "kernos teletext train tape.vbi -o recorder"};
  }

  void declare(Options& options) override {
    options.input("capture", capture_, "A .vbi or .tbc file (default: standard input)")
        .positional();
    options.output(output_, "The folder for model.h5, hamming.dat, parity.dat and full.dat")
        .required()
        .placeholder = "DIR";
    card_.declare(options);
    slice_.declare(options, "used line");
    options.flag("training_tape", training_tape_,
                 "The capture holds the training signal, not pages");
  }

  void execute(Run& run) override {
    DecoderSetup const setup{.card = card_.card(), .with_levels = true, .uncoded = training_tape_};
    auto const& model_file = run.output_in_folder(output_, "model.h5");
    std::vector<Output const*> table_files;
    table_files.reserve(io::table_files.size());
    for (auto const* const name : io::table_files)
      table_files.push_back(&run.output_in_folder(output_, name));
    auto const signal =
        training_tape_ ? std::optional(detail::teletext::TrainingSignal()) : std::nullopt;
    detail::teletext::Trainer trainer;

    io::InputStream in(capture_);
    io::CaptureReader reader(in, setup.card, slice_.slice());
    teletext::Summary summary;
    decode_capture(run, setup, in, reader, [&](Decoded const& batch) {
      add_summary(summary, batch.summary);
      run.timed(Phase::compute, [&] { learn(trainer, signal, batch); });
    });
    if (summary.packets() == 0 ||
        (!training_tape_ && summary.packets() <= summary.count(teletext::Verdict::no_fit) / 2)) {
      throw FileError(concat(in.name(), ": ", diagnose(run, in, setup.card, summary),
                             training_tape_ ? "" : ". For a training tape, give --training-tape"));
    }
    io::require_in(in.name(), trainer.lines() > 0, "none of its ", summary.packets(),
                   " packets is of the training signal; for pages, leave out --training-tape");

    auto const tables = run.timed(Phase::compute, [&] { return trainer.tables(); });
    run.timed(Phase::write, [&] {
      model_file.write_hdf5([&](io::Hdf5 const& root) {
        io::write_channel_model(root, trainer.model());
        root.set("lines", trainer.lines());
      });
      auto file = table_files.begin();
      for (auto const* const set : {&tables.hamming, &tables.parity, &tables.full})
        io::write_pattern_set((*file++)->file(), *set);
    });
    run.count("lines", reader.place.lines);
    run.count("packets", trainer.lines());
    run.summarise(
        concat("a model and tables from ", trainer.lines(), " of ", reader.place.lines, " lines"));
  }

 private:
  static void learn(detail::teletext::Trainer& trainer,
                    std::optional<detail::teletext::TrainingSignal> const& signal,
                    Decoded const& batch) {
    for (std::size_t line = 0; line < batch.verdicts.size(); ++line) {
      if (!batch.has_packet(line)) continue;
      auto const levels =
          std::span(batch.levels)
              .subspan(line * detail::teletext::line_bits, detail::teletext::line_bits);
      std::uint8_t const* const decoded = &batch.packets[line * packet_size];
      if (!signal) {
        trainer.add(levels, decoded);
      } else if (auto const sent = signal->identify(decoded)) {
        trainer.add(levels, sent->data());
      }
    }
  }

  std::string capture_, output_;
  CardOptions card_;
  SliceOptions slice_;
  bool training_tape_ = false;
};

}  // namespace

std::unique_ptr<Command> teletext_train_command() { return std::make_unique<Train>(); }

}  // namespace kernos::cli
