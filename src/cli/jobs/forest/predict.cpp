#include "cli/jobs/forest/model.hpp"
#include "cli/jobs/forest/stream.hpp"
#include "io/image/image_formats.hpp"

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
               "A CSV file, FILE.h5[:/path] with a sample in each row, or a GeoTIFF of bands")
        .positional()
        .required();
    options
        .output(output_,
                "FILE.h5[:/group]; for a table FILE.csv; for a raster FILE.tif or FILE.png")
        .required();
    options
        .add("extras", extras_,
             "Also write spread or leaves, or in a map probability; none drops the probabilities")
        .placeholder = "A,...";
    declare_table(options, selection_,
                  {"target", "labels", "features", "categorical", "sample_weight"});
    options.add("portion_bytes", portion_bytes_,
                "About how much of the table and the result is in memory at once");
  }

  std::string obstacle_to_ranks() const override { return ""; }

  void execute(Run& run) override {
    require<OptionError>(portion_bytes_ >= 1, "--portion-bytes is ", portion_bytes_,
                         "; expected 1 or more");
    bool const is_raster = io::is_tiff(io::extension_of(table_));
    Extras extras = listed_extras();
    auto const& output = is_raster ? run.output(output_, {".h5", ".tif", ".tiff", ".png"})
                                   : run.output(output_, {".h5", ".csv"});
    auto const forest = read_model(run, model_);
    bool const classifies = forest.task == ForestTask::classification;
    require<OptionError>(classifies || !extras.probability,
                         "--extras has probability, but the model is for regression");
    extras.probability |= classifies && extras_ != "none" && (output.is_hdf5() || !is_raster);

    auto const source = run.timed(Phase::read, [&] {
      return io::open_source(table_, reading_of(run), forest.names.features);
    });
    auto const columns = io::match_features(*source, forest, selection_);
    auto const& backend = run.backend();
    auto const predictor =
        run.timed(Phase::compute, [&] { return runtime::make_predictor(backend, forest); });
    Stream stream(run, *source, columns, forest, *predictor, extras, portion_bytes_);
    write_predictions(run, output, stream);
    for (auto* const count : {&stream.empty_cells, &stream.unseen_levels})
      *count = run.ranks().sum(*count);

    run.count("rows", source->rows);
    run.count("rows_empty", stream.empty_cells);
    run.count("unseen_levels", stream.unseen_levels);
    run.count("trees", std::ssize(forest.trees));
    if (stream.unseen_levels > 0)
      run.progress().warn(concat("texts that the model has not seen were taken as missing: ",
                                 stream.unseen_levels, " cells"));
    run.summarise(concat(source->rows, is_raster ? " cells" : " rows",
                         stream.empty_cells > 0 ? concat(" (", stream.empty_cells, " empty)") : "",
                         " through ", forest.trees.size(), " trees"));
  }

 private:
  Extras listed_extras() const {
    Extras extras;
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

  std::string model_, table_, output_, extras_;
  io::TableOptions selection_;
  double portion_bytes_ = 0x1p27;
};

}  // namespace
}  // namespace forest

std::unique_ptr<Command> forest_predict_command() { return std::make_unique<forest::Predict>(); }

}  // namespace kernos::cli
