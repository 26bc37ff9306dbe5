#include "cli/jobs/label/selecting.hpp"

#include "cli/jobs/label/agreement.hpp"

namespace kernos::cli::label {

void Selecting::declare(Options& options) {
  options.rebind("periodic", periodic_).help = periodic_help;
  options.rebind("clear_ends", clear_ends_);
  options.rebind("spanning", spanning_);
  options.rebind("wrapping", wrapping_);
  options.input("threshold_image", above_name_,
                "Keep only the pixels above their own value in this image");
  options.input("below_image", below_name_,
                "Keep only the pixels below their own value in this image");
}

bool Selecting::reads_whole() const {
  return io::is_read_whole(above_name_) || io::is_read_whole(below_name_);
}

void Selecting::open(Run& run, io::Variable const& image, Opener const& open_other,
                     LabelOptions& options) {
  auto const limit = [&](std::string const& name) -> std::optional<io::Variable> {
    if (name.empty()) return {};
    auto thresholds = open_other(name, {});
    require_same_unit(thresholds, image);
    return beside_each_plane(run, std::move(thresholds), image, options.slice_axis);
  };
  limits = {limit(above_name_), limit(below_name_)};
  if (limits.above || limits.below)
    options = runtime::with_limits(options, limits.above.has_value());
  std::size_t const rank = image.shape().size();
  notes = complete_periodic(periodic_, image.about, options.slice_axis);
  options.periodic = flags_of("--periodic", periodic_, rank);
  options.clear_ends = flags_of("--clear-ends", clear_ends_, rank);
  options.spanning = flags_of("--spanning", spanning_, rank);
  options.wrapping = flags_of("--wrapping", wrapping_, rank);
  options = runtime::resolved(options, static_cast<int>(rank));
}

}  // namespace kernos::cli::label
