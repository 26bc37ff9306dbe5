#include "io/table/table_numbers.hpp"

#include <array>
#include <cmath>

#include "io/base/files.hpp"

namespace kernos::io {
namespace {

constexpr std::array<std::string_view, 7> failed_cells{"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                                       "#NUM!", "#NAME?",  "#NULL!"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// The length of the mark, with three digits after it, that the text begins with; or 0.
std::size_t group_mark(std::string_view text) {
  // Two of these are the no-break spaces.
  for (std::string_view const mark : {",", ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF"}) {
    if (!text.starts_with(mark)) continue;
    auto const rest = text.substr(mark.size());
    return std::ranges::find_if_not(rest, is_digit) - rest.begin() == 3 ? mark.size() : 0;
  }
  return 0;
}

/// Takes the sign of the dollar, euro, pound, yen or rupee from either end of the text.
/// The last three are the euro, pound and yen as Excel saves them on Windows.
std::string_view take_currency(std::string_view& text) {
  for (std::string_view const sign :
       {"$", "\xE2\x82\xAC", "\xC2\xA3", "\xC2\xA5", "\xE2\x82\xB9", "\x80", "\xA3", "\xA5"}) {
    if (!text.starts_with(sign) && !text.ends_with(sign)) continue;
    text.starts_with(sign) ? text.remove_prefix(sign.size()) : text.remove_suffix(sign.size());
    if (text.ends_with("\xA0")) text.remove_suffix(text.ends_with("\xC2\xA0") ? 2 : 1);
    text = trimmed(text);
    return sign;
  }
  return {};
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 6> words{"", "na", "n/a", "#n/a", "nan", "null"};
  return cell.size() <= 4 && std::ranges::count(words, lower_case(std::string(cell))) > 0;
}

bool is_failed_cell(std::string_view cell) { return std::ranges::count(failed_cells, cell) > 0; }

bool starts_with_failed_cell(std::string_view text) {
  return std::ranges::any_of(failed_cells, [&](auto cell) { return text.starts_with(cell); });
}

std::optional<Spelling> read_spelling(std::string_view cell) {
  cell = trimmed(cell);
  std::array<char, 400> plain;
  if (cell.size() > plain.size()) return {};
  char* out = plain.data();
  auto const copy = [&](std::size_t count) {
    out = std::copy_n(cell.begin(), count, out);
    cell.remove_prefix(count);
  };
  constexpr std::string_view minus = "\xE2\x88\x92";
  if (cell.starts_with(minus)) *out++ = '-', cell.remove_prefix(minus.size());
  if (cell.starts_with('-') || cell.starts_with('+')) copy(1);

  Spelling number;
  bool const sign_first = !cell.empty() && !is_digit(cell.front());
  number.currency = take_currency(cell);
  if (out == plain.data() && cell.starts_with('-')) copy(1);
  auto const digits = std::ranges::find_if_not(cell, is_digit) - cell.begin();
  bool const may_be_grouped = digits >= 1 && digits <= 3 && cell.front() != '0';
  copy(digits);
  if (auto const mark = cell.substr(0, may_be_grouped ? group_mark(cell) : 0); !mark.empty()) {
    // Those who write $3,000 or £3,000 have a decimal point.
    bool const english =
        sign_first && (number.currency == "$" || number.currency.ends_with('\xA3'));
    number.doubtful = cell.size() == 4 && ((mark == "," && !english) || mark == ".");
    bool const has_exponent = mark.size() + 3 < cell.size() && (cell[mark.size() + 3] | ' ') == 'e';
    while (!number.doubtful && !has_exponent && cell.starts_with(mark) && group_mark(cell) > 0) {
      number.grouping = mark.front();
      cell.remove_prefix(mark.size());
      copy(3);
    }
  }
  if (cell.starts_with(',') || cell.starts_with('.')) {
    number.decimal = cell.front();
    if (number.decimal == number.grouping) return {};
    *out++ = '.', cell.remove_prefix(1);
  } else if (number.grouping != 0 && !cell.empty()) {
    return {};
  }
  copy(cell.size());
  auto const value = parse_number<double>({plain.data(), out});
  if (!value) return {};
  number.value = *value;
  return number;
}

void NumberStyle::learn(Spelling const& number) {
  point_.doubtful |= number.doubtful && number.decimal == '.';
  if (number.doubtful) return;
  comma_.decimal |= number.decimal == ',', comma_.grouping |= number.grouping == ',';
  point_.decimal |= number.decimal == '.', point_.grouping |= number.grouping == '.';
}

std::optional<double> NumberStyle::value_of(Spelling const& number) const {
  bool const comma = number.decimal == ',';
  if (!number.doubtful || (comma ? comma_.decimal : point_is_decimal())) return number.value;
  if ((comma ? comma_ : point_).grouping) return std::round(1000 * number.value);
  return {};
}

}  // namespace kernos::io
