#pragma once

#include <cstdint>
#include <initializer_list>
#include <sstream>
#include <string>
#include <vector>

#include <kernos/detail/array_ref.hpp>
#include <kernos/error.hpp>

namespace kernos::detail {

using Shape = std::vector<std::int64_t>;

template <class... Parts>
std::string concat(Parts const&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// Throws an Exception, whose message joins the parts, unless the condition holds.
template <class Exception, class... Parts>
void require(bool condition, Parts const&... parts) {
  if (!condition) throw Exception(concat(parts...));
}

/// Such as "512 x 511".
std::string to_string(Shape const& shape);

/// NumPy's name, such as "uint8".
char const* to_string(ScalarType type);

/// Whether every value of the second type is one of the first.
constexpr bool holds(ScalarType to, ScalarType from) {
  return to == from || (size_of(to) > size_of(from) &&
                        (!is_integer(to) ||
                         (is_integer(from) && is_signed_integer(to) >= is_signed_integer(from))));
}

/// Such as "1.5 GB".
std::string bytes_text(double bytes);

/// Throws a MemoryError: `what` needs that many bytes, which the named memory lacks.
[[noreturn]] void refuse_memory(std::string const& what, double bytes, char const* memory);

/// Of the extents from this axis on. It stops at the largest int64 instead of overflowing.
std::int64_t product(Shape const& shape, std::size_t from = 0);

Shape shape_of(ArrayRef const& array);

/// From the first element to the end of the last. No stride may be negative.
std::int64_t bytes_spanned(ArrayRef const& array);

/// Describes adjacent elements with the last index fastest.
ArrayRef row_major_ref(void const* data, ScalarType type, Shape const& shape);

template <class T>
ArrayRef row_major_ref(T const* data, Shape const& shape) {
  return row_major_ref(data, scalar_type_of<T>(), shape);
}

/// Throws a DataError, which names the call and the argument, unless the array has one of the
/// shapes.
void require_shape(char const* call, char const* name, ArrayRef const& array,
                   std::initializer_list<Shape> shapes);

/// Throws a DataError unless the array is a matrix; `meaning` says what its rows are.
void require_matrix(char const* call, char const* name, ArrayRef const& array, char const* meaning);

/// Throws a DataError if the array is given and holds integers.
void require_real(char const* call, char const* name, ArrayRef const& array);

}  // namespace kernos::detail
