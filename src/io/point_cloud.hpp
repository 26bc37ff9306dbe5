#pragma once

#include "io/hdf5.hpp"

namespace kernos::io {

/// An HDF5 group with `points`, and `values` or `classes`.
class PointCloud {
 public:
  /// Without a path, or below a group without points, the only such group is taken.
  explicit PointCloud(std::string const& location);

  Array points() const { return group_.at("points").read(); }
  Array classes() const { return group_.at("classes").read(); }

  struct Fields {
    Array values;  // [point, field]
    std::string names;
  };

  /// The columns of `values` in a comma list of names, or of numbers from 0; all if it is empty.
  Fields fields(std::string const& wanted) const;

  /// The attribute `nodata` of a dataset.
  std::optional<double> nodata(std::string const& dataset) const;

 private:
  Hdf5 group_;
};

}  // namespace kernos::io
