// LAZ and COPC, through LASzip.

#include <cstring>

#include <laszip/laszip_api.h>

#include "io/geo/las.hpp"

namespace kernos::io {
namespace {

/// The formats of LAS 1.4 compress each field apart, so those that are not wanted cost nothing.
laszip_U32 layers_of(std::vector<std::string> const& names) {
  static std::map<std::string, laszip_U32> const known{
      {"x", 0},
      {"y", 0},
      {"index", 0},
      {"return_number", 0},
      {"number_of_returns", 0},
      {"classification", 0},
      {"z", laszip_DECOMPRESS_SELECTIVE_Z},
      {"intensity", laszip_DECOMPRESS_SELECTIVE_INTENSITY}};
  laszip_U32 layers =
      laszip_DECOMPRESS_SELECTIVE_CLASSIFICATION | laszip_DECOMPRESS_SELECTIVE_FLAGS;
  for (auto const& name : names)
    layers |= known.contains(name) ? known.at(name) : laszip_DECOMPRESS_SELECTIVE_ALL;
  return layers;
}

void lay_out(laszip_point const& point, int format, std::span<char> record) {
  auto const put = [&](int offset, auto value) {
    std::memcpy(&record[offset], &value, sizeof value);
  };
  auto const put_byte = [&](int offset, int value) { record[offset] = static_cast<char>(value); };
  bool const wide = format >= 6;
  put(0, std::array{point.X, point.Y, point.Z});
  put(12, point.intensity);
  put_byte(14, wide ? point.extended_return_number | point.extended_number_of_returns << 4
                    : point.return_number | point.number_of_returns << 3);
  put_byte(15, wide ? point.extended_classification_flags
                    : point.classification | point.withheld_flag << 7);
  put_byte(16, point.extended_classification);
  put_byte(17, point.user_data);
  put(wide ? 20 : 18, point.point_source_ID);
  auto const& has = point_formats.at(format);
  if (has.time != 0) put(has.time, point.gps_time);
  if (has.colour != 0) put(has.colour, std::array{point.rgb[0], point.rgb[1], point.rgb[2]});
  if (has.infrared != 0) put(has.infrared, point.rgb[3]);
  std::copy_n(point.extra_bytes,
              std::min<std::int64_t>(point.num_extra_bytes, std::ssize(record) - has.bytes),
              record.begin() + has.bytes);
}

}  // namespace

void unpack_laz(Path const& file, detail::Interval points, int format, std::int64_t record_bytes,
                std::vector<std::string> const& named,
                std::function<void(std::string_view)> const& take) {
  laszip_POINTER made = nullptr;
  if (laszip_create(&made) != 0) throw std::bad_alloc();
  std::shared_ptr<void> const reader(made, [](void* open) {
    laszip_close_reader(open);
    laszip_destroy(open);
  });
  auto const check = [&](laszip_I32 status) {
    if (status == 0) return;
    laszip_CHAR* reason = nullptr;
    laszip_get_error(made, &reason);
    throw FileError(concat(file.string(), ": is cut off or damaged: LASzip failed in ",
                           excerpt(reason != nullptr ? reason : "reading"),
                           "; copy or save it again"));
  };
  laszip_BOOL is_compressed = 0;
  laszip_point* point = nullptr;
  check(laszip_decompress_selective(made, layers_of(named)));
  check(laszip_open_reader(made, file.c_str(), &is_compressed));
  check(laszip_get_point_pointer(made, &point));
  if (points.begin > 0) check(laszip_seek_point(made, points.begin));

  constexpr std::int64_t batch = 256;
  std::string records;
  for (std::int64_t first = points.begin; first < points.end; first += batch) {
    records.resize(std::min(batch, points.end - first) * record_bytes);
    for (std::size_t at = 0; at < records.size(); at += record_bytes) {
      check(laszip_read_point(made));
      lay_out(*point, format, std::span(records).subspan(at, record_bytes));
    }
    take(records);
  }
}

}  // namespace kernos::io
