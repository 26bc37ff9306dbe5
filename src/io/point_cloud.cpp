#include "io/point_cloud.hpp"

#include <cstring>

#include "io/text.hpp"

namespace kernos::io {
namespace {

Hdf5 find_group(std::string const& location) {
  auto named = Hdf5::open(Location::parse(location));
  require<FileError>(!named.is_dataset(), named.name(),
                     ": is a dataset; expected a group with points, and values or classes");
  if (named.has("points")) return named;
  std::vector<std::string> groups;
  std::string list;
  for (auto const& dataset : named.datasets()) {
    if (Path(dataset.path).filename() != "points") continue;
    groups.push_back(Path(dataset.path).parent_path().string());
    list += " " + groups.back();
  }
  require<FileError>(
      !groups.empty(), named.name(),
      ": has no dataset named points; expected a group with points, and values or classes");
  require<FileError>(groups.size() == 1, named.name(), ": has ", groups.size(),
                     " groups with points; name one as FILE:/path from:", list);
  return named.at(groups.front());
}

}  // namespace

PointCloud::PointCloud(std::string const& location) : group_(find_group(location)) {}

PointCloud::Fields PointCloud::fields(std::string const& wanted) const {
  auto const dataset = group_.at("values");
  auto const all = dataset.read();
  auto const& shape = all.shape();
  require<FileError>(shape.size() == 1 || (shape.size() == 2 && shape[1] > 0), dataset.name(),
                     ": is ", to_string(shape), "; expected a row for each point");
  std::int64_t const rows = shape[0], columns = shape.size() == 2 ? shape[1] : 1;

  std::vector<std::string> names;
  if (auto const stored = dataset.attribute("names")) names = split(to_string(*stored), ",");
  require<FileError>(names.empty() || std::ssize(names) == columns, dataset.name(), ": has ",
                     names.size(), " names for ", columns, " columns");
  while (std::ssize(names) < columns) names.push_back(std::to_string(names.size()));
  auto const joined = [&](std::vector<std::int64_t> const& chosen) {
    std::string text;
    for (auto const column : chosen) text += (text.empty() ? "" : ",") + names[column];
    return text;
  };

  std::vector<std::int64_t> every(columns), chosen;
  for (std::int64_t column = 0; column < columns; ++column) every[column] = column;
  for (auto const& name : wanted.empty() ? std::vector<std::string>() : split(wanted, ",")) {
    auto found = std::ranges::find(names, name);
    if (found == names.end()) found = std::ranges::find(names, lower_case(name), lower_case);
    std::int64_t const column = found != names.end()
                                    ? found - names.begin()
                                    : parse_number<std::int64_t>(name).value_or(-1);
    require<FileError>(column >= 0 && column < columns, dataset.name(), ": has no field '", name,
                       "'; its fields are ", joined(every));
    chosen.push_back(column);
  }
  if (chosen.empty()) chosen = every;

  Array values(all.type(), {rows, std::ssize(chosen)});
  std::size_t const width = size_of(all.type());
  std::byte* out = values.data();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (auto const column : chosen)
      out = std::copy_n(all.data() + (row * columns + column) * width, width, out);
  }
  return {std::move(values), joined(chosen)};
}

std::optional<double> PointCloud::nodata(std::string const& dataset) const {
  auto const object = group_.at(dataset);
  return object.attribute("nodata") ? std::optional(object.number("nodata")) : std::nullopt;
}

}  // namespace kernos::io
