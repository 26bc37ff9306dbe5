#include "io/scheme.hpp"

#include <cmath>
#include <cstring>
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

}  // namespace

Array read_scheme(Path const& file) {
  auto content = read_file(file);
  require_in(file, content.find('\0') == std::string::npos,
             "is UTF-16 or binary; expected a scheme saved as UTF-8 or ASCII text");
  if (content.starts_with("\xEF\xBB\xBF")) content.erase(0, 3);
  std::regex const maybe_thousands("[-+]?[1-9][0-9]{0,2},[0-9]{3}");

  std::vector<double> rows;
  std::size_t columns = 0, number = 0;
  for (auto const& line : split(content, content.find('\n') != std::string::npos ? "\n" : "\r")) {
    ++number;
    auto const fields = fields_of(line.substr(0, line.find('#')));
    // Titles and headers may come before the first row, even if they begin with a number.
    auto const numbers = std::ranges::count_if(
        fields, [](auto const& field) { return number_in(field).has_value(); });
    if (fields.empty() || (columns == 0 && (numbers < 3 || std::ssize(fields) - numbers > 1)))
      continue;

    std::vector<double> row;
    for (auto const& field : fields) {
      auto const value = number_in(field);
      require_in(file, value.has_value(), "line ", number, " has '", field, "'; expected a number");
      require_in(file, field.size() > 8 || !std::regex_match(field, maybe_thousands), "line ",
                 number, " has '", field,
                 "', whose comma may mark thousands or decimals; expected a decimal point or none");
      row.push_back(value.value_or(0));
    }
    require_in(
        file, columns == 0 ? row.size() == 4 || row.size() == 7 : row.size() == columns, "line ",
        number, " has ", row.size(), " numbers; expected ",
        columns == 0 ? "4 (gx gy gz b) or 7 (gx gy gz G Delta delta TE)" : std::to_string(columns));
    columns = row.size();
    constexpr double gyromagnetic_ratio = 2.675987e8;
    if (columns == 7)
      row[3] = std::pow(gyromagnetic_ratio * row[3] * row[5], 2) * (row[4] - row[5] / 3) * 1e-6;
    rows.insert(rows.end(), row.begin(), row.begin() + 4);
  }
  require_in(file, columns != 0, "has no row of numbers; expected a line for each volume");
  return {rows, {std::ssize(rows) / 4, 4}};
}

std::vector<double> read_directions(Path const& file) {
  auto const content = read_file(file);
  require_in(file, !content.empty() && content.size() % 24 == 0, "has ", content.size(),
             " bytes; expected directions of 24 bytes each");
  std::vector<double> directions(content.size() / sizeof(double));
  std::memcpy(directions.data(), content.data(), content.size());
  return directions;
}

}  // namespace kernos::io
