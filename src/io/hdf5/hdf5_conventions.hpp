#pragma once

// What MATLAB and netCDF say about a dataset in its attributes.

#include "io/base/packing.hpp"
#include "io/hdf5/hdf5.hpp"

namespace kernos::io {

struct Conventions {
  /// `own` is the type in which the dataset is stored, if it holds numbers.
  Conventions(Hdf5 const& dataset, std::optional<ScalarType> own);

  /// Of the stored numbers, and of the values that they stand for. None unless there are values.
  std::optional<ScalarType> stored_type, value_type;
  std::string other_content = "text or records";
  Packing packing;
  bool reversed = false;  // the axes are stored in reverse
  bool is_axis = false;   // it gives the coordinates of other datasets

 private:
  void follow_matlab(Hdf5 const& dataset);
  void follow_netcdf(Hdf5 const& dataset, ScalarType own);
};

}  // namespace kernos::io
