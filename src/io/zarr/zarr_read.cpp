// Finds the image of an OME-Zarr, or the variables of any other store.

#include "io/variable/formats.hpp"
#include "io/zarr/zarr_array.hpp"

namespace kernos::io {
namespace {

using zarr::Json;
using zarr::Node;

/// From version 0.5 on, OME's attributes lie under one key.
Json ome_of(Node const& group) { return group.attributes.value("ome", group.attributes); }

void name_axes(Json const& pyramid, Description& about) {
  Json const axes = pyramid.value("axes", Json{"t", "c", "z", "y", "x"});
  require<DataError>(axes.size() == about.axes.size(), "is damaged: it names ", axes.size(),
                     " axes for an array with ", about.axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Axis& axis = about.axes[i];
    axis.name = axes[i].is_string() ? axes[i] : axes[i].at("name");
    Json const type = axes[i].is_string() ? Json() : axes[i].value("type", Json());
    axis.kind = type == "time"                      ? AxisKind::time
                : type == "channel"                 ? AxisKind::channel
                : type.is_null() || type == "space" ? kind_named(axis.name)
                                                    : AxisKind::other;
  }
}

void place_axes(Json const& pyramid, Json const& level, Description& about) {
  for (std::size_t i = 0; i < about.axes.size(); ++i) {
    Axis& axis = about.axes[i];
    if (axis.kind == AxisKind::unknown || is_not_space(axis)) continue;
    double step = 1, first = 0;
    for (Json const* const owner : {&level, &pyramid}) {
      for (auto const& change : owner->value("coordinateTransformations", Json::array())) {
        double const scale = change.contains("scale") ? change["scale"].at(i).get<double>() : 1;
        step *= scale;
        first = first * scale +
                (change.contains("translation") ? change["translation"].at(i).get<double>() : 0);
      }
    }
    Json const named = pyramid.contains("axes") ? pyramid["axes"][i] : Json();
    std::string const unit =
        named.contains("unit") && named["unit"].is_string() ? named["unit"] : "";
    // Axes often lack a unit that the others have.
    if (step != 1 || !unit.empty())
      set_step(about, i, step, unit.empty() ? about.place.unit : unit);
    auto const d = static_cast<std::size_t>(axis.kind) - 1;
    axis.direction.at(d) = axis.step > 0 ? axis.step : step;
    about.place.origin.at(d) = (first / step - 0.5) * axis.direction.at(d);
  }
  about.place.world = World::stage;
}

/// The level of an OME-Zarr with that path, or its finest.
std::optional<Variable> open_level(Node const& group, std::string const& path) {
  Json const ome = ome_of(group);
  if (!ome.contains("multiscales")) return {};
  Json const& pyramid = ome["multiscales"].at(0);
  for (auto const& level : pyramid.at("datasets")) {
    if (!path.empty() && level.at("path") != path) continue;
    Path const folder = group.folder / Path(level.at("path").get<std::string>()).relative_path();
    auto const array = Node::open(folder);
    if (!array || !array->is_array())
      throw FileError(folder.string() + ": is missing from its OME-Zarr");
    cf::Member member = zarr::member_of(*array);
    member.attributes.clear();
    Variable variable = cf::variables_of({group.folder / "", {member}}, member.name).front();
    Description& about = variable.about;
    about.name.clear();
    name_axes(pyramid, about);
    place_axes(pyramid, level, about);
    Json const channels = ome.value("omero", Json::object()).value("channels", Json::array());
    for (auto& axis : about.axes) {
      if (axis.kind != AxisKind::channel || std::ssize(channels) != axis.size) continue;
      for (auto const& channel : channels) axis.labels.push_back(channel.value("label", ""));
    }
    return variable;
  }
  return {};
}

std::vector<Node> children_of(Path const& folder) {
  std::vector<Node> nodes;
  for (auto const& entry : std::filesystem::directory_iterator(folder)) {
    if (auto const node = entry.is_directory() ? Node::open(entry) : std::nullopt)
      nodes.push_back(*node);
  }
  std::ranges::sort(nodes, {}, &Node::folder);
  return nodes;
}

cf::Group group_of(Path const& folder, std::vector<Node> const& nodes) {
  cf::Group group{folder / "", {}};
  for (auto const& node : nodes) {
    if (node.is_array()) group.members.push_back(zarr::member_of(node));
  }
  return group;
}

std::vector<Variable> open_array(Node const& array) {
  Path const above = array.folder.parent_path();
  std::string const name = array.folder.filename();
  auto const parent = Node::open(above.empty() ? "." : above);
  if (auto level = parent ? open_level(*parent, name) : std::nullopt) return {*level};
  auto variables = cf::variables_of(
      group_of(above, parent ? children_of(parent->folder) : std::vector{array}), name);
  if (!parent) variables.front().about.name = array.folder.stem();
  return variables;
}

std::vector<Variable> open_group(Node const& group) {
  if (auto level = open_level(group, "")) return {*level};
  auto const nodes = children_of(group.folder);
  auto variables = cf::variables_of(group_of(group.folder, nodes));
  std::vector<std::string> inner;
  for (auto const& node : nodes) {
    if (!node.is_array() && node.folder.filename() != "OME") inner.push_back(node.folder);
  }
  if (!variables.empty() || inner.empty()) return variables;
  require_in(group.folder, inner.size() == 1, "has ", inner.size(),
             " groups, such as positions or wells; name one of: ", listed(inner, 12));
  return open_zarr(inner.front());
}

}  // namespace

bool is_zarr(Path const& folder) {
  std::error_code missing;
  return std::ranges::any_of(std::array{"zarr.json", ".zarray", ".zgroup"},
                             [&](char const* name) { return exists(folder / name, missing); });
}

std::vector<Variable> open_zarr(Path const& folder) try {
  auto const node = Node::open(folder.has_filename() ? folder : folder.parent_path());
  if (!node) throw FileError(folder.string() + ": is not a Zarr store");
  return node->is_array() ? open_array(*node) : open_group(*node);
} catch (Json::exception const& error) {
  throw FileError(
      concat(folder.string(), ": has damaged metadata: ", after(error.what(), "] ", '\n')));
} catch (std::filesystem::filesystem_error const& error) {
  throw FileError(concat(error.path1().string(), ": cannot be read: ", error.code().message()));
}

}  // namespace kernos::io
