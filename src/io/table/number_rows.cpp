#include "io/table/number_rows.hpp"

#include <limits>

#include "io/base/signatures.hpp"
#include "io/table/table_numbers.hpp"

namespace kernos::io {
namespace {

std::string without_comment(std::string_view line) {
  auto at = line.find('#');
  while (at != std::string::npos && starts_with_failed_cell(line.substr(at)))
    at = line.find('#', at + 1);
  return std::string(line.substr(0, at));
}

/// Commas part the fields only where neither semicolons nor blanks do.
std::vector<std::string> fields_of(std::string const& line) {
  auto fields = split(line, ",");
  bool const has_blanks = std::ranges::any_of(
      fields, [](auto const& field) { return field.find_first_of(" \t") != std::string::npos; });
  if (line.find_first_of(";|") != std::string::npos) {
    fields = split(line, ";|");
  } else if (has_blanks) {
    fields = split(line, " \t");
    std::erase(fields, "");
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  fields.erase(fields.begin(),
               std::ranges::find_if(fields, [](auto const& field) { return !field.empty(); }));
  return fields;
}

std::optional<Spelling> number_in(std::string const& field) {
  if (!field.empty() && is_missing(field))
    return Spelling{std::numeric_limits<double>::quiet_NaN()};
  return read_spelling(field);
}

/// A number such as 1,234, which waits for the others to show what its mark means.
struct Doubt {
  Spelling number;
  std::size_t place;
  std::int64_t line;
};

/// Titles and headers may begin with a number, and a row may have one slip.
bool is_title(std::vector<std::string> const& fields, int least_columns) {
  if (std::ranges::any_of(fields, is_failed_cell)) return false;
  auto const numbers =
      std::ranges::count_if(fields, [](auto const& field) { return number_in(field).has_value(); });
  return numbers < least_columns || std::ssize(fields) - numbers > (numbers >= 3 ? 1 : 0);
}

[[noreturn]] void refuse_cell(Path const& file, std::int64_t line, std::string const& cell) {
  throw FileError(
      concat(file.string(), ": line ", line, " has '", excerpt(cell), "'; expected a number"));
}

/// A line that was taken for a title is a row if it has the table's cells, and only one is text.
void refuse_spoilt_row(Path const& file, std::int64_t line, std::string const& text,
                       std::int64_t columns) {
  auto cells = split(text, text.find_first_of(";|\t") != std::string::npos ? ";|\t" : ",");
  if (columns < 3 || std::ssize(cells) != columns) return;
  std::erase_if(cells, [](auto const& cell) { return number_in(cell).has_value(); });
  if (cells.size() == 1 && !cells.front().empty()) refuse_cell(file, line, cells.front());
}

/// R and pandas number the rows, under a header that names only the other columns.
void drop_row_numbers(NumberRows& table, std::int64_t names) {
  double const first = table.values.front();
  if (names == 0 || table.columns != names + 1 || (first != 0 && first != 1)) return;
  for (std::int64_t row = 0; row < table.rows; ++row) {
    if (table.values[row * table.columns] != first + static_cast<double>(row)) return;
  }
  std::int64_t place = 0;
  std::erase_if(table.values, [&](double) { return place++ % table.columns == 0; });
  table.columns = names;
}

/// pandas numbers the columns that have no names. No gradient is 0, 1, 2.
bool numbers_columns(std::vector<std::string> const& fields, std::size_t fields_below) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i] != std::to_string(i)) return false;
  }
  return fields_below == fields.size() + 1 || (fields_below == fields.size() && fields_below >= 3);
}

std::vector<std::string> names_above(NumberRows const& table,
                                     std::vector<std::string> const& lines) {
  for (std::int64_t line = table.first_line - 1; line-- > 0;) {
    auto fields = fields_of(replaced(replaced(lines[line], "#", ""), "%", ""));
    if (std::ssize(fields) == table.columns) return fields;
  }
  return {};
}

}  // namespace

NumberRows read_number_rows(Path const& file, int least_columns) {
  auto content = read_file(file);
  if (is_regular_file(file)) refuse_known_format(file);
  require_in(file, content.find('\0') == std::string::npos,
             "is UTF-16 or binary; expected numbers saved as UTF-8 or ASCII text");
  if (content.starts_with("\xEF\xBB\xBF")) content.erase(0, 3);

  auto const lines = split(content, content.find('\n') != std::string::npos ? "\n" : "\r");
  auto const fields_in = [&](std::int64_t number) {
    if (number > std::ssize(lines)) return std::vector<std::string>();
    return fields_of(without_comment(lines[number - 1]));
  };
  NumberRows table;
  NumberStyle style;
  std::vector<Doubt> doubts;
  std::int64_t names = 0;
  for (std::int64_t number = 1; number <= std::ssize(lines); ++number) {
    auto const fields = fields_in(number);
    if (fields.empty()) continue;
    if (table.rows == 0 && (is_title(fields, least_columns) ||
                            numbers_columns(fields, fields_in(number + 1).size()))) {
      names = std::ssize(fields);
      continue;
    }
    for (auto const& field : fields) {
      auto const value = number_in(field);
      if (!value) refuse_cell(file, number, field);
      style.learn(*value);
      if (value->doubtful) doubts.push_back({*value, table.values.size(), number});
      table.values.push_back(value->value);
    }
    if (table.rows++ == 0) table.columns = std::ssize(fields), table.first_line = number;
    require_in(file, std::ssize(fields) == table.columns, "line ", number, " has ", fields.size(),
               " numbers; expected ", table.columns, ", as in line ", table.first_line);
  }
  require_in(file, table.rows > 0, "has no row of numbers without other text");
  for (std::int64_t number = 1; number < table.first_line; ++number)
    refuse_spoilt_row(file, number, without_comment(lines[number - 1]), table.columns);
  for (auto const& [number, place, line] : doubts) {
    auto const value = style.value_of(number);
    require_in(file, value.has_value(), "line ", line, " has a number whose '", number.decimal,
               "' may mark thousands or decimals; save the numbers with a decimal point and no "
               "other mark");
    table.values[place] = value.value_or(0);
  }
  drop_row_numbers(table, names);
  table.names = names_above(table, lines);
  return table;
}

std::vector<double> read_number_list(Path const& file) {
  auto table = read_number_rows(file, 1);
  require_in(file, table.rows == 1 || table.columns == 1, "has ", table.rows, " rows of ",
             table.columns, " numbers; expected one row or one column, with decimal points");
  return std::move(table.values);
}

}  // namespace kernos::io
