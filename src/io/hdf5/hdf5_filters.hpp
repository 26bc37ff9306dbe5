#pragma once

// The compressions that HDF5 itself lacks: h5py's lzf, zstd and Blosc.

#include "io/base/codecs.hpp"
#include "io/hdf5/hdf5_handles.hpp"

namespace kernos::io {

/// That of a filter, if this build has it.
std::optional<Codec> codec_of(H5Z_filter_t filter);

/// Lets HDF5 read with one of those, if it has no plugin for it.
void register_filter(H5Z_filter_t filter);

}  // namespace kernos::io
