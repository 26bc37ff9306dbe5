#include "cli/jobs/forest/columns.hpp"

#include <cmath>
#include <unordered_map>

namespace kernos::cli::forest {
namespace {

/// As io::find_column, for tables too wide to search once for each name.
class NameIndex {
 public:
  NameIndex(Source const& source, Columns const& columns) : source_(source) {
    for (auto const column : columns) {
      exact_.emplace(source.columns[column], column);
      folded_.emplace(io::lower_case(source.columns[column]), column);
    }
  }

  std::optional<std::size_t> find(std::string const& name) const {
    bool const exact = exact_.contains(name);
    auto const [begin, end] =
        exact ? exact_.equal_range(name) : folded_.equal_range(io::lower_case(name));
    if (begin == end) return {};
    io::require_in(source_.name, std::next(begin) == end, "has several columns named '", name,
                   "'; rename them");
    return begin->second;
  }

 private:
  Source const& source_;
  std::unordered_multimap<std::string, std::size_t> exact_, folded_;
};

Columns match_names(Source const& source, Columns const& columns,
                    std::vector<std::string> const& names) {
  constexpr std::int64_t shown = 100;
  NameIndex const index(source, columns);
  Columns found;
  std::string list;
  std::int64_t missing = 0;
  for (auto const& name : names) {
    if (auto const column = index.find(name)) {
      found.push_back(*column);
    } else if (++missing <= shown) {
      list += concat(missing > 1 ? ", '" : "'", io::excerpt(name), "'");
    }
  }
  io::require_in(
      source.name, missing == 0, "lacks ", missing, " of the model's ", names.size(),
      " columns: ", list, missing > shown ? concat(" and ", missing - shown, " more") : "",
      columns.size() == names.size() ? "; if they only have other names, give --by-position" : "");
  return found;
}

}  // namespace

Columns listed_columns(Source const& source, std::string const& list) {
  if (list.empty()) return {};
  if (io::find_column(source.columns, list))
    return {io::require_column(source.name, source.columns, list)};
  Columns columns;
  for (auto const& name : io::split(list, ","))
    columns.push_back(io::require_column(source.name, source.columns, name));
  return columns;
}

Columns other_columns(Source const& source, Columns const& excluded) {
  std::vector<bool> out(source.columns.size());
  for (auto const column : excluded) out[column] = true;
  Columns columns;
  for (std::size_t column = source.has_row_names ? 1 : 0; column < out.size(); ++column) {
    if (!out[column]) columns.push_back(column);
  }
  return columns;
}

std::string cell_name(Source const& source, std::int64_t row, std::size_t column) {
  auto const name = io::excerpt(source.columns[column]);
  return concat(source.name.string(), ": ", source.place_of(row), ", column ",
                source.has_names ? "'" + name + "'" : name, ",");
}

std::int64_t recode(io::Array const& table, std::int64_t column,
                    std::vector<std::string> const& labels,
                    std::vector<std::string> const& levels) {
  constexpr double missing = std::numeric_limits<double>::quiet_NaN();
  std::unordered_map<std::string_view, double> places;
  for (std::size_t i = 0; i < levels.size(); ++i) places.emplace(levels[i], i);
  std::vector<double> codes(labels.size());
  std::ranges::transform(labels, codes.begin(), [&](auto const& label) {
    return places.contains(label) ? places.at(label) : missing;
  });

  std::int64_t unseen = 0;
  auto const change = [&]<class T>(std::span<T> values) {
    for (std::int64_t at = column; at < table.size(); at += table.shape()[1]) {
      T const old = values[at];
      bool const listed = old >= 0 && old < static_cast<double>(codes.size());
      values[at] = static_cast<T>(listed ? codes[static_cast<std::size_t>(old)] : missing);
      unseen += std::isnan(values[at]) && !std::isnan(old);
    }
  };
  table.type() == io::ScalarType::f32 ? change(table.as<float>()) : change(table.as<double>());
  return unseen;
}

void Matching::declare(Options& options) {
  options.flag("by_position", by_position, "Take the columns in their order, whatever their names");
  options.add("drop", drop, "Columns to pass over in doing so").placeholder = "A,...";
}

std::unique_ptr<Source> Matching::open(Run const& run, std::string const& table,
                                       Forest const& forest) const {
  return open_source(table, run.file_threads(), forest.names.features);
}

Columns Matching::match(Source& source, Forest const& forest, Columns excluded) const {
  for (auto const column : listed_columns(source, drop)) excluded.push_back(column);
  Columns columns = other_columns(source, excluded);
  if (!by_position && source.has_names && !forest.names.features.empty())
    columns = match_names(source, columns, forest.names.features);
  io::require_in(source.name, std::ssize(columns) == forest.n_features, "has ", columns.size(),
                 source.raster ? " bands" : " columns", "; expected the model's ",
                 forest.n_features, " features, in their order",
                 std::ssize(columns) > forest.n_features ? ", so name the others in --drop" : "");
  for (int feature = 0; feature < std::ssize(columns); ++feature) {
    bool const has_levels = forest.names.levels.contains(feature);
    if (source.is_csv) source.is_text[columns[feature]] = has_levels;
  }
  return columns;
}

std::int64_t apply_levels(io::Cells const& cells, Columns const& columns, Forest const& forest) {
  std::int64_t unseen = 0;
  for (auto const& [feature, levels] : forest.names.levels) {
    // A matrix without levels of its own is taken to hold the model's codes.
    if (auto const labels = cells.labels.find(columns[feature]); labels != cells.labels.end())
      unseen += recode(cells.groups[0], feature, labels->second, levels);
  }
  return unseen;
}

}  // namespace kernos::cli::forest
