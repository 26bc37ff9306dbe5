// The commands that describe or convert a model.

#include "cli/jobs/forest/model.hpp"

#include <numeric>

#include <fmt/format.h>

#include "io/forest/forest_export.hpp"
#include "io/forest/forest_model.hpp"
#include "io/plot/bar_chart.hpp"
#include "io/table/csv_writer.hpp"

namespace kernos::cli {
namespace forest {
namespace {

using Numbers = std::vector<double>;

std::vector<std::string> names_of_features(Forest const& forest) {
  auto names = forest.names.features;
  while (std::ssize(names) < forest.n_features) names.push_back(std::to_string(names.size()));
  return names;
}

void write_chart(Output const& output, std::vector<std::string> const& names, std::string title,
                 Numbers const& values, Numbers const& deviations) {
  constexpr std::size_t shown = 30;
  std::vector<io::Bar> bars;
  bars.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i)
    bars.push_back({names[i], values[i], deviations[i]});
  std::ranges::stable_sort(bars, std::greater(), &io::Bar::value);
  if (bars.size() > shown) title += concat(": the top ", shown, " of ", bars.size());
  bars.resize(std::min(bars.size(), shown));
  io::write_bar_chart(output.file(), title, bars);
}

class Importance : public Command {
 public:
  About about() const override {
    return {"forest importance", "Say how much a forest relies on each feature",
            "kernos forest importance model.h5 test.csv -o importance.png"};
  }

  void declare(Options& options) override {
    options.input("model", model_, "From kernos forest fit").positional().required();
    options.input("table", table_, "Also shuffle each column of this table, and see the score fall")
        .positional();
    options.output(output_, "FILE.csv, FILE.h5[:/group], or a chart FILE.png").required();
    declare_table(options, selection_, {"features", "categorical", "sample_weight"});
    options.table(options_);
  }

  void execute(Run& run) override {
    require<OptionError>(!table_.empty() || (selection_.target + selection_.labels).empty(),
                         "--target and --labels need a TABLE");
    detail::check_ranges("kernos::permutation_importance", options_);
    auto const& output = run.output(output_, {".h5", ".csv", ".png"});
    auto const forest = read_model(run, model_);
    run.count("importance", impurity_importance(forest));
    auto summary = concat(forest.n_features, " features");
    std::optional<PermutationImportance> permutation;
    if (!table_.empty()) {
      auto const data = run.timed(
          Phase::read, [&] { return io::read_test(table_, selection_, forest, reading_of(run)); });

      options_.progress = [&](std::int64_t done) {
        run.progress().update("features", done, forest.n_features);
      };
      permutation = compute_on(run, data, [&](auto const& arrays) {
        return runtime::permutation_importance(run.backend(), forest, arrays, options_);
      });
      run.count("score", permutation->score);
      run.count("permutation_mean", permutation->mean);
      run.count("permutation_std", permutation->deviation);
      summary += fmt::format(", shuffled in {} rows, on which the {} is {:.4f}",
                             data.table.shape()[0], name_of_score(forest), permutation->score);
    }
    write_importance(run, output, forest, permutation);
    run.summarise(summary);
  }

 private:
  std::string model_, table_, output_;
  io::TableOptions selection_;
  PermutationOptions options_;
};

class Export : public Command {
 public:
  About about() const override {
    return {"forest export", "Write a forest for ONNX Runtime or Treelite",
            "kernos forest export model.h5 -o model.onnx"};
  }

  void declare(Options& options) override {
    options.input("model", model_, "From kernos forest fit").positional().required();
    options.output(output_, "FILE.onnx, FILE.tl, or a chart of the importances FILE.png")
        .required();
  }

  void execute(Run& run) override {
    auto const& output = run.output(output_, {".onnx", ".tl", ".png"});
    auto const forest = read_model(run, model_);
    auto const extension = io::extension_of(output.location().file);
    if (extension == ".png") {
      write_importance(run, output, forest);
    } else {
      run.timed(Phase::write, [&] { io::write_exported(output.file(), forest); });
    }
    if (extension == ".onnx" && forest.trained_on_float64) {
      run.progress().warn(
          "the model was trained on float64 and ONNX takes float32, so a value next to a threshold "
          "may change side; a .tl file keeps float64");
    }
    run.count("trees", std::ssize(forest.trees));
    run.summarise(counted(forest.trees.size(), "tree") + " to " + output.location().file.string());
  }

 private:
  std::string model_, output_;
};

}  // namespace

Forest read_model(Run& run, std::string const& name) {
  return run.timed(Phase::read,
                   [&] { return io::read_forest(io::Hdf5::open(io::Location::parse(name))); });
}

void write_importance(Run& run, Output const& output, Forest const& forest,
                      std::optional<PermutationImportance> const& permutation) {
  auto const names = names_of_features(forest);
  std::vector<std::pair<std::string, Numbers>> figures{{"importance", impurity_importance(forest)}};
  if (permutation) {
    figures.emplace_back("permutation_mean", permutation->mean);
    figures.emplace_back("permutation_std", permutation->deviation);
  }
  if (output.is_hdf5()) {
    return run.write_hdf5(output, [&](io::Hdf5 const& group) {
      group.write_text("feature_names", names);
      for (auto const& [name, values] : figures) group.write(name, values);
      if (permutation) group.set("score", permutation->score);
    });
  }
  run.timed(Phase::write, [&] {
    if (io::extension_of(output.location().file) == ".png") {
      if (!permutation)
        return write_chart(output, names, "Impurity importance", figures[0].second,
                           Numbers(names.size()));
      return write_chart(output, names, "Permutation importance", permutation->mean,
                         permutation->deviation);
    }
    std::vector<std::int64_t> places(names.size());
    std::iota(places.begin(), places.end(), 0);
    std::vector<std::string> header{"feature"};
    std::vector<io::CsvColumn> columns{
        {detail::row_major_ref(places.data(), {forest.n_features}), names}};
    for (auto const& [name, values] : figures) {
      header.push_back(name);
      columns.push_back({detail::row_major_ref(values.data(), {forest.n_features})});
    }
    io::CsvWriter writer(output.file(), header, 1);
    writer.append(columns);
    writer.finish();
  });
}

}  // namespace forest

std::unique_ptr<Command> forest_importance_command() {
  return std::make_unique<forest::Importance>();
}
std::unique_ptr<Command> forest_export_command() { return std::make_unique<forest::Export>(); }

}  // namespace kernos::cli
