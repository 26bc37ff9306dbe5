#include "io/forest/doubts.hpp"

#include <algorithm>
#include <cmath>
#include <regex>
#include <unordered_map>
#include <unordered_set>

#include "io/table/table_numbers.hpp"

namespace kernos::io {
namespace {

constexpr std::int64_t least_identifiers = 10;

template <class... Parts>
[[noreturn]] void refuse(ReadColumn const& in, Parts const&... what) {
  throw FileError(concat(in.source.name.string(), ": column '",
                         excerpt(in.source.columns[in.column]), "' ", what...));
}

std::vector<std::int64_t> rows_of_labels(ReadColumn const& text) {
  std::vector<std::int64_t> rows(text.labels->size());
  for (std::int64_t row = 0; row < text.rows(); ++row) {
    if (double const code = text[row]; code >= 0 && code < static_cast<double>(rows.size()))
      ++rows[static_cast<std::size_t>(code)];
  }
  return rows;
}

/// Such as "USD ", "R$", or another of Unicode's block of signs.
bool is_currency(std::string_view prefix) {
  auto const word = lower_case(std::string(trimmed(prefix)));
  for (char const* const known :
       {"usd", "eur", "gbp", "chf", "jpy", "cny", "inr", "cad", "aud", "sek", "kr", "rs", "rs."}) {
    if (word == known) return true;
  }
  return word.ends_with('$') || word.starts_with("\xE2\x82");
}

/// What surrounds the one number in a text, as " kg" does. Nothing if it is a name, such as "A12":
/// a plain whole number after anything but a currency.
std::optional<std::string> unit_of(std::string_view text) {
  auto const first = text.find_first_of("0123456789");
  if (first == text.npos) return {};
  auto const end = text.find_last_of("0123456789") + 1;
  auto before = text.substr(0, first);
  if (before.ends_with('-')) before.remove_suffix(1);
  auto const number = read_spelling(text.substr(first, end - first));
  if (!number) return {};
  bool const plain = number->decimal == 0 && number->grouping == 0;
  if (plain && !before.empty() && !is_currency(before)) return {};
  return concat(before, "|", text.substr(end));
}

/// Whether it begins as 2024-03-31, 31.3.2024 or 3/31/24 do.
bool is_date(std::string const& text) {
  constexpr std::size_t longest = 11;
  static std::regex const date(
      R"(^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)($|[ T]))");
  return std::regex_search(text.substr(0, longest), date);
}

bool is_named_as_identifier(std::string const& name) {
  auto const words = split(lower_case(name), " _.-:");
  for (char const* const word : {"id", "fid", "index", "idx", "row", "unnamed", "key", "no", "nr",
                                 "number", "rownames", "serial"}) {
    if (words.front() == word || words.back() == word) return true;
  }
  return words.back().ends_with("id");
}

bool ends_with_a_label_of_totals(ReadColumn const& text) {
  double const code = text[text.rows() - 1];
  if (!(code >= 0 && code < static_cast<double>(text.labels->size()))) return false;
  auto const place = static_cast<std::size_t>(code);
  auto const word = split(lower_case((*text.labels)[place]), ":").front();
  for (char const* const known : {"total", "totals", "grand total", "sum", "average", "mean"}) {
    if (word == known) return rows_of_labels(text)[place] == 1;
  }
  return false;
}

/// Nothing if the column cannot tell. The sum may have been rounded.
std::optional<bool> ends_with_its_sum(ReadColumn const& numbers) {
  double const last = numbers[numbers.rows() - 1];
  if (std::isnan(last)) return {};
  double sum = 0, largest = 0;
  int terms = 0;
  for (std::int64_t row = 0; row + 1 < numbers.rows(); ++row) {
    if (std::isnan(numbers[row])) continue;
    sum += numbers[row];
    largest = std::max(largest, std::abs(numbers[row]));
    terms = std::min(terms + (numbers[row] != 0), 4);
  }
  if (terms < 4) return {};
  if (std::abs(last - sum) > 1e-3 * std::abs(sum)) return false;
  return std::abs(last) > 2 * largest ? std::optional(true) : std::nullopt;
}

}  // namespace

bool is_mostly_numbers(ReadColumn const& text) {
  auto const rows = rows_of_labels(text);
  std::int64_t by_rows = 0, by_labels = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    int const vote = read_spelling((*text.labels)[i]) ? 1 : -1;
    by_rows += vote * rows[i];
    by_labels += vote;
  }
  return by_rows >= 0 || by_labels > 1;
}

void refuse_doubtful_text(ReadColumn const& text, bool is_target) {
  auto const& labels = *text.labels;
  char const* const flag = "name it in --categorical";
  // As categories they would lose their order, and every new date would be unknown.
  if (std::ssize(labels) > least_identifiers && std::ranges::all_of(labels, is_date)) {
    refuse(text, "has dates, such as '", excerpt(labels.front()),
           "'; save them as numbers of days, ", is_target ? "or " : "name it in --drop, or ", flag);
  }
  std::unordered_map<std::string, std::int64_t> units;
  std::unordered_map<std::string, std::string const*> folded;
  for (auto const& label : labels) {
    if (auto const unit = unit_of(label);
        unit && ++units[*unit] > std::max(least_identifiers, std::ssize(labels) / 2))
      refuse(text, "has numbers with a unit, such as '", excerpt(label),
             "'; save them as plain numbers, or ", flag);
    if (auto const [other, added] = folded.emplace(lower_case(label), &label); !added) {
      refuse(text, "has both '", excerpt(*other->second), "' and '", excerpt(label),
             "'; spell them alike, or if they do differ, ", flag);
    }
  }
  std::int64_t known = 0;
  for (auto const rows : rows_of_labels(text)) known += rows;
  if (std::ssize(labels) >= least_identifiers && 10 * std::ssize(labels) > 9 * known) {
    refuse(text, "has ", labels.size(), " different texts in ", known, " rows, as identifiers do; ",
           is_target ? "if they are classes, " : "name it in --drop, or to learn from it, ", flag);
  }
}

void refuse_identifier(ReadColumn const& numbers) {
  if (numbers.rows() < least_identifiers ||
      !is_named_as_identifier(numbers.source.columns[numbers.column]))
    return;
  std::unordered_set<double> seen;
  for (std::int64_t row = 0; row < numbers.rows(); ++row) {
    if (std::trunc(numbers[row]) != numbers[row] || !seen.insert(numbers[row]).second) return;
  }
  refuse(numbers,
         "has another whole number in each row, as identifiers do; name it in --drop, or "
         "to learn from it, in --features");
}

void refuse_totals(std::vector<ReadColumn> const& columns) {
  std::int64_t const last = columns.front().rows() - 1;
  // A spreadsheet's row of totals may hold means too, but a sample is hardly a sum in two columns.
  int sums = 0, others = 0;
  bool named = false;
  for (std::size_t i = 0; i < columns.size() && last >= 2; ++i) {
    if (columns[i].labels != nullptr) {
      named |= ends_with_a_label_of_totals(columns[i]);
    } else if (sums > 0 || others < 8) {
      auto const is_sum = ends_with_its_sum(columns[i]);
      sums += is_sum == true;
      others += is_sum == false;
    }
  }
  auto const& source = columns.front().source;
  require_in(source.name, !named && sums < (others == 0 ? 1 : 2), source.place_of(last),
             " holds the totals of the rows above; remove it, or if it is a sample, move it up");
}

}  // namespace kernos::io
