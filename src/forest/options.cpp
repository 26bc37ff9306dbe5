#include <cmath>
#include <limits>

#include <kernos/types/forest.hpp>

#include "core/check.hpp"

namespace kernos::detail {

void check_forest_options(ForestOptions const& options) {
  char const* const call = "kernos::fit_forest";
  auto const within = [&](char const* name, std::int64_t value, std::int64_t low,
                          std::int64_t high = std::numeric_limits<std::int64_t>::max()) {
    require<OptionError>(value >= low, call, ": ", name, " is ", value, "; expected ", low,
                         " or more");
    require<OptionError>(value <= high, call, ": ", name, " is ", value, "; expected at most ",
                         high);
  };
  within("n_estimators", options.n_estimators, 1);
  within("first_tree", options.first_tree, 0, options.n_estimators);
  within("max_bins", options.max_bins, 2, 255);
  within("max_depth", options.max_depth, -1);
  within("max_features", options.max_features, 0);
  within("min_samples_split", options.min_samples_split, 2);
  within("min_samples_leaf", options.min_samples_leaf, 1);
  within("max_samples", options.max_samples, 0, 1 << 30);
  within("workspace_bytes", options.workspace_bytes, 0);
  require<OptionError>(options.bootstrap || options.max_samples == 0, call,
                       ": max_samples needs the bootstrap");

  bool const regression = options.task == ForestTask::regression;
  require<OptionError>(
      !options.criterion || regression == (options.criterion == Criterion::squared_error), call,
      regression ? ": the criterion of regression is squared_error"
                 : ": the criterion of classification is gini or entropy");
  auto const& [balanced, of_class] = options.class_weight;
  require<OptionError>(!regression || (!balanced && of_class.empty()), call,
                       ": class_weight is given, but the task is regression");
  require<OptionError>(!balanced || of_class.empty(), call,
                       ": class_weight is both balanced and listed; expected one of them");
  for (auto const& [label, weight] : of_class) {
    require<OptionError>(weight >= 0 && std::isfinite(weight), call, ": class_weight is ", weight,
                         " for class ", label, "; expected a finite number, 0 or more");
  }
}

}  // namespace kernos::detail
