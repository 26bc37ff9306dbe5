#pragma once

// The files of `kernos label`.

#include "cli/app/run.hpp"
#include "io/image/image_file.hpp"
#include "runtime/slabs.hpp"

namespace kernos::cli::label {

using runtime::Table;
using runtime::TablePart;

/// As io::read_image, but a result of this command stands for its labels.
io::StoredImage read_labels(std::string const& name);

/// Labels that are laid out as the output's format stores them, so that none is copied.
io::StoredImage labels_for(Output const& output, io::StoredImage const& image, io::ScalarType type);

/// Writes a whole image's labels, and in an HDF5 file the table too.
void write_labels(Run& run, Output const& output, io::StoredImage const& labels, std::int64_t count,
                  Table const& table);

/// Writes the parts of all ranks, of which each has at least one. Collective.
void write_csv(Run& run, Output const& output, std::vector<TablePart> const& parts);

/// Makes the last pass over the slabs. Either output may be null. Collective.
void write_slabs(Run& run, runtime::Slabs& slabs, io::ImageDataset const& image,
                 Output const* labels, io::ScalarType type, Output const* csv);

/// One line that says what is wrong, and where first.
std::string describe_faults(LabelFaults const& faults, io::Shape const& shape);

}  // namespace kernos::cli::label
