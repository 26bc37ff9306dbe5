#pragma once

#include "io/hdf5/hdf5.hpp"

namespace kernos::io {

/// Where an object really lies, behind the soft and external links on its path. What cannot be
/// followed stays as it is.
Location follow_links(Location location);

/// Every place that reading an object, or those below it, may draw on: the object itself, the
/// targets of links, the sources of virtual datasets, and raw files that hold a dataset's values.
std::vector<Location> sources_of(Location const& location);

/// HDF5 gives fill values in silence for a source of a virtual dataset that it cannot find. This
/// throws a FileError instead. `dataset` is HDF5's identifier.
void require_virtual_sources(std::int64_t dataset, std::string const& name);

}  // namespace kernos::io
