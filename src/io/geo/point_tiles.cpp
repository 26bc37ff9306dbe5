// Any number of lidar tiles, as one cloud in their order.

#include <deque>
#include <utility>

#include "io/base/parallel.hpp"
#include "io/geo/las.hpp"
#include "io/geo/point_readers.hpp"

namespace kernos::io {
namespace {

struct Task {
  LasFile const* tile;
  detail::Interval points;
  std::int64_t first_index;
};

std::vector<Task> tasks_for(std::deque<LasFile> const& tiles, detail::Interval own, int threads) {
  std::vector<Task> tasks;
  for (std::int64_t first = 0; auto const& tile : tiles) {
    for (auto const part : tile.parts_of(
             {std::max<std::int64_t>(own.begin - first, 0), std::min(own.end - first, tile.size())},
             threads))
      tasks.push_back({&tile, part, first});
    first += tile.size();
  }
  return tasks;
}

Crs common_crs(std::deque<LasFile> const& tiles) {
  Crs common;
  LasFile const* giver = nullptr;
  for (auto const& tile : tiles) {
    Crs const own = tile.crs();
    if (own.definition.empty()) continue;
    if (giver != nullptr && (contradict(common, own) || heights_contradict(common, own))) {
      throw FileError(concat(tile.name().string(), ": is in ", describe(own), ", but ",
                             giver->name().string(), " is in ", describe(common),
                             "; reproject one of them first"));
    }
    common = giver != nullptr ? with_heights_of(common, own) : own;
    giver = &tile;
  }
  return common;
}

/// A rank's share may well have none, so all the points are searched.
void require_a_point(std::vector<Task> const& all, ClassSet const& wanted,
                     std::vector<std::int64_t> const& classes) {
  ClassSet found;
  for (auto const& task : all) {
    found |= task.tile->read(task.points, {}, {}).classes;
    if ((found & wanted).any()) return;
  }
  Names present;
  for (int code = 0; code < 256; ++code) {
    if (found[code]) present.push_back(std::to_string(code));
  }
  if (present.empty()) return;
  throw FileError(concat(all.front().tile->name().string(), ": has no point ",
                         classes.empty()
                             ? "but noise"
                             : "of class " + replaced(to_string(Value(classes)), ",", " or "),
                         "; its classes are: ", listed(present)));
}

/// One group of all the parts, which lose it.
Array joined(std::vector<LasFile::Part>& parts, std::size_t group, std::int64_t width) {
  Shape firsts{0};
  for (auto const& part : parts) firsts.push_back(firsts.back() + std::ssize(part.groups[group]));
  Array all(ScalarType::f64, {firsts.back() / width, width});
  in_parallel(std::ssize(parts), host_threads(), [&](std::int64_t i) {
    std::ranges::copy(std::exchange(parts[i].groups[group], {}),
                      all.as<double>().begin() + firsts[i]);
  });
  return all;
}

}  // namespace

void read_tiles(Names const& files, PointRequest const& request, PointCloud& cloud) {
  std::deque<LasFile> tiles;
  std::int64_t total = 0;
  for (auto const& file : files) total += tiles.emplace_back(file).size();
  cloud.is_lidar = true;
  cloud.crs = common_crs(tiles);
  auto const& names = tiles.front().names();
  auto const column = [](LasFile const& tile, std::string const& name) {
    return require_column(tile.name(), tile.names(), name);
  };
  choose_coordinates(files.front(), names, request, cloud);
  choose_fields(files.front(), names,
                {column(tiles.front(), cloud.payload == Payload::classes ? "classification" : "z")},
                request.fields, cloud);
  Names const carried = cloud.fields.empty() ? Names{"index"} : cloud.fields;
  if (request.payload == Payload::either && carried == Names{"classification"})
    cloud.payload = Payload::classes;
  std::vector<Names> wanted_groups{cloud.axes, carried};
  for (auto const& name : names) {
    if (request.are_targets && request.keeps_columns && std::ranges::count(cloud.axes, name) == 0)
      wanted_groups.push_back({name});
  }

  auto const own = take_share(cloud, request, total);
  if (request.point_classes.empty()) request.admit(own.size(), false);
  ClassSet const wanted = request.are_targets ? ~ClassSet() : class_set(request.point_classes);
  auto const tasks = tasks_for(tiles, own, request.threads);
  std::vector<LasFile::Part> parts(tasks.size());
  in_parallel(std::ssize(tasks), request.threads, [&](std::int64_t i) {
    auto const& [tile, points, first_index] = tasks[i];
    std::vector<Columns> groups(wanted_groups.size());
    for (std::size_t group = 0; group < groups.size(); ++group) {
      for (auto const& name : wanted_groups[group]) groups[group].push_back(column(*tile, name));
    }
    parts[i] = tile->read(points, groups, wanted, first_index);
  });
  for (std::size_t i = 0; auto const& tile : tiles) {
    cloud.files.push_back(tile.name());
    auto& count = cloud.points_in_tile.emplace_back();
    for (; i < tasks.size() && tasks[i].tile == &tile; ++i)
      count += std::ssize(parts[i].groups[0]) / std::ssize(cloud.axes);
  }
  cloud.points = joined(parts, 0, std::ssize(cloud.axes));
  if (Array values = joined(parts, 1, std::ssize(carried)); !cloud.fields.empty()) {
    cloud.known = std::move(values);
  } else {
    cloud.places = Array(ScalarType::i64, {cloud.size()});
    std::ranges::copy(values.as<double>(), cloud.places.as<std::int64_t>().begin());
  }
  for (std::size_t group = 2; group < wanted_groups.size(); ++group) {
    cloud.columns.push_back({wanted_groups[group].front(), joined(parts, group, 1)});
    cloud.columns.back().values.reshape({cloud.size()});
  }
  cloud.filtered = own.size() - cloud.size();
  if (cloud.size() == 0)
    require_a_point(tasks_for(tiles, {0, total}, 1), wanted, request.point_classes);
}

}  // namespace kernos::io
