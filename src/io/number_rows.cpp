#include "io/number_rows.hpp"

#include <regex>

#include "io/text.hpp"

namespace kernos::io {
namespace {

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

std::optional<double> number_in(std::string field) {
  std::ranges::replace(field, ',', '.');
  return parse_number<double>(field);
}

bool may_mark_thousands(std::string const& field) {
  static std::regex const pattern("[-+]?[1-9][0-9]{0,2},[0-9]{3}");
  return field.size() <= 8 && field.find(',') != std::string::npos &&
         std::regex_match(field, pattern);
}

/// Titles and headers may begin with a number, and a row may have one slip.
bool is_title(std::vector<std::string> const& fields, int least_columns) {
  auto const numbers =
      std::ranges::count_if(fields, [](auto const& field) { return number_in(field).has_value(); });
  return numbers < least_columns || std::ssize(fields) - numbers > (numbers >= 3 ? 1 : 0);
}

}  // namespace

NumberRows read_number_rows(Path const& file, int least_columns) {
  auto content = read_file(file);
  require_in(file, content.find('\0') == std::string::npos,
             "is UTF-16 or binary; expected numbers saved as UTF-8 or ASCII text");
  if (content.starts_with("\xEF\xBB\xBF")) content.erase(0, 3);

  NumberRows table;
  std::int64_t number = 0;
  for (auto const& line : split(content, content.find('\n') != std::string::npos ? "\n" : "\r")) {
    ++number;
    auto const fields = fields_of(line.substr(0, line.find('#')));
    if (fields.empty() || (table.rows == 0 && is_title(fields, least_columns))) continue;
    for (auto const& field : fields) {
      auto const value = number_in(field);
      require_in(file, value.has_value(), "line ", number, " has '", excerpt(field),
                 "'; expected a number");
      require_in(file, !may_mark_thousands(field), "line ", number, " has '", field,
                 "', whose comma may mark thousands or decimals; expected a decimal point or none");
      table.values.push_back(value.value_or(0));
    }
    if (table.rows++ == 0) table.columns = std::ssize(fields), table.first_line = number;
    require_in(file, std::ssize(fields) == table.columns, "line ", number, " has ", fields.size(),
               " numbers; expected ", table.columns, ", as in line ", table.first_line);
  }
  require_in(file, table.rows > 0, "has no row of numbers");
  return table;
}

std::vector<double> read_number_list(Path const& file) {
  auto table = read_number_rows(file, 1);
  require_in(file, table.rows == 1 || table.columns == 1, "has ", table.rows, " rows of ",
             table.columns, " numbers; expected one row or one column, with decimal points");
  return std::move(table.values);
}

}  // namespace kernos::io
