#pragma once

#include <map>
#include <memory>

#include "io/table/columns.hpp"
#include "io/table/table_hints.hpp"

namespace kernos::io {

/// Some rows of some columns, of numbers or of text.
struct Cells {
  std::vector<Array> groups;  // [row, column], with NaN where a value is missing
  /// For each column of text, by its place in the file: what its values 0, 1, ... stand for.
  std::map<std::size_t, std::vector<std::string>> labels;
};

/// A table as text: CSV, as programs and spreadsheets save it, or XYZ. docs/formats.md has the
/// rules. No result or message depends on the number of threads.
class Table {
 public:
  /// Finds the separator, the header and the rows, but parses no column yet. A header of numbers
  /// looks like data, and is recognised only if it has all the `known_names`.
  Table(Path const& file, int threads, std::vector<std::string> const& known_names = {},
        TableHints const& hints = {});

  std::int64_t rows() const;
  bool has_header() const;
  /// Whether the header leaves the first column nameless, as pandas and R do above row labels.
  bool has_row_names() const;
  /// Without a header they are x, y, z, 3, 4 and so on. A nameless column is named by its number.
  std::vector<std::string> const& names() const;
  /// Whether the column has mostly numbers in the first rows.
  bool is_numeric(std::size_t column) const;
  /// Whether those numbers have a currency's sign.
  bool is_money(std::size_t column) const;
  /// Whether its points, which are read as decimal ones, may separate thousands instead: it has
  /// semicolons, as where commas are decimal, and only such numbers as 1.234.
  bool has_doubtful_points() const;

  /// For each group of columns, float64 [row, column], with NaN where a value is missing. One pass
  /// reads them all. A cell that is no number is a FileError that names its line and column.
  std::vector<Array> numbers(std::vector<Columns> const& groups) const;

  /// A cell's text, with a decimal point if it is a number with a decimal comma.
  std::string with_point(std::string const& text) const;

  /// As numbers(), but the columns marked in `as_text` are coded. It reads from a row at which an
  /// earlier call ended, or 0, and ends at a convenient one after `wanted` rows or more.
  Cells cells(std::vector<Columns> const& groups, std::vector<bool> const& as_text,
              std::int64_t first_row, std::int64_t wanted) const;

  /// How many rows such a call gives.
  std::int64_t rows_from(std::int64_t first_row, std::int64_t wanted) const;

  /// The line of the file on which a row begins, from 1.
  std::int64_t line_of(std::int64_t row) const;

 private:
  struct Content;
  std::shared_ptr<Content const> content_;
};

}  // namespace kernos::io
