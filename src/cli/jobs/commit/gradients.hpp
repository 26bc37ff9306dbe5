#pragma once

#include "cli/jobs/commit/inputs.hpp"

namespace kernos::cli::tracts {

/// A scheme, or FSL's two files.
class Gradients {
 public:
  void declare(Options& options);
  void check_usage() const;

  /// Float64 [volume, 4 or 7], with the gradients along the image's axes.
  io::Array read(Reference const& image, std::int64_t volumes, Notes& notes) const;
  /// The file of the b-values.
  std::string const& name() const { return scheme_.empty() ? bvals_ : scheme_; }

  static std::vector<std::string> option_names() {
    return {"scheme", "bvals", "bvecs", "gradients_use_affine", "flip_gradients", "b_step"};
  }

 private:
  io::Array read_fsl(Reference const& image, std::int64_t volumes, Notes& notes) const;

  std::string scheme_, bvals_, bvecs_;
  bool use_affine_ = false;
  std::vector<std::int64_t> flip_;
  std::vector<double> b_step_;
};

}  // namespace kernos::cli::tracts
