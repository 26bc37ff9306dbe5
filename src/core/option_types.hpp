#pragma once

// How an option of each type is read from a Value, shown as one, and held to its range. Any of them
// may come as text, in the way that the command takes it.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include <kernos/detail/option.hpp>

#include "core/check.hpp"
#include "core/text.hpp"
#include "core/value.hpp"

namespace kernos::detail {

/// An option that does not exist, or a value that is not of its type.
class OptionTypeError : public OptionError {
 public:
  using OptionError::OptionError;
};

/// A number as it is, or the one that a text spells. Otherwise nothing.
std::optional<std::variant<std::int64_t, std::uint64_t, double>> number_in(Value const& value);
/// A list's items. Text is cut at its commas, and "none" is empty; a number stands alone.
std::vector<Value> items_in(Value const& value);
/// The place of a text among the choices, in any letter case, and with - for _ or the reverse.
std::optional<int> choice_in(Value const& value, char const* choices);
void require_in_range(char const* call, AboutOption const& about, double number);

/// read() throws an OptionError that says only what it expected.
template <class T>
struct OptionType;

template <class T>
requires std::is_arithmetic_v<T>
struct OptionType<T> {
  using Limits = std::numeric_limits<T>;
  static constexpr bool is_whole = std::is_integral_v<T>;

  static std::string placeholder(AboutOption const&) { return is_whole ? "N" : "X"; }

  static T read(Value const& value, AboutOption const&) {
    auto const exactly = [](auto number) -> std::optional<T> {
      if constexpr (is_whole) {
        auto const wide = static_cast<long double>(number);
        if (wide != std::floor(wide) || wide < Limits::min() || wide > Limits::max()) return {};
      }
      return static_cast<T>(number);
    };
    auto const number = number_in(value);
    if (auto const result = number ? std::visit(exactly, *number) : std::nullopt) return *result;
    auto const has_no_fraction = [](auto held) { return std::fmod(held, 1) == 0; };
    bool const is_beyond = number && std::visit(has_no_fraction, *number);
    throw OptionTypeError(
        concat(is_whole ? "a whole number" : "a number",
               is_beyond ? concat(" from ", Limits::min(), " to ", Limits::max()) : ""));
  }

  static std::optional<Value> show(T number, AboutOption const&) {
    return std::conditional_t<std::is_same_v<T, int>, std::int64_t, T>{number};
  }

  static void check(char const* call, T number, AboutOption const& about) {
    require_in_range(call, about, static_cast<double>(number));
  }
};

/// The base of the types that have no range.
struct Unranged {
  static void check(char const*, auto const&, AboutOption const&) {}
};

template <>
struct OptionType<bool> : Unranged {
  static std::string placeholder(AboutOption const&) { return "N"; }
  static bool read(Value const& value, AboutOption const&);
  static std::optional<Value> show(bool flag, AboutOption const&) { return flag; }
};

template <>
struct OptionType<std::string> : Unranged {
  static std::string placeholder(AboutOption const&) { return "TEXT"; }
  static std::string read(Value const& value, AboutOption const&) { return to_string(value); }
  static std::optional<Value> show(std::string const& text, AboutOption const&) {
    return text.empty() ? std::nullopt : std::optional<Value>(text);
  }
};

template <class T>
requires std::is_enum_v<T>
struct OptionType<T> : Unranged {
  static std::string placeholder(AboutOption const& about) { return about.choices; }

  static T read(Value const& value, AboutOption const& about) {
    if (auto const place = choice_in(value, about.choices)) return static_cast<T>(*place);
    throw OptionError(about.choices);
  }

  static std::optional<Value> show(T choice, AboutOption const& about) {
    return split(about.choices, "|").at(static_cast<std::size_t>(choice));
  }
};

/// A number that stays whole if it was given so.
template <>
struct OptionType<std::variant<std::int64_t, std::uint64_t, double>> {
  using Number = std::variant<std::int64_t, std::uint64_t, double>;

  static std::string placeholder(AboutOption const&) { return "V"; }

  static Number read(Value const& value, AboutOption const&) {
    if (auto const number = number_in(value)) return *number;
    throw OptionTypeError("a number");
  }

  static std::optional<Value> show(Number const& number, AboutOption const&) {
    return std::visit([](auto held) { return Value(held); }, number);
  }

  static void check(char const* call, Number const& number, AboutOption const& about) {
    std::visit([&](auto held) { require_in_range(call, about, static_cast<double>(held)); },
               number);
  }
};

/// A vector, or an array with an item for each axis.
template <class List>
requires std::is_arithmetic_v<typename List::value_type> && requires(List list) {
  list.data();
} &&(!std::is_same_v<List, std::string>)struct OptionType<List> {
  using Item = typename List::value_type;

  static std::string placeholder(AboutOption const& about) {
    return OptionType<Item>::placeholder(about) + ",...";
  }

  static List read(Value const& value, AboutOption const& about) {
    auto const items = items_in(value);
    List list{};
    if constexpr (requires { list.resize(0); }) {
      list.resize(items.size());
    } else {
      require<OptionError>(items.size() == list.size() || (about.per_axis && items.size() == 2),
                           std::is_same_v<Item, bool> ? "0 or 1" : "a number", " for each axis");
      // An axis that is left out does not wrap, and has a size of 1.
      list.fill(std::is_floating_point_v<Item> ? 1 : 0);
    }
    for (std::size_t i = 0; i < items.size(); ++i)
      list[i] = OptionType<Item>::read(items[i], about);
    return list;
  }

  static std::optional<Value> show(List const& list, AboutOption const&) {
    using Shown = std::conditional_t<std::is_integral_v<Item>, std::int64_t, double>;
    return std::vector<Shown>(list.begin(), list.end());
  }

  static void check(char const* call, List const& list, AboutOption const& about) {
    for (Item const item : list) OptionType<Item>::check(call, item, about);
  }
};

template <class T>
struct OptionType<std::optional<T>> {
  static std::string placeholder(AboutOption const& about) {
    return OptionType<T>::placeholder(about);
  }

  static std::optional<T> read(Value const& value, AboutOption const& about) {
    return OptionType<T>::read(value, about);
  }

  static std::optional<Value> show(std::optional<T> const& held, AboutOption const& about) {
    return held ? OptionType<T>::show(*held, about) : std::nullopt;
  }

  static void check(char const* call, std::optional<T> const& held, AboutOption const& about) {
    if (held) OptionType<T>::check(call, *held, about);
  }
};

}  // namespace kernos::detail
