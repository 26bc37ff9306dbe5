#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernos::detail {

inline std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

/// Without the blanks and quotation marks round it.
inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view padding = " \t\r\n\"'";
  auto const first = text.find_first_not_of(padding);
  return first == std::string_view::npos
             ? std::string_view()
             : text.substr(first, text.find_last_not_of(padding) - first + 1);
}

/// The trimmed parts between any of the separators, empty ones too.
inline std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (std::size_t begin = 0, end = 0; end != std::string_view::npos; begin = end + 1) {
    end = text.find_first_of(separators, begin);
    parts.emplace_back(trimmed(text.substr(begin, end - begin)));
  }
  return parts;
}

/// What lies between the first `key` and the next `end`; empty if there is no such key.
inline std::string_view after(std::string_view text, std::string_view key, char end) {
  auto const found = text.find(key);
  if (found == std::string_view::npos) return {};
  text.remove_prefix(found + key.size());
  return trimmed(text.substr(0, text.find(end)));
}

inline std::string replaced(std::string_view text, std::string_view old, std::string_view with) {
  std::string result;
  for (auto at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    result.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

/// As much of a file's text as suits a message of one line.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t shown = 60;
  std::string part(text.substr(0, shown));
  for (char& c : part) c = static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  return text.size() > shown ? part + "..." : part;
}

/// The first few excerpts, joined by commas.
inline std::string listed(std::vector<std::string> const& texts, std::size_t shown = 60) {
  std::string list;
  for (std::size_t i = 0; i < texts.size() && i < shown; ++i)
    list += (i > 0 ? ", " : "") + excerpt(texts[i]);
  return texts.size() > shown ? list + " and " + std::to_string(texts.size() - shown) + " more"
                              : list;
}

/// A library message without the name of the call that it begins with.
inline std::string without_call(std::string const& message) {
  auto const end = message.find(": ");
  return message.starts_with("kernos::") && end != std::string::npos ? message.substr(end + 2)
                                                                     : message;
}

/// The number that the whole text spells, whatever the locale.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  T value{};
  auto const [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

}  // namespace kernos::detail
