#pragma once

// What a file says about its numbers. Every reader fills it, the jobs obey it, and the writers keep
// as much of it as their formats hold.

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

enum class AxisKind { unknown, x, y, z, time, channel, other };

struct Axis {
  std::int64_t size = 0;
  AxisKind kind = AxisKind::unknown;
  std::string name{};
  double step = 0;                    ///< a cell's length in the place's unit; 0 if unknown
  WorldVector direction{};            ///< from one cell to the next; 0 if unknown or uneven
  std::vector<double> coordinates{};  ///< of the cells' centres, if the file lists them
  std::vector<std::string> labels{};  ///< of channels, bands or stations
  Attributes attributes{};            ///< of the coordinates

  bool operator==(Axis const&) const = default;
};

/// A coordinate reference system, with its vertical datum if it has one.
struct Crs {
  std::string definition;   ///< as GDAL reads it; empty if the system is unknown
  bool geographic = false;  ///< x and y are longitude and latitude, in degrees

  bool operator==(Crs const&) const = default;
};

/// One coordinate of each cell of a swath or a mesh, or of each station.
struct Position {
  std::string name;
  std::vector<std::string> axes;  ///< the names of those along which it varies
  std::vector<double> values;

  bool operator==(Position const&) const = default;
};

/// Where a NIfTI image lies, in the terms of its header.
struct NiftiPlacement {
  int qform_code = 0, sform_code = 0;
  std::array<double, 3> quaternion{}, offset{};
  double qfac = 1, slice_thickness = 1;  ///< the qform needs the thickness even of one slice
  std::array<double, 12> sform{};
  bool is_outdated = false;  ///< the image was cut or rescaled, and only the codes still hold

  bool operator==(NiftiPlacement const&) const = default;
};

/// The resolution of a scan or a print.
struct Resolution {
  double x = 0, y = 0;
  bool metric = false;  ///< pixels per centimetre, not per inch

  bool operator==(Resolution const&) const = default;
};

/// What a place's origin and its axes' directions refer to.
enum class World { none, map, scanner, stage };

struct Place {
  World world = World::none;
  WorldVector origin{};  ///< the outer corner of the first cell
  std::string unit{};    ///< of the axes' steps, such as "um"; empty if unknown
  Crs crs{};
  Attributes grid_mapping{};          ///< the CRS as a netCDF file spelt it
  std::vector<Position> positions{};  ///< x, y and perhaps z, where the axes do not give them
  std::optional<NiftiPlacement> nifti{};
  std::optional<Resolution> resolution{};

  bool operator==(Place const&) const = default;
};

struct Description {
  std::vector<Axis> axes;
  Place place{};
  std::string name{};
  Attributes attributes{};
  std::optional<double> nodata{};  ///< the file's code for what is missing, unless it scales
  bool holds_classes = false;      ///< it has a palette, categories or flag values
  std::vector<Colour> palette{};

  bool operator==(Description const&) const = default;
};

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
