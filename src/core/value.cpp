#include "core/value.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace kernos::detail {
namespace {

std::string text_of(bool flag) { return flag ? "true" : "false"; }
std::string text_of(std::int64_t number) { return std::to_string(number); }
std::string text_of(std::uint64_t number) { return std::to_string(number); }
std::string text_of(std::string const& text) { return text; }

std::string text_of(double number) {
  bool const fixed = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16);
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), number,
                        fixed ? std::chars_format::fixed : std::chars_format::scientific)
              .ptr};
}

template <class T>
std::string text_of(std::vector<T> const& list) {
  std::string text;
  for (T const item : list) text.append(text.empty() ? "" : ",").append(text_of(item));
  return text;
}

}  // namespace

std::string to_string(Value const& value) {
  return std::visit([](auto const& held) { return text_of(held); }, value);
}

}  // namespace kernos::detail
