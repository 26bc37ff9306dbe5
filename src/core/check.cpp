#include "core/check.hpp"

#include <algorithm>
#include <array>
#include <iomanip>
#include <limits>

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

std::string bytes_text(double bytes) {
  constexpr std::array units{"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < units.size(); ++unit) bytes /= 1000;
  return concat(std::setprecision(3), bytes, " ", units[unit]);
}

void refuse_memory(std::string const& what, double bytes, char const* memory) {
  throw MemoryError(concat("out of memory: ", what, " needs ", bytes_text(bytes), " more of the ",
                           memory, " memory"));
}

std::int64_t product(Shape const& shape, std::size_t from) {
  std::int64_t total = 1;
  for (std::size_t axis = from; axis < shape.size(); ++axis) {
    if (__builtin_mul_overflow(total, shape[axis], &total))
      total = std::numeric_limits<std::int64_t>::max();
  }
  return total;
}

Shape shape_of(ArrayRef const& array) {
  return {array.extent.begin(), array.extent.begin() + std::max(array.rank, 0)};
}

std::int64_t bytes_spanned(ArrayRef const& array) {
  if (array.size() == 0) return 0;
  std::int64_t last = 0;
  for (int axis = 0; axis < array.rank; ++axis)
    last += (array.extent[axis] - 1) * array.stride[axis];
  return (last + 1) * static_cast<std::int64_t>(size_of(array.type));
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

void require_real(char const* call, char const* name, ArrayRef const& array) {
  require<DataError>(!array.given() || !is_integer(array.type), call, ": ", name, " is ",
                     to_string(array.type), "; expected float32 or float64");
}

}  // namespace kernos::detail
