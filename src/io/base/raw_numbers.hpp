#pragma once

// Between numbers as files store them and as arrays hold them.

#include <bit>
#include <optional>

#include "io/base/names.hpp"

namespace kernos::io {

static_assert(std::endian::native == std::endian::little,
              "the formats assume a little-endian host");

/// No deflate stream expands further, which bounds what a header can honestly claim.
constexpr double best_deflate_ratio = 1032;

/// The type of NumPy's kind 'u', 'i' or 'f' with that size, if there is one.
std::optional<ScalarType> type_of_kind(char kind, std::int64_t bytes);

char kind_of(ScalarType type);

/// Changes the byte order of every element.
void swap_bytes(Array const& array);

/// float32 from float16 values that are held as uint16.
Array widen_halves(Array const& halves);

/// Writes a value that many times, or 0 if the type cannot hold it.
void fill(ScalarType type, double value, std::int64_t count, std::byte* out);

/// Makes every byte but 0 a 1. Programs differ in what they store for true.
void normalise_flags(Array const& flags);

/// A type as a file stores it.
struct RawType {
  ScalarType stored;  // uint16 for float16, and uint8 for bool
  bool is_big_endian = false, is_half = false, is_flag = false;

  ScalarType type() const { return is_half ? ScalarType::f32 : stored; }
  /// From `stored` to type().
  Array converted(Array bytes) const;
};

/// Such as "<u2".
std::string numpy_code(ScalarType type);

/// From NumPy's code, such as "<u2".
std::optional<RawType> raw_type_of(std::string_view code);

/// From NumPy's name, such as "uint16".
std::optional<RawType> raw_type_named(std::string_view name);

}  // namespace kernos::io
