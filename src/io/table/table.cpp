#include "io/table/table.hpp"

#include <limits>
#include <unordered_map>

#include "io/base/mapped_file.hpp"
#include "io/base/parallel.hpp"
#include "io/table/table_layout.hpp"

namespace kernos::io {
namespace {

/// The rows that begin in a stretch of the text.
struct Part {
  char const *begin = nullptr, *end = nullptr;
  std::int64_t first_row = 0, rows = 0;
};

/// Numbers distinct texts in the order in which they come.
struct Labels {
  std::int32_t code_of(std::string const& text) {
    auto const [entry, added] = codes.try_emplace(text, codes.size());
    if (added) list.push_back(text);
    return entry->second;
  }

  std::unordered_map<std::string, std::int32_t> codes;
  std::vector<std::string> list;
};

using ColumnLabels = std::unordered_map<std::size_t, Labels>;

/// Where a column's values go.
struct Place {
  double* first;
  std::size_t stride;
};
using Places = std::vector<std::vector<Place>>;  // for each column

/// Changes the codes of some rows from those of their own lists to those of the common ones.
void renumber(ColumnLabels const& own, std::int64_t first_row, std::int64_t rows,
              Places const& places, ColumnLabels& common) {
  for (auto const& [column, labels] : own) {
    std::vector<double> codes;
    codes.reserve(labels.list.size());
    for (auto const& label : labels.list) codes.push_back(common[column].code_of(label));
    for (auto const [first, stride] : places[column]) {
      for (auto row = first_row; row < first_row + rows; ++row) {
        if (double& code = first[row * stride]; code >= 0)
          code = codes[static_cast<std::size_t>(code)];
      }
    }
  }
}

}  // namespace

struct Table::Content {
  Content(Path const& path, int thread_count, std::vector<std::string> const& known_names,
          TableHints given)
      : name(path),
        hints(std::move(given)),
        file(path),
        layout(find_layout(path, file.bytes(), known_names, hints)),
        threads(thread_count) {
    constexpr std::size_t part_bytes = 1 << 20;
    auto const& body = layout.body;
    for (std::size_t begin = 0, end = 0; begin < body.size(); begin = end) {
      end = std::min(body.find(layout.dialect.newline, begin + part_bytes), body.size() - 1) + 1;
      parts.push_back({body.data() + begin, body.data() + end});
      file.release(body.substr(begin, end - begin));
    }
    in_parallel(std::ssize(parts), threads, [&](std::int64_t i) { count_rows(parts[i]); });
    // A part that began inside a quoted cell was misread, and is counted again from the right
    // place.
    for (std::size_t i = 1; i < parts.size(); ++i) {
      if (parts[i].begin != parts[i - 1].end) {
        auto const limit = i + 1 < parts.size() ? parts[i + 1].begin : body.data() + body.size();
        count_rows(parts[i] = {parts[i - 1].end, limit});
      }
      parts[i].first_row = parts[i - 1].first_row + parts[i - 1].rows;
    }
  }

  Cursor cursor_at(char const* position) const {
    return {{position, layout.body.data() + layout.body.size()}, layout.dialect};
  }

  /// Moves the part's end to that of its last row.
  void count_rows(Part& part) const {
    auto cursor = cursor_at(part.begin);
    for (; cursor.next_row(part.end); ++part.rows) cursor.pass_row();
    part.end = cursor.position();
    file.release({part.begin, part.end});
  }

  std::int64_t line_at(char const* position) const {
    return 1 + std::count(file.bytes().data(), position, layout.dialect.newline);
  }

  template <class... Parts>
  [[noreturn]] void fail(char const* position, Parts const&... what) const {
    throw FileError(concat(name.string(), ": line ", line_at(position), what...));
  }

  [[noreturn]] void fail_by_width(char const* row) const {
    auto cursor = cursor_at(row);
    std::size_t cells = 0;
    for (cursor.next_row(row + 1); cursor.in_row(); ++cells) cursor.cell();
    bool const by_commas = cells > layout.dialect.width && layout.dialect.separator == ',';
    fail(row, " has ", cells, cells == 1 ? " cell" : " cells", "; expected ", layout.dialect.width,
         layout.has_header ? ", as in the header" : ", as in the first rows",
         by_commas ? " (a comma within a cell, such as a decimal one, needs quotes)" : "");
  }

  /// Calls take(cursor, row, column), which must pass one cell, for each cell of the part.
  template <class Take>
  void each_cell(Part const& part, Take const& take) const {
    auto cursor = cursor_at(part.begin);
    for (auto row = part.first_row; row < part.first_row + part.rows; ++row) {
      cursor.next_row(part.end);
      char const* const start = cursor.position();
      for (std::size_t column = 0; column < layout.dialect.width; ++column) {
        if (!cursor.in_row()) fail_by_width(start);
        take(cursor, row, column);
      }
      while (cursor.in_row()) {
        if (!cursor.cell().text.empty()) fail_by_width(start);
      }
    }
    file.release({part.begin, part.end});
  }

  bool is_listed_missing(std::string_view cell) const {
    return std::ranges::count(hints.missing, cell) > 0;
  }

  /// R writes a missing text as NA, and the text NA in quotes.
  bool is_missing_text(Cell const& cell) const {
    if (cell.text.empty() || is_listed_missing(cell.text)) return true;
    return is_missing(cell.text) && !(cell.quoted && cell.text == "NA") && !hints.verbatim &&
           std::ranges::count(hints.levels, cell.text) == 0;
  }

  double number_in(std::string_view cell, std::size_t column) const {
    if (is_listed_missing(trimmed(cell))) return std::numeric_limits<double>::quiet_NaN();
    auto const spelling = read_spelling(cell);
    if (auto const usual = layout.currencies[column];
        spelling && !spelling->currency.empty() && !usual.empty() && spelling->currency != usual)
      fail(cell.data(), ", column '", excerpt(layout.names[column]), "', has '", excerpt(cell),
           "'; expected amounts in one currency, ", usual);
    if (auto const value = spelling ? layout.style.value_of(*spelling) : std::nullopt)
      return *value;
    if (is_missing(trimmed(cell))) return std::numeric_limits<double>::quiet_NaN();
    fail(cell.data(), ", column '", excerpt(layout.names[column]), "', has '", excerpt(cell), "'",
         spelling ? ", whose mark may part thousands or decimals; save the numbers with a decimal "
                    "point and no other mark"
                  : "; expected a number, or a blank or NA if it is missing");
  }

  /// The places begin with `first_row`. Text becomes places in the lists that come back.
  ColumnLabels read_part(Part const& part, std::int64_t first_row, Places const& places,
                         std::vector<bool> const& as_text) const {
    ColumnLabels labels;
    bool const may_be_plain = layout.style.point_is_decimal() &&
                              std::ranges::none_of(hints.missing, [](auto const& word) {
                                return read_spelling(word).has_value();
                              });
    each_cell(part, [&](Cursor& cursor, std::int64_t row, std::size_t column) {
      if (places[column].empty()) return static_cast<void>(cursor.cell());
      double value = std::numeric_limits<double>::quiet_NaN();
      if (as_text[column]) {
        auto const cell = cursor.cell();
        if (!is_missing_text(cell)) value = labels[column].code_of(cell.unescaped());
      } else if (!may_be_plain || !cursor.plain_number(value)) {
        value = number_in(cursor.cell().text, column);
      }
      for (auto const [first, stride] : places[column]) first[(row - first_row) * stride] = value;
    });
    return labels;
  }

  Path name;
  TableHints hints;
  MappedFile file;
  TableLayout layout;
  int threads;
  std::vector<Part> parts;
};

Table::Table(Path const& file, int threads, std::vector<std::string> const& known_names,
             TableHints const& hints)
    : content_(std::make_shared<Content>(file, threads, known_names, hints)) {}

std::int64_t Table::rows() const {
  auto const& parts = content_->parts;
  return parts.empty() ? 0 : parts.back().first_row + parts.back().rows;
}

bool Table::has_header() const { return content_->layout.has_header; }
bool Table::has_row_names() const { return content_->layout.has_row_names; }
std::vector<std::string> const& Table::names() const { return content_->layout.names; }
bool Table::is_numeric(std::size_t column) const { return content_->layout.numeric.at(column); }
bool Table::is_money(std::size_t column) const {
  return !content_->layout.currencies.at(column).empty();
}

std::vector<Array> Table::numbers(std::vector<Columns> const& groups) const {
  return cells(groups, std::vector<bool>(names().size()), 0, rows()).groups;
}

std::int64_t Table::rows_from(std::int64_t first_row, std::int64_t wanted) const {
  auto const& parts = content_->parts;
  auto const end =
      std::ranges::lower_bound(parts, first_row + std::min(wanted, rows()), {}, &Part::first_row);
  return (end == parts.end() ? rows() : end->first_row) - first_row;
}

Cells Table::cells(std::vector<Columns> const& groups, std::vector<bool> const& as_text,
                   std::int64_t first_row, std::int64_t wanted) const {
  auto const& table = *content_;
  auto const from = [&](std::int64_t row) {
    return std::ranges::lower_bound(table.parts, row, {}, &Part::first_row);
  };
  std::span const parts(from(first_row), from(first_row + std::min(wanted, rows())));
  std::int64_t const count = rows_from(first_row, wanted);

  Cells result;
  Places places(names().size());
  for (auto const& group : groups) {
    auto const values =
        result.groups.emplace_back(ScalarType::f64, Shape{count, std::ssize(group)}).as<double>();
    for (std::size_t i = 0; i < group.size(); ++i)
      places.at(group[i]).push_back({values.data() + i, group.size()});
  }

  // Each part numbers its own texts, so a few parts at a time keep those lists small.
  bool const any_text = std::ranges::count(as_text, true) > 0;
  std::size_t const wave = any_text ? 4 * std::max(table.threads, 1) : parts.size();
  ColumnLabels all;
  for (std::size_t first = 0; first < parts.size(); first += wave) {
    auto const some = parts.subspan(first, std::min(wave, parts.size() - first));
    std::vector<ColumnLabels> local(some.size());
    in_parallel(std::ssize(some), table.threads, [&](std::int64_t i) {
      local[i] = table.read_part(some[i], first_row, places, as_text);
    });
    for (std::size_t i = 0; i < some.size(); ++i)
      renumber(local[i], some[i].first_row - first_row, some[i].rows, places, all);
  }
  for (std::size_t column = 0; column < places.size(); ++column) {
    if (as_text[column] && !places[column].empty())
      result.labels[column] = std::move(all[column].list);
  }
  return result;
}

std::int64_t Table::line_of(std::int64_t row) const {
  auto const& table = *content_;
  Part const& part = *std::prev(std::ranges::upper_bound(table.parts, row, {}, &Part::first_row));
  auto cursor = table.cursor_at(part.begin);
  for (auto at = part.first_row; cursor.next_row(part.end) && at < row; ++at) cursor.pass_row();
  return table.line_at(cursor.position());
}

bool Table::has_doubtful_points() const {
  return content_->layout.dialect.separator == ';' && content_->layout.style.point_is_assumed();
}

std::string Table::with_point(std::string const& text) const {
  auto pointed = replaced(text, ",", ".");
  return !content_->layout.style.point_is_decimal() && parse_number<double>(pointed) ? pointed
                                                                                     : text;
}

}  // namespace kernos::io
