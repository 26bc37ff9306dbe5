#pragma once

#include <optional>

#include "io/files.hpp"

namespace kernos::io {

struct Streamlines {
  std::vector<float> points;  // x, y, z in world mm
  std::vector<std::int64_t> offsets{0};

  std::int64_t size() const { return std::ssize(offsets) - 1; }
  ArrayRef points_ref() const { return detail::row_major_ref(points.data(), {offsets.back(), 3}); }
  ArrayRef offsets_ref() const {
    return detail::row_major_ref(offsets.data(), {std::ssize(offsets)});
  }
};

/// Streams an MRtrix tractogram.
class TckReader {
 public:
  explicit TckReader(Path file);

  /// What the header says; the data has the last word.
  std::optional<std::int64_t> stated_count() const { return stated_count_; }
  double share_read() const { return static_cast<double>(position_) / static_cast<double>(size_); }

  /// Replaces `batch` by the next whole streamlines, of about that many points; false after the
  /// last.
  bool read(Streamlines& batch, std::int64_t points);

 private:
  void read_header();
  void append_points(std::vector<float>& values, std::int64_t points);

  Path file_;
  std::ifstream in_;
  std::optional<std::int64_t> stated_count_;
  std::int64_t size_ = 0, position_ = 0;
  bool doubles_ = false, swapped_ = false, ended_ = false;
  std::vector<float> unfinished_;
};

void write_tck(PendingFile const& file, Streamlines const& streamlines);

}  // namespace kernos::io
