// Writes Zarr 2, which every reader has: a map as xarray does, and any other image as an OME-Zarr
// 0.4 of one level.

#include <cerrno>
#include <cstring>

#include "io/image/image_writers.hpp"
#include "io/zarr/zarr_array.hpp"

namespace kernos::io {
namespace {

using zarr::Json;

void put(PendingFile const& store, Path const& key, std::string_view bytes) {
  Path const file = store.path() / key;
  std::error_code shows_when_writing;
  create_directories(file.parent_path(), shows_when_writing);
  std::ofstream out(file, std::ios::binary);
  out << bytes;
  out.close();
  require_in(store.target(), out.good(), "cannot be written: ", std::strerror(errno));
}

void put_json(PendingFile const& store, Path const& key, Json const& json) {
  put(store, key, json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

/// `fill` is null for xarray, which would take any other for missing.
ChunkWriter create_array(PendingFile const& store, cf::Member const& member, Json const& fill) {
  ScalarType const type = member.type.value_or(ScalarType::u8);
  Path const folder = member.name;
  put_json(store, folder / ".zarray",
           {{"zarr_format", 2},
            {"shape", member.shape},
            {"chunks", chunk_shape_for(member.shape)},
            {"dtype", numpy_code(type)},
            {"compressor", {{"id", "zlib"}, {"level", 1}}},
            {"fill_value", fill},
            {"order", "C"},
            {"filters", nullptr},
            {"dimension_separator", "/"}});
  Json attributes = Json::object();
  if (fill.is_null()) attributes["_ARRAY_DIMENSIONS"] = member.dimensions;
  for (auto const& [key, value] : member.attributes) {
    auto const numbers = cf::numbers_in(member.attributes, key);
    attributes[key] = std::holds_alternative<std::string>(value)
                          ? Json(std::get<std::string>(value))
                      : numbers.size() == 1 ? Json(numbers[0])
                                            : Json(numbers);
  }
  put_json(store, folder / ".zattrs", attributes);
  return {member.shape, type,
          [&store, folder](Box const& chunk, std::span<std::byte const> stream) {
            Path key = folder;
            for (std::size_t i = 0; i < chunk.start.size(); ++i)
              key /= std::to_string(chunk.start[i] / chunk.shape[i]);
            put(store, key, {reinterpret_cast<char const*>(stream.data()), stream.size()});
          }};
}

Json pyramid_of(Description const& about) {
  std::map<std::string, char const*> const units{
      {"angstrom", "angstrom"}, {"nm", "nanometer"}, {"um", "micrometer"}, {"mm", "millimeter"},
      {"cm", "centimeter"},     {"m", "meter"},      {"km", "kilometer"},  {"inch", "inch"}};
  std::size_t const rank = about.axes.size();
  auto in_space = std::ssize(about.axes) - std::ranges::count_if(about.axes, is_not_space);
  Json axes, scale, translation;
  for (std::size_t i = 0; i < rank; ++i) {
    Axis const& axis = about.axes[i];
    bool const is_time = axis.kind == AxisKind::time;
    Json named{{"name", std::string(1, is_time              ? 't'
                                       : is_not_space(axis) ? 'c'
                                                            : "xyz"[--in_space])},
               {"type", is_time              ? "time"
                        : is_not_space(axis) ? "channel"
                                             : "space"}};
    if (axis.step > 0 && units.contains(about.place.unit))
      named["unit"] = units.at(about.place.unit);
    axes.push_back(named);
    scale.push_back(axis.step > 0 ? axis.step : 1);
    auto const d = static_cast<std::size_t>(axis.kind) - 1;
    translation.push_back(about.place.world == World::stage && d < 3
                              ? about.place.origin.at(d) + axis.direction.at(d) / 2
                              : 0);
  }
  Json const changes{{{"type", "scale"}, {"scale", scale}},
                     {{"type", "translation"}, {"translation", translation}}};
  return {{"version", "0.4"},
          {"name", about.name},
          {"axes", axes},
          {"datasets", Json::array({{{"path", "0"}, {"coordinateTransformations", changes}}})}};
}

}  // namespace

ImageWriter zarr_writer(PendingFile const& store, Description const& about, ScalarType type) {
  bool const is_map = about.place.world == World::map;
  std::vector<cf::Member> members{{"0", {}, shape_of(about), type}};
  if (is_map) members = cf::members_for({{about, type}});
  put_json(store, ".zgroup", {{"zarr_format", 2}});
  put_json(store, ".zattrs",
           is_map ? Json{{"Conventions", "CF-1.9"}}
                  : Json{{"multiscales", Json::array({pyramid_of(about)})}});
  for (auto const& member : members) {
    if (!member.read) continue;
    // The grid mapping has no axes, and only its attributes count.
    auto writer = create_array(store, member, nullptr);
    if (!member.shape.empty()) writer.append(member.read(Box::whole(member.shape)));
  }
  auto const chunks = std::make_shared<ChunkWriter>(
      create_array(store, members.front(), is_map ? Json() : Json(0)));
  return {[chunks](Array const& planes) { chunks->append(planes); }};
}

}  // namespace kernos::io
