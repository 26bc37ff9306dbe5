#include "io/hdf5/hdf5_variable.hpp"

#include <climits>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "io/geo/crs.hpp"
#include "io/hdf5/hdf5_conventions.hpp"
#include "io/variable/formats.hpp"
#include "io/variable/geometry.hpp"

namespace kernos::io {
namespace {

constexpr std::array<std::string_view, 4> worlds{"", "map", "scanner", "stage"};

Hdf5 find_image(std::string const& name) {
  auto named = Hdf5::open(Location::parse(name));
  if (named.is_dataset()) return named;
  auto const all = named.datasets();
  std::vector<DatasetInfo> arrays;
  std::ranges::copy_if(all, std::back_inserter(arrays), [](DatasetInfo const& one) {
    return one.type && !one.is_axis && one.shape.size() >= 2;
  });
  // A lone array of any rank is taken, since its axes can be selected from.
  if (arrays.size() == 1) return named.at(arrays.front().path);
  if (all.size() == 1 && all.front().type) return named.at(all.front().path);
  return find_dataset(name, 2, 3).squeezed(INT_MAX);
}

/// As HDF5's own labels, ours or ilastik's give them.
std::vector<std::string> axis_names(Hdf5 const& dataset) {
  auto const tags = nlohmann::json::parse(dataset.text("axistags"), nullptr, false);
  if (!tags.is_object() || !tags.contains("axes"))
    return split(
        dataset.text(dataset.has_attribute("axis_names") ? "axis_names" : "DIMENSION_LABELS"), ",");
  std::vector<std::string> names;
  for (auto const& axis : tags["axes"])
    names.push_back(axis.contains("key") && axis["key"].is_string() ? axis["key"].get<std::string>()
                                                                    : "");
  return names;
}

void read_voxel_size(Hdf5 const& dataset, Description& about) {
  std::size_t const rank = about.axes.size();
  if (auto const size = dataset.numbers("voxel_size"); !size.empty()) {
    for (std::size_t i = 0; i < rank && size.size() == rank; ++i)
      set_step(about, i, size[i], dataset.text("unit"));
    return;
  }
  // Fiji and ilastik give z, y and x, even for a plane.
  auto size = dataset.numbers("element_size_um");
  for (auto i = rank; i-- > 0 && !size.empty();) {
    if (is_not_space(about.axes[i])) continue;
    set_step(about, i, size.back(), "um");
    size.pop_back();
  }
}

void read_place(Hdf5 const& dataset, Description& about) {
  auto const* const world = std::ranges::find(worlds, dataset.text("world"));
  auto const origin = dataset.numbers("world_origin"), steps = dataset.numbers("world_steps");
  if (world == worlds.end() || origin.size() != 3 || steps.size() != 3 * about.axes.size()) return;
  about.place.world = static_cast<World>(world - worlds.begin());
  about.place.crs = read_crs(dataset);
  std::ranges::copy(origin, about.place.origin.begin());
  for (std::size_t i = 0; i < steps.size(); ++i) about.axes[i / 3].direction.at(i % 3) = steps[i];
}

}  // namespace

ChunkGrid chunks_of(DatasetInfo const& dataset) {
  return {dataset.chunk.empty() ? page_extents(dataset.shape.size(), dataset.reversed)
                                : dataset.chunk};
}

Variable open_hdf5(std::string const& name) {
  Hdf5 const dataset = find_image(name);
  auto const info = dataset.info();
  if (!info.type || !info.stored_type)
    throw FileError(concat(dataset.name(), ": holds ", info.other_content,
                           "; expected integers or real numbers"));
  Conventions const said(dataset, info.stored_type);
  Variable variable{dataset.name(),
                    plain_description(info.shape),
                    said.stored_type.value_or(*info.stored_type),
                    {},
                    info.reversed};
  variable.chunks = chunks_of(info);
  variable.read = [dataset, type = variable.type, is_reversed = info.reversed](Box const& wanted) {
    Box const box = is_reversed ? wanted.reversed() : wanted;
    return Block{dataset.read_stored(box).recast(type, box.shape)};
  };
  Packing packing = said.packing;
  for (double const code : dataset.numbers("nodata")) {
    if (!std::isnan(code)) packing.missing.push_back(code);
  }
  variable.unpack(packing);

  auto const names = axis_names(dataset);
  for (std::size_t i = 0; i < names.size() && names.size() == info.shape.size(); ++i) {
    variable.about.axes[i].name = names[i];
    variable.about.axes[i].kind = kind_named(names[i]);
  }
  read_voxel_size(dataset, variable.about);
  read_place(dataset, variable.about);
  return variable;
}

void write_description(Hdf5 const& dataset, Description const& about) {
  std::vector<std::string> names;
  std::vector<double> steps;
  for (auto const& axis : about.axes) {
    names.push_back(axis.name);
    steps.insert(steps.end(), axis.direction.begin(), axis.direction.end());
  }
  if (std::ranges::count(names, "") == 0)
    dataset.set("axis_names", fmt::format("{}", fmt::join(names, ",")));
  Place const& place = about.place;
  if (place.world != World::none && std::ranges::count(steps, 0) < std::ssize(steps)) {
    dataset.set("world", std::string(worlds.at(static_cast<std::size_t>(place.world))));
    dataset.set("world_origin", std::vector(place.origin.begin(), place.origin.end()));
    dataset.set("world_steps", steps);
    write_crs(dataset, place.crs);
  }

  auto size = voxel_size_of(about);
  if (size.empty()) return;
  auto const unknown = axis_without_step(about);
  if (unknown) size[*unknown] = 0;
  dataset.set("voxel_size", size);
  dataset.set("unit", place.unit);
  if (double const scale = micrometres_in(place.unit); scale > 0 && !unknown) {
    for (double& length : size) length *= scale;
    if (size.size() == 2) size.insert(size.begin(), 1);
    dataset.set("element_size_um", size);
  }
}

void write_crs(Hdf5 const& object, Crs const& crs) {
  if (crs.definition.empty()) return;
  object.set("crs", crs.definition);
  if (auto const code = epsg_of(crs)) object.set("epsg", std::int64_t{*code});
}

Crs read_crs(Hdf5 const& object) {
  if (auto const text = object.text("crs"); !text.empty()) return crs_from(text);
  return object.attribute("epsg") ? crs_from(concat("EPSG:", std::llround(object.number("epsg"))))
                                  : Crs{};
}

}  // namespace kernos::io
