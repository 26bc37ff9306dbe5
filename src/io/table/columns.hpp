#pragma once

// Named columns, as tables and LAS files have them.

#include <optional>
#include <string_view>

#include "io/base/files.hpp"

namespace kernos::io {

/// Places in a file's list of names.
using Columns = std::vector<std::size_t>;

/// The first column with that name, or failing that, with that name in another letter case.
std::optional<std::size_t> find_column(std::vector<std::string> const& names,
                                       std::string_view name);

/// As find_column, and failing that, by a number from 0. Throws a FileError that lists the names if
/// there is no such column, or if several have the name.
std::size_t require_column(Path const& file, std::vector<std::string> const& names,
                           std::string_view name);

/// Some columns of a matrix, in its type.
Array columns_of(Array const& matrix, Columns const& columns);

}  // namespace kernos::io
