#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace kernos::detail {

enum class ScalarType : std::uint8_t { u8, i8, u16, i16, u32, i32, u64, i64, f32, f64 };

template <class T>
concept Scalar = std::is_arithmetic_v<T> && sizeof(T) <= 8;

/// bool counts as u8.
template <Scalar T>
constexpr ScalarType scalar_type_of() {
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? ScalarType::f32 : ScalarType::f64;
  int const log_bytes = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
  return static_cast<ScalarType>(2 * log_bytes + std::is_signed_v<T>);
}

constexpr bool is_integer(ScalarType type) { return type < ScalarType::f32; }

constexpr bool is_signed_integer(ScalarType type) {
  return is_integer(type) && static_cast<int>(type) % 2 == 1;
}

constexpr std::size_t size_of(ScalarType type) {
  if (!is_integer(type)) return type == ScalarType::f32 ? 4 : 8;
  return std::size_t{1} << (static_cast<int>(type) / 2);
}

/// Any View, with its type and layout as run-time values. Public calls reduce their Views to this,
/// so that every kernel is compiled once, in the library. The default value means "not given".
struct ArrayRef {
  static constexpr int max_rank = 4;

  void* data = nullptr;
  ScalarType type = ScalarType::u8;
  int rank = -1;
  std::array<std::int64_t, max_rank> extent{};
  std::array<std::int64_t, max_rank> stride{};  // in elements

  constexpr bool given() const { return rank >= 0; }

  constexpr std::int64_t size() const {
    std::int64_t n = given() ? 1 : 0;
    for (int axis = 0; axis < rank; ++axis) n *= extent[axis];
    return n;
  }

  /// Whether the elements are adjacent, with the last index fastest.
  constexpr bool row_major() const {
    std::int64_t expected = 1;
    for (int axis = rank - 1; axis >= 0; --axis) {
      if (extent[axis] != 1 && stride[axis] != expected) return false;
      expected *= extent[axis];
    }
    return true;
  }
};

}  // namespace kernos::detail
