#include <cmath>

#include <kernos/forest.hpp>

#include "cli/checkpoint.hpp"
#include "cli/compute.hpp"
#include "io/forest_model.hpp"

namespace kernos::cli {
namespace {

using io::Array;

/// As scikit-learn reads it: a count, a share with a decimal point, or a rule.
int features_to_try(std::string const& text, std::int64_t columns) {
  auto const n = static_cast<double>(columns);
  auto const rule = io::lower_case(text);
  if (auto const count = io::parse_number<int>(text); count && *count >= 1) return *count;
  double const share = io::parse_number<double>(text).value_or(0);
  require<OptionError>(
      (share > 0 && share <= 1) || rule == "sqrt" || rule == "log2" || rule == "all",
      "--max-features is '", text,
      "'; expected a count, a share above 0 and up to 1.0, sqrt, log2 or all");
  return static_cast<int>(std::max(1.0, rule == "sqrt"   ? std::sqrt(n)
                                        : rule == "log2" ? std::log2(n)
                                        : rule == "all"  ? n
                                                         : share * n));
}

Forest joined(Forest forest, std::vector<DecisionTree> const& earlier) {
  forest.trees.insert(forest.trees.begin(), earlier.begin(), earlier.end());
  return forest;
}

class Fit : public Command {
 public:
  About about() const override {
    return {"forest fit", "Grow a random forest of classifiers",
            "kernos forest fit data.h5:/X --labels data.h5:/y -o model.h5 --n-estimators 200",
            true};
  }

  void declare(Options& options) override {
    options.input("table", table_, "FILE.h5[:/path] with a sample in each row; NaN is missing")
        .positional()
        .required();
    options.input("labels", labels_, "An array with each row's class, a whole number").required();
    options.output(output_, "The model: FILE.h5[:/group]").required();
    options.choice<std::string>("task", task_, {{"classification", "classification"}},
                                "What to predict");
    options.choice<std::string>("splitter", splitter_, {{"binned", "binned"}},
                                "How to search for splits");
    options.add("max_bins", options_.max_bins, "Bins for each feature");
    options.add("n_estimators", options_.n_estimators, "Trees");
    options.choice("criterion", options_.criterion,
                   {{"gini", Criterion::gini}, {"entropy", Criterion::entropy}},
                   "What a split improves");
    options.add("max_depth", options_.max_depth, "-1 is no limit");
    options.add("max_features", max_features_, "Features to try at each node").placeholder =
        "N|F|sqrt|log2|all";
    options.add("min_samples_split", options_.min_samples_split,
                "Rows that a node needs to be split");
    options.add("min_samples_leaf", options_.min_samples_leaf,
                "Rows that each side of a split needs");
    options.flag("bootstrap", options_.bootstrap, "Give every tree all the rows, not a resample");
    options.add("seed", options_.seed, "With the data and options, fixes the forest");
  }

  void execute(Run& run) override {
    auto const& output = run.output(output_, {".h5"});
    Checkpoint checkpoint(run);
    auto const table =
        run.timed(Phase::read, [&] { return io::find_dataset(table_, 2, 2).read(); });
    auto const labels =
        run.timed(Phase::read, [&] { return io::find_dataset(labels_, 1, 1).read(); });
    options_.max_features = features_to_try(max_features_, table.shape()[1]);

    std::vector<DecisionTree> earlier;
    checkpoint.resume([&](io::Hdf5 const& state) { earlier = io::read_forest(state).trees; });
    options_.first_tree = static_cast<int>(earlier.size());
    options_.progress = [&](Forest const& grown) {
      auto const done = std::ssize(earlier) + std::ssize(grown.trees);
      if (done < options_.n_estimators)
        checkpoint.offer(
            [&](io::Hdf5 const& state) { io::write_forest(state, joined(grown, earlier)); });
      run.progress().update("trees", done, options_.n_estimators);
    };
    Forest forest;
    compute(run, [&](auto& device) {
      forest = joined(detail::fit_forest(device.exec, device.in(table.ref()),
                                         device.in(labels.ref()), options_),
                      earlier);
    });

    run.write_hdf5(output, [&](io::Hdf5 const& group) { io::write_forest(group, forest); });
    std::int64_t nodes = 0;
    for (auto const& tree : forest.trees) nodes += std::ssize(tree.feature);
    run.count("rows", table.shape()[0]);
    run.count("features", table.shape()[1]);
    run.count("classes", std::ssize(forest.classes));
    run.count("trees", std::ssize(forest.trees));
    run.count("nodes", nodes);
    run.summarise(concat(forest.trees.size(), " trees of ", nodes, " nodes in all, from ",
                         io::to_string(table.shape()), " values in ", forest.classes.size(),
                         " classes"));
  }

 private:
  std::string table_, labels_, output_, task_ = "classification", splitter_ = "binned",
                                        max_features_ = "sqrt";
  ForestOptions options_;
};

class Predict : public Command {
 public:
  About about() const override {
    return {"forest predict", "Classify rows with a forest",
            "kernos forest predict model.h5 new.h5:/X -o classes.h5"};
  }

  void declare(Options& options) override {
    options.input("model", model_, "From kernos forest fit").positional().required();
    options.input("table", table_, "FILE.h5[:/path] with a sample in each row")
        .positional()
        .required();
    options.output(output_, "FILE.h5[:/group] for /prediction, /probability and /classes")
        .required();
  }

  void execute(Run& run) override {
    auto const& output = run.output(output_, {".h5"});
    auto const forest = run.timed(
        Phase::read, [&] { return io::read_forest(io::Hdf5::open(io::Location::parse(model_))); });
    auto const table =
        run.timed(Phase::read, [&] { return io::find_dataset(table_, 2, 2).read(); });
    std::int64_t const rows = table.shape()[0];
    Array const prediction(io::ScalarType::i32, {rows}),
        probability(io::ScalarType::f64, {rows, std::ssize(forest.classes)});
    compute(run, [&](auto& device) {
      detail::predict(device.exec, detail::lay_out_forest(device.exec, forest),
                      device.in(table.ref()), device.out(prediction.ref()),
                      device.out(probability.ref()));
    });

    run.write_hdf5(output, [&](io::Hdf5 const& group) {
      group.write("prediction", prediction.ref());
      group.write("probability", probability.ref());
      group.write("classes", forest.classes);
    });
    run.count("rows", rows);
    run.count("trees", std::ssize(forest.trees));
    run.summarise(concat(rows, " rows through ", forest.trees.size(), " trees"));
  }

 private:
  std::string model_, table_, output_;
};

}  // namespace

std::unique_ptr<Command> forest_fit_command() { return std::make_unique<Fit>(); }
std::unique_ptr<Command> forest_predict_command() { return std::make_unique<Predict>(); }

}  // namespace kernos::cli
