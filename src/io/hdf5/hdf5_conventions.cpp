#include "io/hdf5/hdf5_conventions.hpp"

#include "io/cf/cf.hpp"

namespace kernos::io {
Conventions::Conventions(Hdf5 const& dataset, std::optional<ScalarType> own)
    : stored_type(own), value_type(own) {
  if (own) follow_netcdf(dataset, *own);
  if (dataset.has_attribute("MATLAB_class")) follow_matlab(dataset);
}

void Conventions::follow_matlab(Hdf5 const& dataset) {
  reversed = true;
  // Text, objects and empty arrays are stored as integers too, but those are not their values.
  auto const kind = dataset.text("MATLAB_class");
  bool const empty = dataset.has_attribute("MATLAB_empty");
  bool const numeric = kind == "double" || kind == "single" || kind == "logical" ||
                       kind.starts_with("int") || kind.starts_with("uint");
  if (numeric && stored_type && !empty) return;
  other_content = empty     ? "an empty MATLAB array"
                  : numeric ? "a complex MATLAB array"
                            : concat("a MATLAB ", kind);
  stored_type = value_type = {};
}

void Conventions::follow_netcdf(Hdf5 const& dataset, ScalarType own) {
  is_axis = dataset.text("CLASS") == "DIMENSION_SCALE";
  if (is_axis && dataset.text("NAME").starts_with("This is a netCDF dimension but not")) {
    other_content = "a netCDF dimension";
    stored_type = value_type = {};
    return;
  }
  // Elsewhere, as in cosmology, scale_factor may mean something else.
  bool const has_axes = dataset.has_attribute("DIMENSION_LIST");
  if (!is_axis && !has_axes && !dataset.has_attribute("_FillValue")) return;
  auto const attributes = dataset.attributes();
  stored_type = value_type = cf::meant_type(attributes, own);
  // Plain integers in a table may well use their whole range.
  packing = cf::packing_of(attributes, own,
                           has_axes && (!is_integer(own) || attributes.contains("scale_factor")));
  if (packing.changes()) value_type = real_type_for(packing.type_for(own));
}

}  // namespace kernos::io
