#pragma once

// Part of the target Kernos::io. Every call throws FileError.

#include <filesystem>

#include <kernos/error.hpp>
#include <kernos/types/forest.hpp>
#include <kernos/types/teletext.hpp>

namespace kernos::io {

/// Writes a model as HDF5. An existing file is replaced only once the new one is whole.
void save_forest(std::filesystem::path const& file, Forest const& forest);

/// Reads a model from save_forest or `kernos forest fit`, and checks it.
Forest load_forest(std::filesystem::path const& file);

/// Writes a model for other programs, by the file's extension: .onnx, or .tl for Treelite.
void export_forest(std::filesystem::path const& file, Forest const& forest);

/// Reads hamming.dat, parity.dat and full.dat, in vhs-teletext's format.
teletext::Tables load_tables(std::filesystem::path const& directory);

/// Reads the model.h5 of `kernos teletext train`.
teletext::ChannelModel load_channel_model(std::filesystem::path const& file);

}  // namespace kernos::io
