// What CF's attributes say of the stored numbers.

#include <cmath>

#include "io/cf/cf.hpp"

namespace kernos::io::cf {
namespace {

/// What netCDF leaves in a cell that was masked or never written, if there is no _FillValue.
std::vector<double> default_fill(ScalarType type) {
  if (!is_integer(type)) return {9.9692099683868690e+36};
  if (size_of(type) == 1) return {};
  double const count = std::exp2(8 * size_of(type));
  return {kind_of(type) == 'u' ? count - 1 : 1 - count / 2};
}

bool is_float32(Attributes const& attributes, char const* key) {
  return attributes.contains(key) && std::holds_alternative<std::vector<float>>(attributes.at(key));
}

/// As xarray decides it.
bool scales_in_float32(Attributes const& attributes, ScalarType stored) {
  if (!attributes.contains("add_offset")) return is_float32(attributes, "scale_factor");
  return is_float32(attributes, "scale_factor") && is_float32(attributes, "add_offset") &&
         !(is_integer(stored) && size_of(stored) == 4);
}

}  // namespace

std::string text_in(Attributes const& attributes, std::string const& key) {
  auto const found = attributes.find(key);
  auto const* const text =
      found != attributes.end() ? std::get_if<std::string>(&found->second) : nullptr;
  return text != nullptr ? *text : "";
}

std::vector<double> numbers_in(Attributes const& attributes, std::string const& key) {
  auto const found = attributes.find(key);
  if (found == attributes.end() || std::holds_alternative<std::string>(found->second)) return {};
  return std::visit([](auto const& list) { return std::vector<double>(list.begin(), list.end()); },
                    found->second);
}

ScalarType meant_type(Attributes const& attributes, ScalarType stored) {
  bool const wraps =
      kind_of(stored) == 'i' && lower_case(text_in(attributes, "_Unsigned")) == "true";
  return wraps ? type_of_kind('u', static_cast<std::int64_t>(size_of(stored))).value_or(stored)
               : stored;
}

Packing packing_of(Attributes const& attributes, ScalarType stored, bool fills_by_default) {
  // Some programs write their numbers as text.
  auto const numbers = [&](char const* key) {
    auto const spelt = parse_number<double>(trimmed(text_in(attributes, key)));
    return spelt ? std::vector{*spelt} : numbers_in(attributes, key);
  };
  auto const number = [&](char const* key, double usual) {
    return numbers(key).size() == 1 ? numbers(key)[0] : usual;
  };
  auto const as_stored = [&, wraps = meant_type(attributes, stored) != stored](double code) {
    if (stored == ScalarType::f32) return double{static_cast<float>(code)};
    return wraps && code < 0 && std::isfinite(code) ? code + std::exp2(8 * size_of(stored)) : code;
  };
  Packing packing{number("scale_factor", 1), number("add_offset", 0), numbers("_FillValue")};
  packing.is_narrow = scales_in_float32(attributes, stored);
  if (packing.missing.empty() && fills_by_default) packing.missing = default_fill(stored);
  for (double const code : numbers("missing_value"))
    packing.missing.insert(packing.missing.begin(), code);
  std::erase_if(packing.missing, [](double code) { return std::isnan(code); });
  std::ranges::transform(packing.missing, packing.missing.begin(), as_stored);

  auto range = numbers("valid_range");
  bool const is_pair = range.size() == 2;
  if (!is_pair) range = {number("valid_min", packing.low), number("valid_max", packing.high)};
  // CF wants the range in the stored numbers, but NCEP's packed integers have it in floats, after
  // the scaling.
  auto const is_whole = [](double x) { return x == std::trunc(x); };
  bool const is_scaled =
      is_integer(stored) && packing.scales() &&
      (is_float32(attributes, "valid_range") || is_float32(attributes, "valid_min") ||
       is_float32(attributes, "valid_max") || !std::ranges::all_of(range, is_whole));
  for (double& end : range)
    end = is_scaled ? std::round((end - packing.offset) / packing.scale) : as_stored(end);
  packing.low = std::min(range[0], range[1]);
  packing.high = std::max(range[0], range[1]);
  return packing;
}

}  // namespace kernos::io::cf
