#pragma once

#include <bitset>
#include <functional>

#include "core/ranks/share.hpp"
#include "io/base/mapped_file.hpp"
#include "io/geo/crs.hpp"
#include "io/table/columns.hpp"

namespace kernos::io {

using ClassSet = std::bitset<256>;

/// Those classes, or without any, all but the noise (7 and 18).
ClassSet class_set(std::vector<std::int64_t> const& classes);

/// A lidar file, of LAS 1.0 to 1.4, LAZ or COPC.
class LasFile {
 public:
  explicit LasFile(Path const& file);

  Path const& name() const { return name_; }
  /// The points stored, before any filter.
  std::int64_t size() const { return size_; }
  /// Needs GDAL if the file has one.
  Crs crs() const;
  /// x, y, z, intensity, classification, return_number, number_of_returns, user_data and
  /// point_source_id; gps_time, red, green, blue and nir if it has them; index, which is a point's
  /// place in the file; and those of its extra bytes.
  std::vector<std::string> const& names() const { return names_; }

  /// Some points, in parts that threads may read at once.
  std::vector<detail::Interval> parts_of(detail::Interval points, int threads) const;

  struct Part {
    std::vector<std::vector<double>> groups;  // [point, column] for each group of columns
    ClassSet classes;                         // that it has, wanted or not
  };

  /// Of the points in the wanted classes that are not flagged as withheld. `index` counts from
  /// `first_index` at the file's first point.
  Part read(detail::Interval points, std::vector<Columns> const& groups, ClassSet const& wanted,
            std::int64_t first_index = 0) const;

 private:
  /// Where a record holds a column.
  struct Field {
    int offset = 0;  // -1 for the index
    ScalarType type = ScalarType::u8;
    int shift = 0, mask = 0;  // of a few bits in a byte
    double scale = 1, origin = 0;
    std::optional<double> missing{};

    double of(char const* record) const;
  };

  void add(std::string const& name, Field const& field);
  void list_fields(int format);
  void list_extra_bytes(int offset);
  void require_chunk_table() const;
  /// The content of a variable-length record; empty if there is none.
  std::string_view record(std::string_view owner, int id) const;

  Path name_;
  MappedFile file_;
  std::int64_t size_ = 0, first_byte_ = 0, record_bytes_ = 0;
  int format_ = 0;
  bool is_compressed_ = false;
  std::vector<std::string> names_;
  std::vector<Field> fields_;
  Field class_, withheld_;
};

/// Where the records of each point format have their optional fields, and their least size.
struct PointFormat {
  int bytes, time, colour, infrared;
};
constexpr std::array<PointFormat, 11> point_formats{{{20, 0, 0, 0},
                                                     {28, 20, 0, 0},
                                                     {26, 0, 20, 0},
                                                     {34, 20, 28, 0},
                                                     {57, 20, 0, 0},
                                                     {63, 20, 28, 0},
                                                     {30, 22, 0, 0},
                                                     {36, 22, 30, 0},
                                                     {38, 22, 30, 36},
                                                     {59, 22, 0, 0},
                                                     {67, 22, 30, 36}}};

/// Calls take(records) with some of a LAZ file's points at a time, laid out as in LAS. Of the
/// fields, only the position, the class, the flags and those `named` are sure to be right.
void unpack_laz(Path const& file, detail::Interval points, int format, std::int64_t record_bytes,
                std::vector<std::string> const& named,
                std::function<void(std::string_view)> const& take);

}  // namespace kernos::io
