// Finds a group's variables of data, their axes and their place.

#include <cmath>
#include <numbers>
#include <set>

#include "io/cf/cf.hpp"
#include "io/geo/crs.hpp"

namespace kernos::io::cf {
namespace {

using Names = std::vector<std::string>;

Member const* member_named(Group const& group, std::string const& name) {
  auto const found =
      std::ranges::find(group.members, Path(name).filename().string(), &Member::name);
  return found != group.members.end() ? &*found : nullptr;
}

Names names_in(Member const& member, char const* key) {
  Names names = split(text_in(member.attributes, key), " ,:");
  std::erase(names, "");
  return names;
}

std::string lower_text(Member const& member, char const* key) {
  return lower_case(text_in(member.attributes, key));
}

/// x for a longitude and y for a latitude.
AxisKind geographic_kind(Member const& member) {
  auto const units = replaced(replaced(lower_text(member, "units"), "degrees", "degree"), "_", "");
  auto const standard = lower_text(member, "standard_name"), name = lower_case(member.name);
  bool const by_name =
      standard.empty() && (units.empty() || units.starts_with("deg") || units.starts_with("rad"));
  if (!member.type) return AxisKind::unknown;
  if (units == "degreeeast" || units == "degreee" || standard == "longitude" ||
      (by_name && (name == "lon" || name == "longitude")))
    return AxisKind::x;
  if (units == "degreenorth" || units == "degreen" || standard == "latitude" ||
      (by_name && (name == "lat" || name == "latitude")))
    return AxisKind::y;
  return AxisKind::unknown;
}

AxisKind kind_of_coordinate(Member const& member) {
  if (auto const kind = geographic_kind(member); kind != AxisKind::unknown) return kind;
  auto const standard = lower_text(member, "standard_name");
  if (lower_text(member, "units").find(" since ") != std::string::npos) return AxisKind::time;
  if (member.attributes.contains("positive")) return AxisKind::z;
  if (standard == "projection_x_coordinate") return AxisKind::x;
  if (standard == "projection_y_coordinate") return AxisKind::y;
  for (auto const& name : {lower_text(member, "axis"), standard, member.name}) {
    if (kind_named(name) != AxisKind::unknown) return kind_named(name);
  }
  return AxisKind::unknown;
}

/// The attributes that still hold once the values are decoded.
Attributes meaning_of(Member const& member) {
  Attributes kept;
  for (char const* const key : {"units", "long_name", "standard_name", "calendar", "positive",
                                "axis", "cell_methods", "flag_values", "flag_meanings"}) {
    if (member.attributes.contains(key)) kept[key] = member.attributes.at(key);
  }
  return kept;
}

Variable values_of(Group const& group, Member const& member) {
  require_in(group.source + member.name, member.type.has_value(),
             "holds text or records; expected numbers");
  ScalarType const stored = member.type.value_or(ScalarType::u8);
  Variable variable{group.source + member.name, plain_description(member.shape),
                    meant_type(member.attributes, stored)};
  variable.chunks = {member.chunk};
  variable.read = [read = member.read, type = variable.type](Box const& box) {
    return Block{read(box).recast(type, box.shape)};
  };
  variable.unpack(packing_of(member.attributes, stored, group.fills_by_default));
  if (!member.attributes.contains("_FillValue") && !member.attributes.contains("missing_value"))
    variable.about.nodata.reset();
  variable.about.name = member.name;
  variable.about.attributes = meaning_of(member);
  variable.about.holds_classes = member.attributes.contains("flag_values");
  return variable;
}

/// Longitudes and latitudes come in degrees.
std::vector<double> coordinates_of(Group const& group, Member const& member) {
  Array const all =
      with_nan(values_of(group, member).read(Box::whole(member.shape)), ScalarType::f64);
  std::vector values(all.as<double>().begin(), all.as<double>().end());
  if (geographic_kind(member) != AxisKind::unknown &&
      lower_text(member, "units").starts_with("rad")) {
    for (double& value : values) value *= 180 / std::numbers::pi;
  }
  return values;
}

bool lies_along(Member const& coordinate, Names const& dimensions) {
  return std::ranges::all_of(coordinate.dimensions, [&](std::string const& name) {
    return std::ranges::count(dimensions, name) == 1;
  });
}

/// The axes of climatologies, forecasts and ensembles, as xarray and the weather centres name them.
AxisKind kind_of_grouping(Axis const& axis) {
  auto const is_among = [](std::string const& word, char const* words) {
    return std::ranges::count(split(words, " "), lower_case(word)) > 0;
  };
  if (is_among(axis.name,
               "dayofyear doy day date hour week weekofyear dayofweek month season year step lead "
               "lead_time leadtime forecast_period") ||
      is_among(text_in(axis.attributes, "units"), "seconds minutes hours days months years"))
    return AxisKind::time;
  return is_among(axis.name, "quantile percentile ens member_id ensemble_member model scenario")
             ? AxisKind::other
             : AxisKind::unknown;
}

/// Notes the two ends of each step of a time or level axis, as the numbers of its attribute
/// `bounds`.
void read_bounds(Group const& group, Member const& coordinate, Axis& axis) {
  Member const* const bounds = member_named(group, text_in(coordinate.attributes, "bounds"));
  if (bounds == nullptr || !bounds->type || bounds->shape != Shape{axis.size, 2} ||
      axis.kind == AxisKind::x || axis.kind == AxisKind::y)
    return;
  auto const units = text_in(bounds->attributes, "units");
  if (units.empty() || units == text_in(axis.attributes, "units"))
    axis.attributes["bounds"] = coordinates_of(group, *bounds);
}

Axis axis_of(Group const& group, std::string const& name, std::int64_t size) {
  Axis axis{size, kind_named(name), name};
  for (auto const& member : group.members) {
    if (member.dimensions != Names{name}) continue;
    bool const is_own = member.name == name;
    if (member.read_text &&
        (is_own || axis.labels.empty() || member.attributes.contains("cf_role")))
      axis.labels = member.read_text();
    if (!is_own || !member.type) continue;
    axis.kind = kind_of_coordinate(member);
    axis.coordinates = coordinates_of(group, member);
    axis.attributes = meaning_of(member);
    read_bounds(group, member, axis);
    if (geographic_kind(member) != AxisKind::unknown)
      axis.attributes["units"] = axis.kind == AxisKind::x ? "degrees_east" : "degrees_north";
  }
  if (axis.kind == AxisKind::unknown) axis.kind = kind_of_grouping(axis);
  // Text along a time axis, such as ERA5's expver, does not name its steps.
  if (axis.kind == AxisKind::time && !axis.coordinates.empty()) axis.labels.clear();
  return axis;
}

/// The longitude and latitude that a member names, or else the only ones along its dimensions.
std::vector<Member const*> positions_of(Group const& group, Member const& member) {
  std::vector<Member const*> found;
  for (auto const kind : {AxisKind::x, AxisKind::y}) {
    std::vector<Member const*> named, others;
    for (auto const& one : group.members) {
      if (geographic_kind(one) != kind || one.dimensions.empty() ||
          !lies_along(one, member.dimensions))
        continue;
      (std::ranges::count(names_in(member, "coordinates"), one.name) > 0 ? named : others)
          .push_back(&one);
    }
    if (named.size() != 1 && others.size() != 1) return {};
    found.push_back(named.size() == 1 ? named[0] : others[0]);
  }
  return found;
}

/// The step of coordinates that are even, to the rounding of floats; or 0.
double even_step(std::vector<double> const& at) {
  if (at.size() < 2) return 0;
  double const step = (at.back() - at.front()) / static_cast<double>(at.size() - 1);
  double const slack = std::min(
      0.01 * std::abs(step),
      1e-6 * std::abs(step) + 2.4e-7 * std::max(std::abs(at.front()), std::abs(at.back())));
  for (std::size_t i = 0; i < at.size(); ++i) {
    if (!(std::abs(at.front() + static_cast<double>(i) * step - at[i]) <= slack)) return 0;
  }
  return step;
}

/// `d` is 0 for x, and 1 for y.
void place_along(Description& about, std::size_t index, int d) {
  Axis& axis = about.axes[index];
  Crs const& crs = about.place.crs;
  auto unit = plain_unit(text_in(axis.attributes, "units"));
  if (!crs.geographic && !crs.definition.empty() && !unit.starts_with("deg")) {
    require<DataError>(
        !unit.starts_with("rad"),
        "has scanning angles as coordinates; expected lengths, so warp it with gdalwarp first");
    if (unit == "km") {
      double const factor = 1000 / metres_in(crs);
      for (double& at : axis.coordinates) at *= factor;
      axis.attributes["units"] = unit = factor == 1 ? "km" : "m";
    }
  }
  double const step = axis.direction.at(d) = even_step(axis.coordinates);
  if (step != 0) about.place.origin.at(d) = axis.coordinates.front() - step / 2;
  if (micrometres_in(unit) > 0) set_step(about, index, std::abs(step), unit);
}

void find_place(Group const& group, Member const& member, Description& about) {
  auto const index_of = [&](AxisKind kind) -> std::size_t {
    return std::ranges::find_if(
               about.axes,
               [&](Axis const& axis) { return axis.kind == kind && !axis.coordinates.empty(); }) -
           about.axes.begin();
  };
  std::size_t const x = index_of(AxisKind::x), y = index_of(AxisKind::y);
  bool const has_axes = std::max(x, y) < about.axes.size();
  bool const in_degrees = has_axes && text_in(about.axes[x].attributes, "units") == "degrees_east";
  auto const mappings = names_in(member, "grid_mapping");
  Member const* const mapping =
      member_named(group, mappings.empty() ? "spatial_ref" : mappings.front());
  Attributes const said = mapping != nullptr ? mapping->attributes : Attributes();
  std::string const wkt = text_in(said, said.contains("crs_wkt") ? "crs_wkt" : "spatial_ref");
  bool const is_rotated = text_in(said, "grid_mapping_name").starts_with("rotated");
  auto const positions = positions_of(group, member);

  Place& place = about.place;
  if (!in_degrees && !positions.empty() && (!has_axes || wkt.empty() || is_rotated)) {
    place.world = World::map;
    place.crs = wgs84();
    for (auto const* const one : positions)
      place.positions.push_back({one->name, one->dimensions, coordinates_of(group, *one)});
    return;
  }
  if (!has_axes) return;
  place.world = World::map;
  place.grid_mapping = said;
  for (char const* const key : {"GeoTransform", "_FillValue"}) place.grid_mapping.erase(key);
  if (in_degrees) {
    place.crs = wkt.empty() ? wgs84() : Crs{wkt, true};
  } else if (!wkt.empty()) {
    place.crs = crs_from(wkt);
  } else if (said.contains("grid_mapping_name") && group.crs_of) {
    place.crs = group.crs_of(member.name);
  }
  place_along(about, x, 0);
  place_along(about, y, 1);
}

Variable variable_of(Group const& group, Member const& member) {
  Variable variable = values_of(group, member);
  for (std::size_t i = 0; i < member.shape.size(); ++i)
    variable.about.axes[i] = axis_of(group, member.dimensions[i], member.shape[i]);
  find_place(group, member, variable.about);
  for (std::size_t i = 0; i < member.shape.size(); ++i) {
    Axis const& axis = variable.about.axes[i];
    auto const unit = plain_unit(text_in(axis.attributes, "units"));
    if (axis.kind == AxisKind::z && micrometres_in(unit) > 0 &&
        !voxel_size_of(variable.about).empty())
      set_step(variable.about, i, std::abs(even_step(axis.coordinates)), unit);
  }
  return variable;
}

/// Stands for the cells of a file that has only their coordinates.
std::optional<Member> bare_grid(Group const& group) {
  Member grid{"", {}, {}, ScalarType::u8};
  for (auto const kind : {AxisKind::y, AxisKind::x}) {
    auto const found = std::ranges::find(group.members, kind, kind_of_coordinate);
    if (found == group.members.end()) return {};
    for (std::size_t i = 0; i < found->shape.size(); ++i) {
      if (std::ranges::count(grid.dimensions, found->dimensions[i]) > 0) continue;
      grid.dimensions.push_back(found->dimensions[i]);
      grid.shape.push_back(found->shape[i]);
    }
  }
  grid.read = [](Box const&) -> Array {
    throw DataError("has coordinates, but no variable of numbers on them");
  };
  return grid;
}

}  // namespace

std::vector<Variable> variables_of(Group const& group, std::string const& name) {
  Names names;
  std::set<std::string> auxiliary;
  for (auto const& member : group.members) {
    names.push_back(member.name);
    for (char const* const key :
         {"bounds", "climatology", "coordinates", "grid_mapping", "cell_measures",
          "node_coordinates", "face_coordinates", "edge_coordinates", "face_node_connectivity",
          "edge_node_connectivity"}) {
      for (auto const& other : names_in(member, key)) auxiliary.insert(other);
    }
  }
  if (!name.empty()) {
    Member const* const member = member_named(group, name);
    if (member == nullptr)
      throw DataError(concat("there is no ", name, "; its variables are: ", listed(names)));
    return {variable_of(group, *member)};
  }
  std::vector<Variable> variables;
  for (auto const& member : group.members) {
    bool const is_coordinate = member.dimensions == Names{member.name} ||
                               geographic_kind(member) != AxisKind::unknown ||
                               member.attributes.contains("cf_role") ||
                               member.name.ends_with("_bnds") || member.name.ends_with("_bounds");
    if (member.type && !member.shape.empty() && !is_coordinate && !auxiliary.contains(member.name))
      variables.push_back(variable_of(group, member));
  }
  if (auto const grid = bare_grid(group); grid && variables.empty())
    variables.push_back(variable_of(group, *grid));
  return variables;
}

}  // namespace kernos::io::cf
