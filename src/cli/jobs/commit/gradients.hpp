#pragma once

#include "cli/jobs/commit/inputs.hpp"

namespace kernos::cli::tractography {

/// A scheme, or FSL's two files.
class Gradients {
 public:
  void declare(Options& options);
  void check_usage() const;

  /// With the gradients along the image's axes.
  commit::Scheme read(Reference const& image, std::int64_t volumes, Notes& notes) const;
  /// The file of the b-values.
  std::string const& name() const { return scheme_.empty() ? bvals_ : scheme_; }

  static std::vector<std::string> option_names() {
    return {"scheme", "bvals", "bvecs", "gradients_use_affine", "flip_gradients", "b_step"};
  }

 private:
  std::string scheme_, bvals_, bvecs_;
  commit::GradientOptions options_;
};

}  // namespace kernos::cli::tractography
