#include "io/tck.hpp"

#include <bit>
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
             "does not begin with 'mrtrix tracks'; expected a .tck tractogram");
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
                     count = 3 * std::min(points, (size_ - position_) / (3 * width));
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
  }
  unfinished_.assign(values.begin() + 3 * batch.offsets.back(), values.end());
  return batch.size() > 0;
}

void write_tck(PendingFile const& file, Streamlines const& streamlines) {
  std::string content = concat("mrtrix tracks\ndatatype: Float32",
                               std::endian::native == std::endian::little ? "LE" : "BE",
                               "\ncount: ", streamlines.size(), "\nfile: . 96\nEND\n");
  content.resize(96);
  auto const append = [&](float const* values, std::int64_t points) {
    content.append(reinterpret_cast<char const*>(values), 3 * points * sizeof(float));
  };
  auto const append_marker = [&](float marker) {
    append(std::array{marker, marker, marker}.data(), 1);
  };
  for (std::int64_t i = 0; i < streamlines.size(); ++i) {
    append(streamlines.points.data() + 3 * streamlines.offsets[i],
           streamlines.offsets[i + 1] - streamlines.offsets[i]);
    append_marker(std::numeric_limits<float>::quiet_NaN());
  }
  append_marker(std::numeric_limits<float>::infinity());
  file.write(content);
}

}  // namespace kernos::io
