#pragma once

// A table with its targets, read whole.

#include "cli/jobs/forest/columns.hpp"
#include "cli/jobs/forest/engine.hpp"

namespace kernos::cli::forest {

/// The options that say where a table's targets, weights and features are.
struct Selection {
  std::string table, target, labels, sample_weight, features, drop, categorical;

  void declare_targets(Options& options);
  /// And the others that only a fit has.
  void declare_all(Options& options);
};

/// What the targets look like.
enum class TargetKind { text, integers, whole_reals, fractions };

struct Dataset {
  Examples examples;  // the targets are float64; a text is its place among the class names
  TargetKind kind = TargetKind::text;
  std::string target_name;               // for messages
  std::vector<std::string> class_names;  // for the targets 0, 1, ...; or none
  ForestNames names;                     // without the classes
};

/// Refuses bad cells by their row and column.
Dataset read_training(Run& run, Selection const& selection, std::optional<ForestTask> task);

/// In the columns and codes of a forest. A class that it does not know is never right.
Examples read_test(Run& run, Selection selection, Matching const& matching, Forest const& forest);

}  // namespace kernos::cli::forest
