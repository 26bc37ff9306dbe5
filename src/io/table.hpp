#pragma once

#include <memory>

#include "io/columns.hpp"

namespace kernos::io {

/// A column of text, with each distinct value held once.
struct TextColumn {
  std::vector<std::string> labels;  // in the order of their first rows
  std::vector<std::int32_t> codes;  // for each row, a place in `labels`; -1 if it is missing
};

/// A table as text: CSV, as programs and spreadsheets save it, or XYZ. docs/formats.md has the
/// rules. No result or message depends on the number of threads.
class Table {
 public:
  /// Finds the separator, the header and the rows, but parses no column yet.
  Table(Path const& file, int threads);

  std::int64_t rows() const;
  bool has_header() const;
  /// Without a header they are x, y, z, 3, 4 and so on. A nameless column is named by its number.
  std::vector<std::string> const& names() const;
  /// Whether the column has mostly numbers in the first rows.
  bool is_numeric(std::size_t column) const;

  /// For each group of columns, float64 [row, column], with NaN where a value is missing. One pass
  /// reads them all. A cell that is no number is a FileError that names its line and column.
  std::vector<Array> numbers(std::vector<Columns> const& groups) const;

  TextColumn text(std::size_t column) const;

 private:
  struct Content;
  std::shared_ptr<Content const> content_;
};

}  // namespace kernos::io
