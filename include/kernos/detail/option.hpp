#pragma once

// An options struct is its own table. Each KERNOS_OPTION is a member and also a row, from which the
// flags, configuration keys, HDF5 attributes, Python keywords, C names and range checks all come.

#include <limits>

namespace kernos::detail {

inline constexpr double unlimited = std::numeric_limits<double>::infinity();

struct AboutOption {
  char const* name;
  char const* help = "";
  char const* choices = nullptr;  ///< an enumeration's names in its order, such as "multi|binary"
  /// The range of a number, or of each in a list. By default it need only be finite.
  double least = std::numeric_limits<double>::lowest(), most = std::numeric_limits<double>::max();
  bool positive = false;
  bool per_axis = false;  ///< a list of three, of which a 2D image gives two
  bool checked = true;    ///< off where NaN has a meaning, or where the job checks it as data
};

template <class T>
struct OptionRow {
  T const* value;
  AboutOption about;
};

/// A struct's rows are overloads that differ in their line, so they can be found in order.
inline constexpr int last_option_line = 255;
template <int line>
requires(line <= last_option_line) struct OptionLine {
};

}  // namespace kernos::detail

/// Declares the member `Type key = initial`. Its help follows, and then any more of AboutOption.
#define KERNOS_OPTION(Type, key, initial, ...)                                                \
  ::kernos::detail::OptionRow<Type> option_on(::kernos::detail::OptionLine<__LINE__>) const { \
    return {&(key), {.name = #key, .help = __VA_ARGS__}};                                     \
  }                                                                                           \
  Type key = initial
