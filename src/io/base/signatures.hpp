#pragma once

#include "io/base/files.hpp"

namespace kernos::io {

/// Throws a FileError with the format's name, and advice, if a file that could not be read as
/// expected begins as those of a well-known format do.
void refuse_known_format(Path const& file);

}  // namespace kernos::io
