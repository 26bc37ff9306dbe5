#include "io/geo/las.hpp"

#include <cmath>
#include <cstring>

#include "core/arrays/scalars.hpp"

namespace kernos::io {
namespace {

template <class T>
T load(char const* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

/// Where the header has its entries.
namespace header {
constexpr int encoding = 6, major = 24, minor = 25, bytes = 94, points_start = 96, records = 100,
              format = 104, record_bytes = 105, points = 107, scale = 131, origin = 155,
              least_bytes = 227, late_records_start = 235, late_records = 243, wide_points = 247;
}

/// Where the description of an extra field has its entries.
namespace extra {
constexpr int type = 2, options = 3, name = 4, no_data = 40, scale = 112, origin = 136, bytes = 192;
}

}  // namespace

ClassSet class_set(std::vector<std::int64_t> const& classes) {
  constexpr int low_noise = 7, high_noise = 18;
  if (classes.empty()) return ClassSet().set().reset(low_noise).reset(high_noise);
  ClassSet set;
  for (auto const code : classes) {
    require<OptionError>(code >= 0 && code < 256, "a class is ", code, "; expected 0 to 255");
    set.set(code);
  }
  return set;
}

double LasFile::Field::of(char const* record) const {
  if (mask != 0) return static_cast<unsigned char>(record[offset]) >> shift & mask;
  auto const stored = detail::visit_scalar(
      type, [&]<class T>(T) { return static_cast<double>(load<T>(record + offset)); });
  return stored == missing ? std::nan("") : stored * scale + origin;
}

LasFile::LasFile(Path const& file) : name_(file), file_(file) {
  auto const bytes = file_.bytes();
  require_in(file, bytes.starts_with("LASF") && bytes.size() >= header::least_bytes,
             "has no valid header; expected a LAS file");
  int const major = load<std::uint8_t>(&bytes[header::major]),
            minor = load<std::uint8_t>(&bytes[header::minor]),
            format = load<std::uint8_t>(&bytes[header::format]) % 64;
  format_ = format;
  is_compressed_ = load<std::uint8_t>(&bytes[header::format]) >= 64;
  require_in(file, major == 1 && minor <= 4 && format < std::ssize(point_formats), "is LAS ", major,
             ".", minor, " with point format ", format,
             "; expected LAS 1.0 to 1.4 with a format up to 10");
  first_byte_ = load<std::uint32_t>(&bytes[header::points_start]);
  record_bytes_ = load<std::uint16_t>(&bytes[header::record_bytes]);
  require_in(file,
             first_byte_ >= (minor == 4 ? header::wide_points + 8 : header::least_bytes) &&
                 first_byte_ <= std::ssize(bytes) && record_bytes_ >= point_formats[format].bytes,
             "is cut off or damaged in its header; copy or save it again");

  std::uint64_t claimed = minor == 4 ? load<std::uint64_t>(&bytes[header::wide_points]) : 0;
  if (claimed == 0) claimed = load<std::uint32_t>(&bytes[header::points]);
  std::uint64_t const present = (bytes.size() - first_byte_) / record_bytes_;
  require_in(file, !is_compressed_ || claimed <= UINT32_MAX, "has ", claimed,
             " points; the limit for LAZ is 2^32 - 1");
  require_in(file, is_compressed_ || claimed <= present, "is cut off: it has ", present,
             " points, and its header promises ", claimed, "; copy or save it again");
  size_ = static_cast<std::int64_t>(claimed);
  list_fields(format);
  list_extra_bytes(point_formats[format].bytes);
  if (is_compressed_ && size_ > 0) require_chunk_table();
}

/// LASzip crashes when it seeks without one. Its place stands before the points, or at the end of a
/// file that was written to a pipe.
void LasFile::require_chunk_table() const {
  auto const bytes = file_.bytes(), method = record("laszip encoded", 22204);
  if (method.size() < 2 || load<std::uint16_t>(method.data()) < 2) return;
  auto const last = std::ssize(bytes) - 8;
  auto place = first_byte_ <= last ? load<std::int64_t>(&bytes[first_byte_]) : 0;
  if (place == -1) place = load<std::int64_t>(&bytes[last]);
  require_in(name_, place > first_byte_ + 8 && place <= last,
             "is cut off or damaged: it lacks its table of chunks; copy or save it again");
}

std::string_view LasFile::record(std::string_view owner, int id) const {
  auto const file = file_.bytes();
  std::string_view found;
  auto const search = [&]<class Length>(Length, std::uint64_t at, std::uint32_t count) {
    constexpr std::size_t head = 52 + sizeof(Length);
    for (; count > 0; --count) {
      require_in(
          name_,
          at <= file.size() - head && load<Length>(&file[at + 20]) <= file.size() - head - at,
          "is cut off or damaged in its variable-length records; copy or save it again");
      auto const content = file.substr(at + head, load<Length>(&file[at + 20]));
      if (file.substr(at + 2).starts_with(owner) && load<std::uint16_t>(&file[at + 18]) == id)
        found = content;
      at += head + content.size();
    }
  };
  search(std::uint16_t{}, load<std::uint16_t>(&file[header::bytes]),
         load<std::uint32_t>(&file[header::records]));
  if (file[header::minor] == 4) {
    search(std::uint64_t{}, load<std::uint64_t>(&file[header::late_records_start]),
           load<std::uint32_t>(&file[header::late_records]));
  }
  return found;
}

Crs LasFile::crs() const {
  auto const projection = [&](int id) { return record("LASF_Projection", id); };
  auto const keys = projection(34735), padded = projection(2112),
             wkt = trimmed(padded.substr(0, padded.find('\0')));
  bool const prefers_text = (file_.bytes()[header::encoding] & 16) != 0;
  return naming_file(name_, [&] {
    if (wkt.ends_with(']') && (prefers_text || keys.empty())) return crs_from(std::string(wkt));
    return keys.size() > 8 ? crs_from_keys(keys, projection(34736), projection(34737)) : Crs{};
  });
}

void LasFile::add(std::string const& name, Field const& field) {
  names_.push_back(name);
  fields_.push_back(field);
}

void LasFile::list_fields(int format) {
  auto const bits = [](int offset, int shift, int count) {
    return Field{offset, ScalarType::u8, shift, (1 << count) - 1};
  };
  for (int axis = 0; axis < 3; ++axis) {
    auto const scale = load<double>(&file_.bytes()[header::scale + 8 * axis]),
               origin = load<double>(&file_.bytes()[header::origin + 8 * axis]);
    require_in(name_, scale != 0 && std::isfinite(scale + origin), "has the scale ", scale,
               " and the offset ", origin, " in its header; copy or save it again");
    add(std::string(1, "xyz"[axis]), {4 * axis, ScalarType::i32, 0, 0, scale, origin});
  }

  bool const wide = format >= 6, has_flags = file_.bytes()[header::minor] > 0;
  class_ = wide ? bits(16, 0, 8) : bits(15, 0, has_flags ? 5 : 8);
  withheld_ = wide ? bits(15, 2, 1) : bits(15, has_flags ? 7 : 8, 1);
  add("intensity", {12, ScalarType::u16});
  add("classification", class_);
  add("return_number", bits(14, 0, wide ? 4 : 3));
  add("number_of_returns", wide ? bits(14, 4, 4) : bits(14, 3, 3));
  add("user_data", {17});
  add("point_source_id", {wide ? 20 : 18, ScalarType::u16});
  auto const& has = point_formats[format];
  if (has.time != 0) add("gps_time", {has.time, ScalarType::f64});
  if (has.colour != 0) {
    add("red", {has.colour, ScalarType::u16});
    add("green", {has.colour + 2, ScalarType::u16});
    add("blue", {has.colour + 4, ScalarType::u16});
  }
  if (has.infrared != 0) add("nir", {has.infrared, ScalarType::u16});
  add("index", {-1});
}

void LasFile::list_extra_bytes(int offset) {
  for (auto rest = record("LASF_Spec", 4); rest.size() >= extra::bytes;
       rest.remove_prefix(extra::bytes)) {
    // 0 is padding, 1 to 10 are numbers, and the rest are pairs and triples, which LAS has given
    // up.
    int const kind = load<std::uint8_t>(&rest[extra::type]),
              options = load<std::uint8_t>(&rest[extra::options]);
    Field field{offset, static_cast<ScalarType>((kind + 9) % 10)};
    offset += kind == 0 ? options : static_cast<int>(size_of(field.type)) * ((kind + 9) / 10);
    if (kind == 0 || kind > 10 || offset > record_bytes_) continue;
    char const* const code = &rest[extra::no_data];
    if ((options & 1) != 0) {
      field.missing = field.type == ScalarType::f32 ? static_cast<float>(load<double>(code))
                      : !is_integer(field.type)     ? load<double>(code)
                      : is_signed_integer(field.type)
                          ? static_cast<double>(load<std::int64_t>(code))
                          : static_cast<double>(load<std::uint64_t>(code));
    }
    if ((options & 8) != 0) field.scale = load<double>(&rest[extra::scale]);
    if ((options & 16) != 0) field.origin = load<double>(&rest[extra::origin]);
    auto const name = rest.substr(extra::name, 32);
    add(std::string(name.substr(0, name.find('\0'))), field);
  }
}

std::vector<detail::Interval> LasFile::parts_of(detail::Interval points, int threads) const {
  // LAZ is mostly in chunks of 50,000 points, and a part that begins within one decodes it twice.
  constexpr std::int64_t chunk = 50000;
  std::int64_t const length =
      chunk *
      (is_compressed_ ? std::clamp<std::int64_t>(points.size() / chunk / threads / 2, 1, 20) : 1);
  std::vector<detail::Interval> parts;
  for (std::int64_t begin = points.begin; begin < points.end; begin = parts.back().end)
    parts.push_back({begin, std::min(points.end, (begin / length + 1) * length)});
  return parts;
}

LasFile::Part LasFile::read(detail::Interval points, std::vector<Columns> const& groups,
                            ClassSet const& wanted, std::int64_t first_index) const {
  Part part;
  std::vector<std::string> named;
  for (auto const& group : groups) {
    part.groups.emplace_back().reserve(points.size() * group.size());
    for (auto const column : group) named.push_back(names_.at(column));
  }
  std::int64_t index = first_index + points.begin;
  auto const take = [&](std::string_view records) {
    for (; !records.empty(); records.remove_prefix(record_bytes_), ++index) {
      char const* const record = records.data();
      if (withheld_.of(record) != 0) continue;
      auto const code = static_cast<std::size_t>(class_.of(record));
      part.classes.set(code);
      for (std::size_t g = 0; g < groups.size() && wanted[code]; ++g) {
        for (auto const column : groups[g])
          part.groups[g].push_back(fields_[column].offset < 0 ? static_cast<double>(index)
                                                              : fields_[column].of(record));
      }
    }
  };
  if (is_compressed_) {
    unpack_laz(name_, points, format_, record_bytes_, named, take);
  } else {
    auto const records = file_.bytes().substr(first_byte_ + points.begin * record_bytes_,
                                              points.size() * record_bytes_);
    take(records);
    file_.release(records);
  }
  for (auto& group : part.groups) group.shrink_to_fit();
  return part;
}

}  // namespace kernos::io
