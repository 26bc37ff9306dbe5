#include "io/capture.hpp"

namespace kernos::io {

std::int64_t Card::lines_in(std::int64_t bytes) const {
  std::int64_t const lines = bytes / line_bytes(), used = end_used - first_used;
  return lines / field_lines * used +
         std::clamp<std::int64_t>(lines % field_lines - first_used, 0, used);
}

std::int64_t CaptureReader::read(Array const& lines) {
  std::int64_t count = 0;
  while (count < lines.shape().front() && in_.good()) {
    // A line that is not used is overwritten by the next.
    in_.read(reinterpret_cast<char*>(lines.data()) + count * card_.line_bytes(),
             card_.line_bytes());
    if (in_.gcount() < card_.line_bytes()) {
      leftover_ = in_.gcount();
      break;
    }
    count += line_in_field_ >= card_.first_used && line_in_field_ < card_.end_used;
    line_in_field_ = (line_in_field_ + 1) % card_.field_lines;
  }
  require<FileError>(!in_.bad(), "the capture cannot be read to its end");
  return count;
}

void CaptureReader::seek(std::int64_t used_lines) {
  int const used = card_.end_used - card_.first_used;
  line_in_field_ = card_.first_used + static_cast<int>(used_lines % used);
  in_.seekg((used_lines / used * card_.field_lines + line_in_field_) * card_.line_bytes());
}

}  // namespace kernos::io
