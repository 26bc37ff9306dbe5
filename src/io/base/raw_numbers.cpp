#include "io/base/raw_numbers.hpp"

#include <cmath>
#include <limits>

#include "core/arrays/scalars.hpp"

namespace kernos::io {

std::optional<ScalarType> type_of_kind(char kind, std::int64_t bytes) {
  for (int code = 0; code <= static_cast<int>(ScalarType::f64); ++code) {
    auto const type = static_cast<ScalarType>(code);
    if (kind_of(type) == kind && static_cast<std::int64_t>(size_of(type)) == bytes) return type;
  }
  return {};
}

char kind_of(ScalarType type) { return *to_string(type); }

void swap_bytes(Array const& array) {
  detail::visit_scalar(array.type(), [&]<class T>(T) {
    for (T& value : array.as<T>()) {
      auto* const bytes = reinterpret_cast<std::byte*>(&value);
      std::reverse(bytes, bytes + sizeof(T));
    }
  });
}

Array widen_halves(Array const& halves) {
  using Limits = std::numeric_limits<float>;
  Array wide(ScalarType::f32, halves.shape());
  std::ranges::transform(halves.as<std::uint16_t>(), wide.as<float>().begin(), [](unsigned half) {
    float size = std::bit_cast<float>((half & 0x7FFFU) << 13) * 0x1p112F;
    if ((half & 0x7C00U) == 0x7C00U)
      size = (half & 0x3FFU) != 0 ? Limits::quiet_NaN() : Limits::infinity();
    return (half & 0x8000U) != 0 ? -size : size;
  });
  return wide;
}

void fill(ScalarType type, double value, std::int64_t count, std::byte* out) {
  detail::visit_scalar(type, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    bool const fits = !Limits::is_integer || (value >= static_cast<double>(Limits::min()) &&
                                              value < static_cast<double>(Limits::max()) + 1);
    std::fill_n(reinterpret_cast<T*>(out), count, static_cast<T>(fits ? value : 0));
  });
}

void normalise_flags(Array const& flags) {
  for (auto& flag : flags.as<std::uint8_t>()) flag = static_cast<std::uint8_t>(flag != 0);
}

std::string numpy_code(ScalarType type) {
  return concat(size_of(type) == 1 ? '|' : '<', kind_of(type), size_of(type));
}

std::optional<RawType> raw_type_of(std::string_view code) {
  if (code.size() != 3 || code.find_first_of("<>|=") != 0) return {};
  bool const flag = code.ends_with("b1"), half = code.ends_with("f2");
  auto const type = type_of_kind(flag || half ? 'u' : code[1], code[2] - '0');
  return type ? std::optional(RawType{*type, code[0] == '>', half, flag}) : std::nullopt;
}

std::optional<RawType> raw_type_named(std::string_view name) {
  if (name == "bool") return raw_type_of("|b1");
  if (name == "float16") return raw_type_of("<f2");
  for (int code = 0; code <= static_cast<int>(ScalarType::f64); ++code) {
    if (auto const type = static_cast<ScalarType>(code); to_string(type) == name)
      return RawType{type};
  }
  return {};
}

Array RawType::converted(Array bytes) const {
  if (is_big_endian) swap_bytes(bytes);
  if (is_flag) normalise_flags(bytes);
  return is_half ? widen_halves(bytes) : std::move(bytes);
}

}  // namespace kernos::io
