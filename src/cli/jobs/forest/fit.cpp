

#include <fmt/format.h>

#include "cli/batch/checkpoint.hpp"
#include "cli/jobs/forest/limits.hpp"
#include "cli/jobs/forest/model.hpp"
#include "io/forest/forest_model.hpp"

namespace kernos::cli {
namespace forest {
namespace {

class Fit : public Command {
 public:
  About about() const override {
    return {"forest fit", "Grow a random forest, for classes or for numbers",
            "kernos forest fit penguins.csv --target species -o model.h5 --n-estimators 200 --oob",
            true};
  }

  void declare(Options& options) override {
    options.input("table", table_, "A CSV file, or FILE.h5[:/path] with a sample in each row")
        .positional()
        .required();
    options
        .output(output_, "The model FILE.h5[:/group], or only a chart of its importances FILE.png")
        .required();
    declare_table(options, selection_, {"by_position"});
    options.table(options_);
    options.rebind("task", task_).help += " (default: as the targets look)";
    options.rebind("class_weight", class_weight_);
    options.at("workspace_bytes").unrecorded().help =
        "Memory for the trees that grow at once (default: half of what is left, up to 2^32, or "
        "2^34 on a GPU)";
    options.add("oob", oob_, "Score each row by the trees that did not draw it");
  }

  std::string obstacle_to_ranks() const override { return ""; }

  void execute(Run& run) override {
    check_usage();
    auto const& output = run.output(output_, {".h5", ".png"});
    admit_table(table_);
    if (run.leads()) admit_trees({}, options_.n_estimators);
    Checkpoint checkpoint(run);
    auto const data = run.timed(
        Phase::read, [&] { return io::read_training(table_, selection_, task_, reading_of(run)); });
    settle_options(run, data);
    auto const& backend = run.backend();
    Forest const forest = grow(run, checkpoint, data);
    if (!run.leads()) return;
    std::optional<OutOfBag> oob;
    if (oob_)
      oob = compute_on(run, data, [&](auto const& arrays) {
        return runtime::out_of_bag(backend, forest, arrays, options_);
      });

    auto const importance = impurity_importance(forest);
    if (output.is_hdf5()) {
      run.write_hdf5(output, [&](io::Hdf5 const& group) {
        io::write_forest(group, forest);
        group.write("importance", importance);
        if (oob) group.write("oob_prediction", oob->prediction), group.set("oob_score", oob->score);
      });
    } else {
      write_importance(run, output, forest);
    }
    run.count("importance", importance);
    report(run, forest, data, oob);
  }

 private:
  /// Everything that can be refused before a large table is read.
  void check_usage() {
    require<OptionError>(!oob_ || options_.bootstrap,
                         "--oob needs the bootstrap, which --no-bootstrap turns off");
    if (!task_ && options_.criterion)
      task_ = options_.criterion == Criterion::squared_error ? ForestTask::regression
                                                             : ForestTask::classification;
    if (!task_ && !class_weight_.empty() && io::lower_case(class_weight_) != "none")
      task_ = ForestTask::classification;
    options_.task = task_.value_or(ForestTask::classification);
    runtime::check_options(options_);
  }

  /// Fills in what depends on the table, so that the model records it.
  void settle_options(Run& run, io::Dataset const& data) {
    if (data.too_many_for_classes) {
      run.progress().warn(
          concat(data.target_name, " has more than ", runtime::usual_classes,
                 " whole numbers, so the task is regression; --task says what they are"));
    }
    task_ = options_.task = data.task;
    options_ = runtime::with_defaults(options_);
    try {
      options_.class_weight = runtime::class_weight_of(class_weight_, data.class_names);
    } catch (OptionError const& expected) {
      throw OptionError(
          concat("--class-weight is '", class_weight_, "'; expected ", expected.what()));
    }
    if (options_.workspace_bytes == 0 && run.on_cpu())
      options_.workspace_bytes = workspace_for(data.table.shape());
  }

  Forest grow(Run& run, Checkpoint& checkpoint, io::Dataset const& data) const {
    std::optional<Forest> earlier;
    checkpoint.resume([&](io::Hdf5 const& state) {
      if (run.leads()) earlier = io::read_forest(state);
    });
    Ranks& ranks = run.ranks();
    ForestOptions options = options_;
    options.first_tree = ranks.max(earlier ? static_cast<int>(earlier->trees.size()) : 0);
    options.progress = [&](Forest const& grown) {
      auto const done = ranks.max(grown.first_tree + std::ssize(grown.trees));
      run.progress().update("trees", done, options_.n_estimators);
      if (run.leads()) admit_trees(grown.trees, options_.n_estimators - done);
      if (done == options_.n_estimators || !checkpoint.is_due()) return;
      checkpoint.save([&](io::Hdf5 const& state) {
        earlier ? io::write_forest(state, join_forests(*earlier, grown))
                : io::write_forest(state, grown);
      });
    };
    detail::Counts trees_of_rank;
    runtime::RankGroup const rank_group{ranks, [&] { return checkpoint.is_due_here(); },
                                        &trees_of_rank};
    Forest forest = compute_on(run, data, [&](auto const& arrays) {
      return runtime::fit_forest(run.backend(), arrays, options, rank_group);
    });
    if (ranks.size() > 1) run.count("trees_of_rank", trees_of_rank);
    if (earlier) forest = join_forests(std::move(*earlier), std::move(forest));
    forest.names = data.names;
    return forest;
  }

  static void report(Run& run, Forest const& forest, io::Dataset const& data,
                     std::optional<OutOfBag> const& oob) {
    std::int64_t const rows = data.table.shape()[0];
    std::int64_t nodes = 0;
    for (auto const& tree : forest.trees) nodes += std::ssize(tree.feature);
    run.count("task", std::string(io::name_of(forest.task)));
    run.count("rows", rows);
    run.count("features", forest.n_features);
    run.count("text_features", std::ssize(forest.names.levels));
    run.count("classes", std::ssize(forest.classes));
    run.count("trees", std::ssize(forest.trees));
    run.count("nodes", nodes);
    auto summary = fmt::format(
        "{} trees of {} nodes in all, from {} rows of {} features, for {}", forest.trees.size(),
        nodes, rows, forest.n_features,
        forest.classes.empty() ? "regression" : concat(forest.classes.size(), " classes"));
    if (oob) {
      run.count("oob_score", oob->score);
      run.count("oob_rows_left_out", oob->rows_left_out);
      summary += fmt::format("; out-of-bag {} {:.4f}", name_of_score(forest), oob->score);
      if (oob->rows_left_out > 0)
        summary += concat(", without ", oob->rows_left_out, " rows that every tree drew");
    }
    run.summarise(summary);
  }

  io::TableOptions selection_;
  std::string table_, output_, class_weight_;
  std::optional<ForestTask> task_;

  bool oob_ = false;
  ForestOptions options_;
};

}  // namespace
}  // namespace forest

std::unique_ptr<Command> forest_fit_command() { return std::make_unique<forest::Fit>(); }

}  // namespace kernos::cli
