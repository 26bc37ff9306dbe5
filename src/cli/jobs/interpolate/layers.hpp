#pragma once

// What the writers share: the arrays of a result, and its strips in order.

#include "cli/jobs/interpolate/writers.hpp"

namespace kernos::cli::interpolate {

using Sink = std::function<void(Strip const&)>;

void each_own_strip(Run& run, Job const& job, Strips& strips, Sink const& sink);

/// Hands rank 0 the strips of all ranks, in order.
void each_strip(Run& run, Job const& job, Strips& strips, Sink const& sink);

/// One of a strip's arrays.
struct Layer {
  char const* name;
  Array Strip::*array;
};

std::vector<Layer> layers_of(Job const& job);

/// One number for each target: a band of a raster, or a column of a table.
struct Plane {
  std::string name;
  Array Strip::*array;
  std::int64_t part;  // the field, or the rank

  io::ArrayRef in(Strip const& strip, Job const& job) const;
};

std::vector<Plane> planes_of(Job const& job);

/// Copies adjacent values or classes into part of an array, with `nodata` where there is none. A
/// real value that equals the code moves by its last bit, so that it is not taken for missing.
void convert(io::ArrayRef const& from, Array const& to, std::int64_t first, double nodata);

/// Whether values or classes of that type need convert() at all.
bool needs_converting(ScalarType from, ScalarType to, double nodata);

void write_hdf5(Run& run, Output const& output, Job const& job, Strips& strips);

// These are for rank 0.
void write_netcdf(Run& run, io::PendingFile const& file, Job const& job, Strips& strips);
void write_geotiff(Run& run, io::PendingFile const& file, Job const& job, Strips& strips);
void write_png(Run& run, io::PendingFile const& file, Job const& job, Strips& strips);
void write_csv(Run& run, io::PendingFile const& file, Job const& job, Strips& strips);

}  // namespace kernos::cli::interpolate
