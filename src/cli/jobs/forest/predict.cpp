#include "cli/jobs/forest/model.hpp"
#include "cli/jobs/forest/stream.hpp"

namespace kernos::cli {
namespace forest {
namespace {

class Predict : public Command {
 public:
  About about() const override {
    return {"forest predict", "Predict a table or a raster of any length with a forest",
            "kernos forest predict model.h5 new.csv -o classes.csv"};
  }

  void declare(Options& options) override {
    options.input("model", model_, "From kernos forest fit").positional().required();
    options
        .input("table", table_,
               "A CSV file, FILE.h5[:/path] with a sample in each row, or a raster of bands; "
               "several need {} in the output")
        .positional()
        .taking(Option::Many::each)
        .required();
    options
        .output(output_,
                "FILE.h5[:/group]; for a table FILE.csv; for a raster FILE.tif, FILE.cog.tif or "
                "FILE.png")
        .required();
    options
        .add("extras", extras_,
             "Also write spread or leaves, or in a map probability; none drops the probabilities")
        .placeholder = "A,...";
    options.add("quantiles", quantiles_,
                "Also write these quantiles of the target, such as 0.05,0.95");
    options
        .add("keep", keep_, "Columns of the table to copy into the output, such as its identifiers")
        .placeholder = "A,...";
    declare_table(options, selection_,
                  {"target", "labels", "features", "categorical", "sample_weight"});
    options.table(reading_);
    options.drop({"raw_shape", "raw_type", "raw_offset"});
    options.add("portion_bytes", portion_bytes_,
                "About how much of the table and the result is in memory at once");
  }

  std::string obstacle_to_ranks() const override { return ""; }

  void follow(Command& previous) override { loaded_ = dynamic_cast<Predict&>(previous).loaded_; }

  void execute(Run& run) override {
    require<OptionError>(portion_bytes_ >= 1, "--portion-bytes is ", portion_bytes_,
                         "; expected 1 or more");
    Extras extras = listed_extras();
    auto const& output = run.output(output_, {".h5", ".csv", ".tif", ".tiff", ".png"});
    if (!loaded_ || loaded_->name != model_)
      loaded_ = std::make_shared<Loaded>(Loaded{model_, read_model(run, model_)});
    Forest const& forest = loaded_->forest;
    bool const classifies = forest.task == ForestTask::classification;
    require<OptionError>(classifies || !extras.probability,
                         "--extras has probability, but the model is for regression");

    io::Reading reading = reading_of(run);
    reading.select = reading_.select;
    reading.ahead = output.room_to_read_ahead(portion_bytes_);
    auto const source = run.timed(
        Phase::read, [&] { return io::open_for(forest, table_, selection_, reading, true); });
    run.also_reads(source->files);
    bool const is_raster = source->raster.has_value();
    require<OptionError>(is_raster || reading.select.empty(), "--select is given, but ", table_,
                         " is a table");
    require<OptionError>(output.is_hdf5() || is_raster != (io::extension_of(output_) == ".csv"),
                         "--output is '", output_, "'; expected a name that ends in .h5 or ",
                         is_raster ? ".tif or .tiff or .png" : ".csv");
    extras.probability |= classifies && extras_ != "none" && (output.is_hdf5() || !is_raster);
    require<OptionError>(!is_raster || keep_.empty(), "--keep is given, but ", table_,
                         " is a raster");
    Kept const kept = kept_columns(forest, reading);
    // Without names to go by, the columns that are kept are not features.
    bool const extra =
        std::ssize(source->columns) - std::ssize(kept.columns) >= forest.n_features &&
        (selection_.by_position || !source->has_names || forest.names.features.empty());
    auto const columns =
        io::match_features(*source, forest, selection_, extra ? kept.columns : io::Columns{});
    auto const& backend = run.backend();
    if (!loaded_->predictor)
      loaded_->predictor =
          run.timed(Phase::compute, [&] { return runtime::make_predictor(backend, forest); });
    Stream stream(run, *source, columns, forest, *loaded_->predictor, extras, portion_bytes_);
    write_predictions(run, output, stream, kept);
    for (auto* const count : {&stream.empty_cells, &stream.unseen_levels})
      *count = run.ranks().sum(*count);

    run.count("rows", source->rows);
    run.count("rows_empty", stream.empty_cells);
    run.count("unseen_levels", stream.unseen_levels);
    run.count("trees", std::ssize(forest.trees));
    if (stream.unseen_levels > 0)
      run.progress().warn(concat("texts that the model has not seen were taken as missing: ",
                                 stream.unseen_levels, " cells"));
    run.summarise(concat(counted(source->rows, is_raster ? "cell" : "row"),
                         stream.empty_cells > 0 ? concat(" (", stream.empty_cells, " empty)") : "",
                         " through ", counted(forest.trees.size(), "tree")));
  }

 private:
  Kept kept_columns(Forest const& forest, io::Reading reading) const {
    if (keep_.empty()) return {};
    reading.hints.verbatim = true;
    reading.ahead = {};
    io::TableOptions as_typed = selection_;
    as_typed.missing.clear();
    Kept kept{io::open_for(forest, table_, as_typed, reading, true)};
    kept.columns = io::listed_columns(*kept.source, keep_);
    for (auto const column : kept.columns) kept.source->is_text[column] = true;
    return kept;
  }

  Extras listed_extras() const {
    Extras extras{.quantiles = quantiles_};
    if (extras_.empty() || extras_ == "none") return extras;
    for (auto const& name : io::split(io::lower_case(extras_), ",")) {
      require<OptionError>(name == "probability" || name == "spread" || name == "leaves",
                           "--extras has '", name,
                           "'; expected probability, spread or leaves, or none");
      (name == "probability" ? extras.probability
       : name == "spread"    ? extras.spread
                             : extras.leaves) = true;
    }
    return extras;
  }

  /// A model serves all the inputs of a run.
  struct Loaded {
    std::string name;
    Forest forest;
    std::unique_ptr<runtime::Predictor> predictor{};
  };

  std::shared_ptr<Loaded> loaded_;
  io::ReadOptions reading_;
  std::string model_, table_, output_, extras_, keep_;
  std::vector<double> quantiles_;
  io::TableOptions selection_;
  double portion_bytes_ = 0x1p27;
};

}  // namespace
}  // namespace forest

std::unique_ptr<Command> forest_predict_command() { return std::make_unique<forest::Predict>(); }

}  // namespace kernos::cli
