#pragma once

#include "cli/jobs/forest/tables.hpp"

namespace kernos::cli::forest {

/// As HDF5, CSV or a chart, by the output's extension. With `permutation`, the chart shows that.
void write_importance(Run& run, Output const& output, Forest const& forest,
                      std::optional<PermutationImportance> const& permutation = {});

Forest read_model(Run& run, std::string const& name);

inline char const* name_of_score(Forest const& forest) {
  return forest.task == ForestTask::regression ? "R^2" : "accuracy";
}

}  // namespace kernos::cli::forest
