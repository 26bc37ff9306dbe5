#pragma once

// The options of `kernos label` that only its image can complete: flags for each axis, and images
// of thresholds.

#include "cli/jobs/label/measuring.hpp"

namespace kernos::cli::label {

class Selecting {
 public:
  /// After the table of LabelOptions.
  void declare(Options& options);
  bool reads_whole() const;
  /// Opens the thresholds, and fills in what depends on the image, so that the result records it.
  void open(Run& run, io::Variable const& image, Opener const& open_other, LabelOptions& options);

  runtime::LimitVariables limits;
  std::string notes;  // for the end of a summary

 private:
  std::vector<std::int64_t> periodic_, clear_ends_, spanning_, wrapping_;
  std::string above_name_, below_name_;
};

}  // namespace kernos::cli::label
