#include <fmt/format.h>

#include "cli/batch/checkpoint.hpp"
#include "cli/jobs/forest/limits.hpp"
#include "cli/jobs/forest/model.hpp"
#include "cli/jobs/forest/own_trees.hpp"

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
    options
        .input("table", table_,
               "A CSV file, FILE.h5[:/path] with a sample in each row, or a raster of bands")
        .positional()
        .required();
    options
        .output(output_, "The model FILE.h5[:/group], or only a chart of its importances FILE.png")
        .required();
    declare_table(options, selection_, {"by_position"});
    options.table(options_);
    options.drop({"categorical_features"});
    options.rebind("task", task_).help += " (default: as the targets look)";
    options.rebind("class_weight", class_weight_);
    options.at("workspace_bytes").unrecorded().help =
        "Memory for the trees that grow at once (default: half of what is left, up to 2^32, or "
        "2^34 on a GPU)";
    options.add("oob", oob_, "Score each row by the trees that did not draw it");
    options.add("oob_importance", oob_importance_,
                "Also shuffle each feature among those rows, and see the trees' errors rise");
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
    run.also_reads(data.files);
    settle_options(run, data);
    auto const& backend = run.backend();
    // Scores and checkpoints need the whole forest on rank 0.
    bool const apart = run.ranks().size() > 1 && output.is_hdf5() && !oob_ && !checkpoint.enabled();
    runtime::NumberedTrees own;
    Forest const forest = grow(run, checkpoint, data, apart ? &own : nullptr);
    std::int64_t nodes = apart ? write_own_trees(run, output, forest, std::move(own)) : 0;
    if (!run.leads()) return;
    for (auto const& tree : forest.trees) nodes += std::ssize(tree.feature);
    std::optional<OutOfBag> oob;
    if (oob_)
      oob = compute_on(run, data, [&](auto const& arrays) {
        return runtime::out_of_bag(backend, forest, arrays, options_,
                                   {.importance = oob_importance_});
      });

    auto const importance = impurity_importance(forest);
    if (!output.is_hdf5()) {
      write_importance(run, output, forest);
    } else if (!apart) {
      run.write_hdf5(output, [&](io::Hdf5 const& group) {
        io::write_forest(group, forest);
        group.write("importance", importance);
        if (oob) write_out_of_bag(group, *oob, data.targets.shape());
      });
    }
    run.count("importance", importance);
    report(run, forest, nodes, data, oob);
  }

 private:
  static void write_out_of_bag(io::Hdf5 const& group, OutOfBag const& oob, io::Shape const& shape) {
    group.write("oob_prediction", detail::row_major_ref(oob.prediction.data(), shape));
    group.set("oob_score", oob.score);
    if (!oob.importance.empty()) group.write("oob_importance", oob.importance);
  }

  /// Everything that can be refused before a large table is read.
  void check_usage() {
    oob_ |= oob_importance_;
    require<OptionError>(!oob_ || options_.bootstrap,
                         "--oob needs the bootstrap, which --no-bootstrap turns off");
    if (!task_ && options_.criterion)
      task_ = options_.criterion >= Criterion::squared_error ? ForestTask::regression
                                                             : ForestTask::classification;
    if (!task_ && !class_weight_.empty() && io::lower_case(class_weight_) != "none")
      task_ = ForestTask::classification;
    options_.task = task_.value_or(ForestTask::classification);
    runtime::check_options(options_);
  }

  /// Fills in what depends on the table, so that the model records it.
  void settle_options(Run& run, io::Dataset const& data) {
    if (data.too_many_for_classes) {
      run.progress().warn(concat(data.target_name,
                                 " has many different whole numbers, so the task is regression; "
                                 "--task says what they are"));
    }
    task_ = options_.task = data.task;
    for (auto const& entry : data.names.levels)
      options_.categorical_features.push_back(entry.first);
    options_ = runtime::with_defaults(options_);
    try {
      options_.class_weight = runtime::class_weight_of(class_weight_, data.class_names);
    } catch (OptionError const& expected) {
      throw OptionError(
          concat("--class-weight is '", class_weight_, "'; expected ", expected.what()));
    }
    if (options_.workspace_bytes == 0 && run.on_cpu())
      options_.workspace_bytes =
          workspace_for(data.table.shape(), data.targets.size() / data.table.shape()[0]);
  }

  Forest grow(Run& run, Checkpoint& checkpoint, io::Dataset const& data,
              runtime::NumberedTrees* own) const {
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
      auto const to_come = options_.n_estimators - done;
      if (own != nullptr && !own->empty())
        admit_trees({&own->rbegin()->second, 1}, to_come / ranks.size());
      if (run.leads()) admit_trees(grown.trees, to_come);
      if (done == options_.n_estimators || !checkpoint.is_due()) return;
      checkpoint.save([&](io::Hdf5 const& state) {
        earlier ? io::write_forest(state, join_forests(*earlier, grown))
                : io::write_forest(state, grown);
      });
    };
    detail::Counts trees_of_rank;
    runtime::RankGroup const rank_group{ranks, [&] { return checkpoint.is_due_here(); },
                                        &trees_of_rank, own};
    Forest forest = compute_on(run, data, [&](auto const& arrays) {
      return runtime::fit_forest(run.backend(), arrays, options, rank_group);
    });
    if (ranks.size() > 1) run.count("trees_of_rank", trees_of_rank);
    if (earlier) forest = join_forests(std::move(*earlier), std::move(forest));
    forest.names = data.names;
    return forest;
  }

  static void report(Run& run, Forest const& forest, std::int64_t nodes, io::Dataset const& data,
                     std::optional<OutOfBag> const& oob) {
    std::int64_t const rows = data.table.shape()[0];
    run.count("task", std::string(io::name_of(forest.task)));
    run.count("rows", rows);
    run.count("features", forest.n_features);
    run.count("text_features", std::ssize(forest.names.levels));
    run.count("classes", std::ssize(forest.classes));
    run.count("trees", std::ssize(forest.trees));
    run.count("nodes", nodes);
    auto summary = fmt::format(
        "{} of {} in all, from {} of {}, for {}", counted(forest.trees.size(), "tree"),
        counted(nodes, "node"), counted(rows, "row"), counted(forest.n_features, "feature"),
        forest.classes.empty() ? "regression" : counted(forest.classes.size(), "class", "classes"));
    if (forest.n_outputs > 1) summary += concat(" of ", forest.n_outputs, " outputs");
    if (oob) {
      run.count("oob_score", oob->score);
      run.count("oob_rows_left_out", oob->rows_left_out);
      if (!oob->importance.empty()) run.count("oob_importance", oob->importance);
      summary += fmt::format("; out-of-bag {} {:.4f}", name_of_score(forest), oob->score);
      if (oob->rows_left_out > 0)
        summary += concat(", without ", oob->rows_left_out, " rows that every tree drew");
    }
    run.summarise(summary);
  }

  io::TableOptions selection_;
  std::string table_, output_, class_weight_;
  std::optional<ForestTask> task_;

  bool oob_ = false, oob_importance_ = false;
  ForestOptions options_;
};

}  // namespace
}  // namespace forest

std::unique_ptr<Command> forest_fit_command() { return std::make_unique<forest::Fit>(); }

}  // namespace kernos::cli
