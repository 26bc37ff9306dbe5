#include "cli/jobs/commit/gradients.hpp"

#include <kernos/io.hpp>

namespace kernos::cli::tractography {

void Gradients::declare(Options& options) {
  options.input("scheme", scheme_,
                "A row for each volume: gx gy gz b, or gx gy gz G Delta delta TE");
  options.input("bvals", bvals_, "Instead of a scheme: FSL's b-values");
  options.input("bvecs", bvecs_, "And its gradients");
  options.table(options_);
}

void Gradients::check_usage() const {
  require<OptionError>(bvals_.empty() == bvecs_.empty() && scheme_.empty() != bvals_.empty(),
                       "give either --scheme, or both --bvals and --bvecs");
}

commit::Scheme Gradients::read(Reference const& image, std::int64_t volumes, Notes& notes) const {
  auto scheme = scheme_.empty() ? io::load_scheme(image.grid, bvals_, bvecs_, options_)
                                : io::load_scheme(image.grid, scheme_, options_);
  io::require_in(
      name(), scheme.volumes() == volumes, "has ", scheme.volumes(),
      scheme_.empty() ? " b-values" : " rows", "; expected one for each of the ", volumes,
      " volumes of ", image.name,
      scheme.volumes() == volumes + 1 ? " (a header that is a number counts as one)" : "");
  if (!scheme_.empty()) {
    notes.say(options_.gradients_use_affine ? "gradients are taken in world space"
                                            : "gradients are taken along the image's axes");
  } else {
    notes.say(
        detail::determinant(image.grid.affine) > 0
            ? "bvecs follow FSL: x is negated, as the image's affine has a positive determinant"
            : "bvecs follow FSL: x stays, as the image's affine has a negative determinant");
  }
  return scheme;
}

}  // namespace kernos::cli::tractography
