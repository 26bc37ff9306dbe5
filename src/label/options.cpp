#include "label/options.hpp"

#include "core/options.hpp"

namespace kernos::detail::label {
namespace {

constexpr char const* call = "kernos::label";

}  // namespace

void check_options(LabelOptions const& options) {
  check_ranges(call, options);
  if (options.tolerance == 0) return;
  require<OptionError>(mode_of(options) == LabelMode::multi, call,
                       ": a tolerance needs mode multi; binary joins all values");
  require<OptionError>(!options.fill_holes, call,
                       ": fill_holes takes no tolerance; label first, then fill the labels' holes");
}

void check_options(MeasureOptions options, int axes) {
  if (axes == 2) options.voxel_size[2] = 1;
  check_ranges(call, options);
}

LabelOptions resolved(LabelOptions options, int axes) {
  if (options.connectivity == 0) options.connectivity = axes == 2 || options.slice_axis ? 8 : 26;
  options.mode = mode_of(options);
  if (!options.background && !options.threshold) options.background = std::int64_t{0};
  return options;
}

}  // namespace kernos::detail::label
