#include "cli/jobs/teletext/decoder.hpp"
#include "io/teletext/channel_model.hpp"
#include "io/teletext/pattern_set.hpp"

namespace kernos::cli {
namespace {

class Train : public Command {
 public:
  About about() const override {
    return {"teletext train", "Fit a recorder's model and tables to a capture",
            "kernos teletext train tape.vbi -o recorder"};
  }

  void declare(Options& options) override {
    options
        .input("capture", capture_, "A .vbi or .tbc file, or its .flac (default: standard input)")
        .positional();
    options.output(output_, "The folder for model.h5, hamming.dat, parity.dat and full.dat")
        .required()
        .placeholder = "DIR";
    declare_card(options, card_);
    slice_.declare(options, "used line");
    options.add("training_tape", training_tape_,
                "The capture holds the training signal, not pages");
  }

  void execute(Run& run) override {
    DecoderSetup setup{.card = io::card_for(capture_, card_), .with_levels = true};
    if (training_tape_) setup.card.content = runtime::Content::training;
    auto const& model_file = run.output_in_folder(output_, "model.h5");
    std::vector<Output const*> table_files;
    table_files.reserve(io::table_files.size());
    for (auto const* const name : io::table_files)
      table_files.push_back(&run.output_in_folder(output_, name));
    auto const signal = training_tape_ ? std::optional(runtime::TrainingSignal()) : std::nullopt;
    runtime::Trainer trainer;

    io::InputStream in = io::open_capture(capture_);
    auto const found = training_tape_ ? std::nullopt : find_layout(run, in, setup.card);
    io::CaptureReader reader(in, setup.card, slice_.slice());
    teletext::Summary summary;
    decode_capture(run, setup, in, reader, [&](Decoded const& batch) {
      summary.add(batch.summary);
      run.timed(Phase::compute,
                [&] { trainer.add_lines(batch.levels, batch.packets, batch.verdicts, signal); });
    });
    if (summary.packets() == 0 || (!training_tape_ && has_few_packets(summary))) {
      throw FileError(concat(in.name(), ": ", diagnose(run, in, setup.card, summary, found),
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
    run.summarise(concat("a model and tables from ", trainer.lines(), " of ",
                         counted(reader.place.lines, "line")));
  }

 private:
  std::string capture_, output_;
  teletext::CaptureOptions card_;
  SliceOptions slice_;
  bool training_tape_ = false;
};

}  // namespace

std::unique_ptr<Command> teletext_train_command() { return std::make_unique<Train>(); }

}  // namespace kernos::cli
