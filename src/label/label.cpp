#include <kernos/label.hpp>

#include "core/packing.hpp"
#include "label/runs.hpp"

namespace kernos::detail {
namespace {

int reach_of(int connectivity, int rank) {
  if (connectivity == 0) return rank;
  if (connectivity == 2 * rank) return 1;
  if (connectivity == (rank == 2 ? 8 : 18)) return 2;
  require<OptionError>(rank == 3 && connectivity == 26, "kernos::label: connectivity is ",
                       connectivity, "; expected ",
                       rank == 2 ? "4 or 8 for a 2D" : "6, 18 or 26 for a 3D", " image");
  return 3;
}

/// Axes of extent 1 are dropped, which keeps the scan order and fills the words.
labelling::Geometry geometry_of(ArrayRef const& image, int reach) {
  Shape shape = shape_of(image);
  std::erase(shape, 1);
  shape.insert(shape.begin(), 3 - shape.size(), 1);
  return {shape[0], shape[1], shape[2], ceil_div(shape[2], labelling::word_bits), reach};
}

}  // namespace

template <class E>
std::int64_t label(E const& exec, ArrayRef const& image, ArrayRef const& labels,
                   LabelOptions const& options) {
  Region const region("kernos::label");
  require<DataError>(image.rank == 2 || image.rank == 3, "kernos::label: image is ",
                     to_string(shape_of(image)), "; expected 2 or 3 axes");
  require_shape("kernos::label", "labels", labels, {shape_of(image)});
  auto const geometry = geometry_of(image, reach_of(options.connectivity, image.rank));
  if (image.size() == 0) return 0;

  ArrayRef pixels = image;
  Vector<std::byte, E> pixel_copy;
  if (!image.row_major()) {
    pixel_copy =
        allocate<std::byte>(exec, "kernos::label::image", image.size() * size_of(image.type));
    pixels = row_major_ref(pixel_copy.data(), image.type, shape_of(image));
    copy(exec, image, pixels);
  }
  // Labels stay below 2^31, so signed ones have the same bits.
  ArrayRef as_unsigned = labels;
  if (labels.type == ScalarType::i32) as_unsigned.type = ScalarType::u32;
  PackedOutput<std::uint32_t, E> const output(exec, "kernos::label::labels", as_unsigned);

  auto const runs = labelling::find_runs(exec, pixels, geometry, options);
  auto const forest = labelling::link_runs(exec, runs, pixels);
  Index const count = labelling::rank_components(exec, forest, runs.count);
  labelling::paint(exec, runs, forest, output.view);
  output.finish(exec);
  return count;
}

#define KERNOS_INSTANTIATE(E) \
  template std::int64_t label(E const&, ArrayRef const&, ArrayRef const&, LabelOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail
