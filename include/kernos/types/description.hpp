#pragma once

/// \file
/// What a file says about its numbers. Every reader fills in a Description, the jobs obey it, and
/// the writers keep as much of it as their formats hold.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <kernos/detail/option.hpp>

namespace kernos::io {

/// Text or numbers, under the names of the CF conventions, such as `units` and `calendar`.
using Attributes =
    std::map<std::string, std::variant<std::string, std::vector<double>, std::vector<float>>>;

/// Red, green and blue.
using Colour = std::array<std::uint8_t, 3>;

/// A point or a displacement in the world: x, y and z.
using WorldVector = std::array<double, 3>;

/// What an axis runs along.
enum class AxisKind { unknown, x, y, z, time, channel, other };

/// One axis of an array.
struct Axis {
  std::int64_t size = 0;              ///< The number of cells.
  AxisKind kind = AxisKind::unknown;  ///< What it runs along.
  std::string name{};                 ///< Its name in the file.
  double step = 0;                    ///< A cell's length in the place's unit; 0 if unknown.
  WorldVector direction{};            ///< From one cell to the next; 0 if unknown or uneven.
  std::vector<double> coordinates{};  ///< The cells' centres, if the file lists them.
  std::vector<std::string> labels{};  ///< The names of its channels, bands or stations.
  Attributes attributes{};            ///< The attributes of the coordinates.

  bool operator==(Axis const&) const = default;
};

/// A coordinate reference system, with its vertical datum if it has one.
struct Crs {
  std::string definition;   ///< The system as GDAL reads it; empty if it is unknown.
  bool geographic = false;  ///< Whether x and y are longitude and latitude, in degrees.

  bool operator==(Crs const&) const = default;
};

/// One coordinate of each cell of a swath or a mesh, or of each station.
struct Position {
  std::string name;               ///< The coordinate's name in the file.
  std::vector<std::string> axes;  ///< The names of the axes along which it varies.
  std::vector<double> values;     ///< Its value at each place along those.

  bool operator==(Position const&) const = default;
};

/// Where a NIfTI image lies, in the terms of its header.
struct NiftiPlacement {
  int qform_code = 0,                  ///< The space that the qform refers to.
      sform_code = 0;                  ///< The space that the sform refers to.
  std::array<double, 3> quaternion{},  ///< The qform's rotation.
      offset{};                        ///< The qform's translation.
  double qfac = 1,                     ///< The qform's handedness.
      slice_thickness = 1;             ///< The qform needs it even for a single slice.
  std::array<double, 12> sform{};      ///< The sform's three rows of four.
  bool is_outdated = false;  ///< The image was cut or rescaled, and only the codes still hold.

  bool operator==(NiftiPlacement const&) const = default;
};

/// The resolution of a scan or a print.
struct Resolution {
  double x = 0,         ///< Along the rows.
      y = 0;            ///< Down the columns.
  bool metric = false;  ///< Whether they are pixels per centimetre, and not per inch.

  bool operator==(Resolution const&) const = default;
};

/// What a place's origin and its axes' directions refer to.
enum class World { none, map, scanner, stage };

/// Where an array lies in the world.
struct Place {
  World world = World::none;  ///< What the coordinates refer to.
  WorldVector origin{};       ///< The outer corner of the first cell.
  std::string unit{};         ///< The unit of the axes' steps, such as "um"; empty if unknown.
  Crs crs{};                  ///< The reference system of a map.
  Attributes grid_mapping{};  ///< That system as a netCDF file spelt it.
  std::vector<Position> positions{};       ///< x, y and perhaps z, where the axes do not give them.
  std::optional<NiftiPlacement> nifti{};   ///< A NIfTI header's own account.
  std::optional<Resolution> resolution{};  ///< The resolution of a scan or a print.

  bool operator==(Place const&) const = default;
};

/// All that a file says about one array.
struct Description {
  std::vector<Axis> axes;          ///< The slowest first.
  Place place{};                   ///< Where it lies.
  std::string name{};              ///< Its name in the file.
  Attributes attributes{};         ///< The attributes of its values.
  std::optional<double> nodata{};  ///< The file's code for what is missing, unless it scales.
  bool holds_classes = false;      ///< Whether it has a palette, categories or flag values.
  std::vector<Colour> palette{};   ///< The colour of each class.

  bool operator==(Description const&) const = default;
};

/// Selects part of a file, or gives the shape of a raw one.
struct ReadOptions {
  KERNOS_OPTION(std::string, select, {},
                "Take an index, a name or a range along axes, such as c=1,t=0,z=100:200");
  KERNOS_OPTION(std::vector<std::int64_t>, raw_shape, {},
                "Read a file without a header, of these extents, the slowest first", .least = 1);
  KERNOS_OPTION(std::string, raw_type, {},
                "Its type, such as uint16 or float32, or uint16be if it is big-endian");
  KERNOS_OPTION(std::int64_t, raw_offset, 0, "The bytes before its values", .least = 0);
};

}  // namespace kernos::io
