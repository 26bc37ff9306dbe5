#pragma once

// The options' meanings and checks, which need no Kokkos. Their table is in
// kernos/types/forest.hpp.

#include <kernos/types/forest.hpp>

#include "core/options.hpp"

namespace kernos::detail {
namespace forest {

/// Throws an OptionError for options that suit no table.
void check_options(ForestOptions const& options);

/// Options that do not depend on the table's size, with the task's defaults filled in.
ForestOptions with_defaults(ForestOptions options);

/// Of so many rows or features. As in scikit-learn, a share is rounded down, or for a least number
/// of rows up.
std::int64_t count_of(CountOrShare const& amount, std::int64_t all, bool round_up = false);

/// From "balanced", or such as "cat=2,dog=0.5". A class is one of those names, or a number. Throws
/// an OptionError that says only what it expected.
ClassWeight class_weight_of(std::string const& text, std::vector<std::string> const& class_names);

}  // namespace forest

/// A whole number is a count, and a real one a share; text has a decimal point for a share.
template <>
struct OptionType<CountOrShare> {
  static std::string placeholder(AboutOption const& about);
  static CountOrShare read(Value const& value, AboutOption const& about);
  static std::optional<Value> show(CountOrShare const& amount, AboutOption const& about);
  static void check(char const* call, CountOrShare const& amount, AboutOption const& about);
};

/// Text, or a list with a weight for each of the classes 0, 1 and so on.
template <>
struct OptionType<ClassWeight> {
  static std::string placeholder(AboutOption const&) { return "balanced|CLASS=W,..."; }
  static ClassWeight read(Value const& value, AboutOption const& about);
  static std::optional<Value> show(ClassWeight const& weight, AboutOption const& about);
  static void check(char const* call, ClassWeight const& weight, AboutOption const& about);
};

}  // namespace kernos::detail
