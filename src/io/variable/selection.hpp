#pragma once

// Which part of a variable a job takes, as in "c=1,t=0,z=100:200" or "lat=30.0:60.0".

#include "core/ranks/share.hpp"
#include "io/variable/variable.hpp"

namespace kernos::io {

/// By its name in lower case, its number or its kind. Where nothing is known of them, z, y and x
/// are the last.
std::optional<std::size_t> axis_named(Description const& about, std::string const& key);

/// What the selection gives for any of these keys, in which case it loses that entry.
std::optional<std::string> take_entry(std::string& selection, std::vector<std::string> const& keys);

/// The place that a number from 0, a negative one from the end, or one of the labels stands for.
std::optional<std::int64_t> index_named(std::string const& text, std::int64_t size,
                                        std::vector<std::string> const& labels);

/// Whether a selection may name axes that the variable lacks, as when it was meant for another.
enum class Strictness { strict, lenient };

/// An index, a label, a coordinate or a date drops its axis, and a range keeps it. The place
/// follows.
Variable selected(Variable variable, std::string const& selection,
                  Strictness strictness = Strictness::strict);

/// The cells that selected() takes along that axis.
detail::Interval range_selected(Variable const& variable, std::size_t axis,
                                std::string const& selection);

/// Without axes of length 1 while there are more than `rank`: first those that are not space, and
/// then the slowest.
Variable squeezed(Variable variable, std::size_t rank);

/// The second variable on the first one's cells: with its axes exchanged and turned where both say
/// that they lie otherwise. Throws a FileError that names both if the cells are not the same.
Variable aligned(Variable second, Variable const& first);

}  // namespace kernos::io
