#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace kernos::detail {

/// An option, an attribute or an entry of a report.
using Value = std::variant<bool, std::int64_t, std::uint64_t, double, std::string,
                           std::vector<std::int64_t>, std::vector<double>>;

/// As one would type it, with the fewest digits that give the same number.
std::string to_string(Value const& value);

}  // namespace kernos::detail
