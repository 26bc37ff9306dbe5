#pragma once

// MRtrix's tractograms, whose points are in world mm.

#include "io/tractogram.hpp"

namespace kernos::io {

class TckReader : public TractogramReader {
 public:
  explicit TckReader(Path file);

  std::optional<std::int64_t> stated_count() const override { return stated_count_; }
  void keep_share(detail::Share share) override;
  bool read(Streamlines& batch, std::int64_t points) override;

 private:
  void read_header();
  std::int64_t point_bytes() const { return doubles_ ? 24 : 12; }
  /// The byte at which the first streamline from there on begins, or else the file's size.
  std::int64_t next_streamline(std::int64_t byte);
  void append_points(std::vector<float>& values, std::int64_t points);

  Path file_;
  std::ifstream in_;
  std::optional<std::int64_t> stated_count_;
  std::int64_t size_ = 0, position_ = 0, end_ = size_;
  bool doubles_ = false, swapped_ = false, ended_ = false;
  std::vector<float> unfinished_;
};

/// Writes Float32LE, a streamline at a time.
class TckWriter {
 public:
  TckWriter(PendingFile const& file, std::int64_t count);

  void append(std::span<float const> points);
  /// Must be called before the file is committed.
  void finish();

 private:
  void write(std::span<float const> values);

  Path name_;
  std::ofstream out_;
};

void write_tck(PendingFile const& file, Streamlines const& streamlines);

}  // namespace kernos::io
