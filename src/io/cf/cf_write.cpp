// Lays variables out as CF wants them.

#include <cmath>

#include "io/cf/cf.hpp"
#include "io/geo/crs.hpp"
#include "io/variable/cells.hpp"

namespace kernos::io::cf {
namespace {

using Names = std::vector<std::string>;

/// `d` is 0 for x, 1 for y and 2 for z.
Attributes coordinate_attributes(Crs const& crs, std::size_t d) {
  if (d == 2) return {};
  if (crs.geographic)
    return {{"units", d == 0 ? "degrees_east" : "degrees_north"},
            {"standard_name", d == 0 ? "longitude" : "latitude"}};
  Attributes attributes{
      {"standard_name", d == 0 ? "projection_x_coordinate" : "projection_y_coordinate"}};
  if (!crs.definition.empty() && metres_in(crs) == 1) attributes["units"] = "m";
  return attributes;
}

Member numbers_member(std::string name, Names dimensions, Shape const& shape,
                      std::vector<double> values, Attributes attributes) {
  return {std::move(name),
          std::move(dimensions),
          shape,
          ScalarType::f64,
          std::move(attributes),
          [values = std::move(values), shape](Box const& box) {
            return cropped(Array(values, shape), box);
          }};
}

/// CF has no rotated grids, so their cells are listed one by one.
Description with_listed_cells(Description about) {
  Description const layout = layout_of(about);
  if (about.place.world != World::map || !is_raster(layout) || grid_of(layout)) return about;
  std::int64_t const cells = product(shape_of(layout));
  about.place.positions =
      layout_of(centres_of(layout, {0, cells}), {"xc", "yc"}, {}).place.positions;
  for (auto& position : about.place.positions)
    position.axes = {layout.axes[0].name, layout.axes[1].name};
  for (auto& axis : about.axes) axis.direction = {};
  return about;
}

class Members {
 public:
  void add(Member member) {
    auto const known = std::ranges::find(list, member.name, &Member::name);
    require<DataError>(known == list.end() || (known->read_text || known->read),
                       "two of its variables would be named ", member.name);
    if (known == list.end()) list.push_back(std::move(member));
  }

  void add_axis(Axis const& axis, std::string const& name, Place const& place) {
    std::vector<double> values = axis.coordinates;
    Attributes attributes = axis.attributes;
    auto const d = static_cast<std::size_t>(axis.kind) - 1;
    if (place.world == World::map && d < 3 && (!values.empty() || axis.direction.at(d) != 0) &&
        place.positions.empty()) {
      for (auto i = std::ssize(values); i < axis.size; ++i)
        values.push_back(place.origin.at(d) +
                         (static_cast<double>(i) + 0.5) * axis.direction.at(d));
      attributes.merge(coordinate_attributes(place.crs, d));
      attributes["axis"] = std::string(1, "XYZ"[d]);
    } else if (values.empty() && axis.step > 0) {
      for (std::int64_t i = 0; i < axis.size; ++i)
        values.push_back(static_cast<double>(i) * axis.step);
      attributes["units"] = place.unit;
    }
    auto const bounds = numbers_in(attributes, "bounds");
    attributes.erase("bounds");
    if (!values.empty() && std::ssize(bounds) == 2 * axis.size) {
      attributes["bounds"] = name + "_bnds";
      add(numbers_member(name + "_bnds", {name, "bnds"}, {axis.size, 2}, bounds, {}));
    }
    if (!values.empty()) add(numbers_member(name, {name}, {axis.size}, values, attributes));
    if (!axis.labels.empty())
      add({values.empty() ? name : name + "_name",
           {name},
           {axis.size},
           {},
           {},
           {},
           [labels = axis.labels] { return labels; }});
  }

  void add_place(Description const& about) {
    Place const& place = about.place;
    for (std::size_t d = 0; d < place.positions.size(); ++d) {
      auto const& [name, axes, values] = place.positions[d];
      Shape shape;
      for (auto const& axis : axes)
        shape.push_back(std::ranges::find(about.axes, axis, &Axis::name)->size);
      add(numbers_member(name, axes, shape, values, coordinate_attributes(place.crs, d)));
    }
    if (!has_mapping(place)) return;
    Attributes mapping = place.grid_mapping;
    if (!mapping.contains("crs_wkt")) mapping["crs_wkt"] = place.crs.definition;
    if (place.crs.geographic) mapping.emplace("grid_mapping_name", "latitude_longitude");
    add({"crs", {}, {}, ScalarType::i32, mapping, [](Box const&) {
           return Array(std::vector{0}, {});
         }});
  }

  /// Longitudes and latitudes are taken as WGS 84's without one.
  static bool has_mapping(Place const& place) {
    return !place.crs.definition.empty() && place.crs != wgs84();
  }

  std::vector<Member> list;
};

std::string dimension_name(Description const& about, std::size_t axis) {
  return about.axes[axis].name.empty() ? concat("dim_", axis) : about.axes[axis].name;
}

}  // namespace

std::vector<Member> members_for(std::vector<Typed> const& variables) {
  Members members;
  std::vector<Description> described;
  for (auto const& [given, type] : variables) {
    Description const& about = described.emplace_back(with_listed_cells(given));
    Member member{replaced(about.name, "/", "_"), {}, shape_of(about), type, about.attributes};
    for (std::size_t i = 0; i < about.axes.size(); ++i)
      member.dimensions.push_back(dimension_name(about, i));
    std::string positions;
    for (auto const& position : about.place.positions)
      positions += (positions.empty() ? "" : " ") + position.name;
    if (!positions.empty()) member.attributes["coordinates"] = positions;
    if (Members::has_mapping(about.place)) member.attributes["grid_mapping"] = "crs";
    if (about.nodata) member.attributes["_FillValue"] = std::vector{*about.nodata};
    members.add(std::move(member));
  }
  for (auto const& about : described) {
    for (std::size_t i = 0; i < about.axes.size(); ++i)
      members.add_axis(about.axes[i], dimension_name(about, i), about.place);
  }
  members.add_place(described.front());
  return members.list;
}

}  // namespace kernos::io::cf
