#include "core/check.hpp"

#include <algorithm>
#include <array>

namespace kernos::detail {

std::string to_string(Shape const& shape) {
  std::string text;
  for (auto const extent : shape) text += (text.empty() ? "" : " x ") + std::to_string(extent);
  return shape.empty() ? "a scalar" : text;
}

char const* to_string(ScalarType type) {
  constexpr std::array names{"uint8", "int8",   "uint16", "int16",   "uint32",
                             "int32", "uint64", "int64",  "float32", "float64"};
  return names.at(static_cast<std::size_t>(type));
}

Shape shape_of(ArrayRef const& array) {
  return {array.extent.begin(), array.extent.begin() + std::max(array.rank, 0)};
}

ArrayRef row_major_ref(void const* data, ScalarType type, Shape const& shape) {
  require<DataError>(shape.size() <= ArrayRef::max_rank, "the array is ", to_string(shape),
                     "; expected at most ", ArrayRef::max_rank, " axes");
  ArrayRef ref{const_cast<void*>(data), type, static_cast<int>(shape.size())};
  std::int64_t stride = 1;
  for (int axis = ref.rank - 1; axis >= 0; --axis) {
    ref.extent[axis] = shape[axis];
    ref.stride[axis] = stride;
    stride *= shape[axis];
  }
  return ref;
}

void require_shape(char const* call, char const* name, ArrayRef const& array,
                   std::initializer_list<Shape> shapes) {
  auto const shape = shape_of(array);
  require<DataError>(std::find(shapes.begin(), shapes.end(), shape) != shapes.end(), call, ": ",
                     name, " is ", to_string(shape), "; expected ", to_string(*shapes.begin()));
}

void require_matrix(char const* call, char const* name, ArrayRef const& array,
                    char const* meaning) {
  require<DataError>(array.rank == 2, call, ": ", name, " is ", to_string(shape_of(array)),
                     "; expected a matrix with ", meaning, " in each row");
}

}  // namespace kernos::detail
