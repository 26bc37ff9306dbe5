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

/// A copy of an array of two or three axes, with the axes reversed.
Array transposed(Array const& array, int threads);

}  // namespace kernos::io
