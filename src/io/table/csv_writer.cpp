#include "io/table/csv_writer.hpp"

#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "core/arrays/scalars.hpp"
#include "io/base/parallel.hpp"
#include "io/table/table_cursor.hpp"

namespace kernos::io {
namespace {

void add_text(std::string& out, std::string const& text) {
  if (text.empty()) return;
  bool const formula = Cell::begins_formula(text.front()) && !parse_number<double>(text);
  // Spreadsheets also part cells at semicolons and tabs.
  bool const quote = formula || text.find_first_of(",;|\t\r\n\"#") != std::string::npos ||
                     text.front() == ' ' || text.back() == ' ';
  if (quote) out += formula ? "\"'" : "\"";
  for (char const c : text) out.append(c == '"' ? 2 : 1, c);
  if (quote) out += '"';
}

void add_cell(std::string& out, CsvColumn const& column, std::int64_t row) {
  detail::visit_scalar(column.values.type, [&]<class T>(T) {
    T const value = static_cast<T const*>(column.values.data)[row * column.values.stride[0]];
    auto const real = static_cast<double>(value);
    if (!column.labels.empty()) {
      if (real >= 0 && real < static_cast<double>(column.labels.size()))
        add_text(out, column.labels[static_cast<std::size_t>(real)]);
    } else if (!std::isnan(real)) {
      std::array<char, 32> digits;
      // The shortest form of 500000 is 5e+05, which is no way to write a coordinate.
      auto const written = std::abs(real) < 1e15 && std::trunc(real) == real
                               ? std::to_chars(digits.begin(), digits.end(), std::llround(real))
                               : std::to_chars(digits.begin(), digits.end(), value);
      out.append(digits.begin(), written.ptr);
    }
  });
}

}  // namespace

CsvWriter::CsvWriter(PendingFile const& file, std::vector<std::string> const& names, int threads)
    : name_(file.target()),
      out_(file.path(), std::ios::binary),
      width_(names.size()),
      threads_(std::max(threads, 1)) {
  std::string header;
  for (std::size_t i = 0; i < names.size(); ++i) add_text(header.append(i > 0, ','), names[i]);
  out_ << header << '\n';
}

void CsvWriter::append(std::vector<CsvColumn> const& columns) {
  std::int64_t const rows = columns.empty() ? 0 : columns.front().values.size();
  auto const fits = [&](CsvColumn const& column) {
    return column.values.rank == 1 && column.values.size() == rows;
  };
  require_in(name_, columns.size() == width_ && std::ranges::all_of(columns, fits), "expected ",
             width_, " columns of one length");

  auto const part_rows = static_cast<std::int64_t>(1 + 30000 / (width_ + 1));
  std::vector<std::string> parts(4L * threads_);
  for (std::int64_t first = 0; first < rows; first += part_rows * std::ssize(parts)) {
    in_parallel(std::ssize(parts), threads_, [&](std::int64_t i) {
      std::string text = std::move(parts[i]);  // neighbours in `parts` share cache lines
      text.clear();
      std::int64_t const begin = first + i * part_rows;
      for (auto row = begin; row < std::min(begin + part_rows, rows); ++row) {
        auto const start = text.size();
        for (auto const& column : columns) add_cell(text, column, row), text += ',';
        text.pop_back();
        // Readers skip a blank row.
        text += text.size() + 1 == start + width_ ? "NA\n" : "\n";
      }
      parts[i] = std::move(text);
    });
    for (auto const& text : parts) out_ << text;
    require_in(name_, out_.good(), "cannot be written: ", std::strerror(errno));
  }
}

void CsvWriter::finish() {
  out_.close();
  require_in(name_, out_.good(), "cannot be written: ", std::strerror(errno));
}

}  // namespace kernos::io
