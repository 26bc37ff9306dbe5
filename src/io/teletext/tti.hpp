#pragma once

// MRG Systems' page format, .tti, with the extensions of VBIT2 that editors write. Each line is a
// command of two letters, a comma and its arguments. <kernos/io.hpp> has the reader and the writer.

#include <kernos/teletext_squash.hpp>

#include "io/base/files.hpp"

namespace kernos::io {

/// .ttix marks a file with the extensions.
inline bool is_tti(Path const& file) {
  return extension_of(file) == ".tti" || extension_of(file) == ".ttix";
}

/// The file itself, or those in a folder, by name.
std::vector<Path> tti_files(Path const& file);

/// The format has one coding for a page, and none for 8-bit data.
int rows_left_out_of_tti(teletext::Page const& page);

namespace tti {

/// A control code is this, and then the code with `printable` added. The characters of a row in a
/// Hamming code have that bit too, and four or six bits of data.
inline constexpr char escape = 0x1B, printable = 0x40;

/// Bits of the command PS. Its lowest ten are the header's C5 to C14.
inline constexpr int erase = 0x4000, transmit = 0x8000;

/// The link that leads nowhere.
inline constexpr int no_link = 0x8FF;

}  // namespace tti

}  // namespace kernos::io
