#pragma once

#include "cli/jobs/label/engine.hpp"

namespace kernos::cli::label {

/// Labels an HDF5 image with only one slab of it in each rank's memory. All of it is collective.
class Slabs {
 public:
  /// How many each rank needs, if a slab and its labels may take about that many bytes.
  static std::int64_t count(Ranks& ranks, io::ImageDataset const& image,
                            io::ImageDataset const* intensity, double bytes);

  /// `intensity` may be null. `size` is that count.
  Slabs(Run& run, Job const& job, Engine& engine, io::ImageDataset const& image,
        io::ImageDataset const* intensity, std::int64_t size);

  /// Returns the count.
  std::int64_t find();
  /// Either output may be null.
  void write(Output const* labels, io::ScalarType type, Output const* csv);

 private:
  Interval planes_of(std::int64_t slab) const;
  void read(std::int64_t slab);
  /// Makes this the engine's slab, and measures it if the job has statistics.
  TablePart load(std::int64_t slab);
  void write_slab(Blocks const& blocks, std::int64_t slab, io::ScalarType type,
                  TablePart const& part);

  Run& run_;
  Job const& job_;
  Engine& engine_;
  io::ImageDataset const &image_, *intensity_;
  Interval own_;
  std::int64_t size_, count_ = 0;
  io::Array pixels_;
};

/// About what labelling it whole takes.
double bytes_needed(io::ImageDataset const& image, io::ImageDataset const* intensity);

}  // namespace kernos::cli::label
