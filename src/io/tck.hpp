#pragma once

// MRtrix's tractograms, whose points are in world mm.

#include "io/tractogram.hpp"

namespace kernos::io {

class TckReader : public TractogramReader {
 public:
  explicit TckReader(Path file);

  std::optional<std::int64_t> stated_count() const override { return stated_count_; }
  bool read(Streamlines& batch, std::int64_t points) override;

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
