#include "io/tck.hpp"

#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <sstream>

namespace kernos::io {

TckReader::TckReader(Path file)
    : file_(std::move(file)),
      in_(open_input(file_)),
      size_(static_cast<std::int64_t>(file_size(file_))) {
  read_header();
}

void TckReader::read_header() {
  std::string line(13, '\0');
  in_.read(line.data(), std::ssize(line));
  require_in(file_, line == "mrtrix tracks",
             "does not begin with 'mrtrix tracks'; expected a .tck tractogram, or a name that ends "
             "in .trk");
  std::map<std::string, std::string> keys;
  for (std::string word; word != "END";) {
    require_in(file_, std::getline(in_, line).good(),
               "is cut off in its header; expected a line END");
    word.clear();
    std::istringstream(line) >> word;
    auto const colon = line.find(':');
    if (colon != std::string::npos)
      keys[lower_case(word.substr(0, word.find(':')))] = lower_case(line.substr(colon + 1));
  }

  std::string datatype, dot;
  std::istringstream(keys["datatype"]) >> datatype;
  doubles_ = datatype.starts_with("float64");
  require_in(file_,
             datatype.size() == 9 && (doubles_ || datatype.starts_with("float32")) &&
                 (datatype.ends_with("le") || datatype.ends_with("be")),
             "its datatype is '", datatype,
             "'; expected Float32LE, Float32BE, Float64LE or Float64BE");
  swapped_ = datatype.ends_with("le") != (std::endian::native == std::endian::little);
  std::istringstream(keys["file"]) >> dot >> position_;
  require_in(file_, dot == "." && position_ >= in_.tellg() && position_ <= size_,
             "its header says 'file:", keys["file"],
             "'; expected '. OFFSET' with an offset within the file");
  in_.seekg(position_);
  if (std::int64_t count = 0; std::istringstream(keys["count"]) >> count) stated_count_ = count;
}

void TckReader::append_points(std::vector<float>& values, std::int64_t points) {
  std::int64_t const width = doubles_ ? 8 : 4,
                     count = 3 * std::min(points, (end_ - position_) / point_bytes());
  require_in(file_, count > 0, "is cut off at byte ", size_,
             "; expected the infinite point that ends a .tck file");
  std::size_t const first = values.size();
  values.resize(first + count);
  std::vector<double> wide(doubles_ ? count : 0);
  char* const bytes =
      doubles_ ? reinterpret_cast<char*>(wide.data()) : reinterpret_cast<char*>(&values[first]);
  require_in(file_, in_.read(bytes, count * width).good(), "cannot be read at byte ", position_);
  position_ += count * width;
  for (std::int64_t i = 0; swapped_ && i < count; ++i)
    std::reverse(bytes + i * width, bytes + (i + 1) * width);
  std::ranges::transform(wide, &values[first], [](double x) { return static_cast<float>(x); });
}

std::int64_t TckReader::next_streamline(std::int64_t byte) {
  in_.seekg(position_ = byte - point_bytes());
  for (std::vector<float> point; position_ + point_bytes() <= size_; point.clear()) {
    append_points(point, 1);
    if (std::isnan(point[0])) break;
  }
  return position_ + point_bytes() <= size_ ? position_ : size_;
}

void TckReader::keep_share(detail::Share share) {
  if (share.count == 1) return;
  std::int64_t const first = position_;
  auto const own = share.of((size_ - first) / point_bytes());
  auto const boundary = [&](std::int64_t point) {
    return point == 0 ? first : next_streamline(first + point * point_bytes());
  };
  std::int64_t const begin = boundary(own.begin);
  end_ = own.end == 0 ? size_ : boundary(own.end);
  in_.seekg(position_ = begin);
  ended_ = begin == end_ && share.index > 0;
}

bool TckReader::read(Streamlines& batch, std::int64_t points) {
  auto& values = batch.points;
  values.assign(unfinished_.begin(), unfinished_.end());
  batch.offsets.assign(1, 0);
  while (!ended_ && batch.size() == 0) {
    // Closes up the points, leaving out the NaN that ends each streamline.
    std::size_t kept = values.size();
    append_points(values, points);
    for (std::size_t i = kept; i < values.size() && !ended_; i += 3) {
      ended_ = std::isinf(values[i]);
      auto const so_far = static_cast<std::int64_t>(kept / 3);
      if (std::isfinite(values[i])) {
        std::memmove(&values[kept], &values[i], 3 * sizeof(float));
        kept += 3;
      } else if (!ended_ || so_far > batch.offsets.back()) {
        batch.offsets.push_back(so_far);
      }
    }
    values.resize(kept);
    require_in(file_, !ended_ || end_ == size_,
               "has more streamlines after the infinite point that ends it; read it on one rank");
    ended_ |= position_ == end_ && end_ < size_;
  }
  unfinished_.assign(values.begin() + 3 * batch.offsets.back(), values.end());
  return batch.size() > 0;
}

TckWriter::TckWriter(PendingFile const& file, std::int64_t count)
    : name_(file.target()), out_(file.path(), std::ios::binary) {
  static_assert(std::endian::native == std::endian::little);
  auto header = concat("mrtrix tracks\ndatatype: Float32LE\ncount: ", count, "\nfile: . 96\nEND\n");
  header.resize(96);
  out_ << header;
}

void TckWriter::write(std::span<float const> values) {
  out_.write(reinterpret_cast<char const*>(values.data()),
             static_cast<std::streamsize>(values.size_bytes()));
  require_in(name_, out_.good(), "cannot be written: ", std::strerror(errno));
}

void TckWriter::append(std::span<float const> points) {
  constexpr float mark = std::numeric_limits<float>::quiet_NaN();
  write(points);
  write(std::array{mark, mark, mark});
}

void TckWriter::finish() {
  constexpr float mark = std::numeric_limits<float>::infinity();
  write(std::array{mark, mark, mark});
  out_.close();
  require_in(name_, out_.good(), "cannot be written: ", std::strerror(errno));
}

void write_tck(PendingFile const& file, Streamlines const& streamlines) {
  TckWriter writer(file, streamlines.size());
  for (std::int64_t i = 0; i < streamlines.size(); ++i) writer.append(streamlines.points_of(i));
  writer.finish();
}

}  // namespace kernos::io
