#pragma once

// How text and targets become the numbers that a forest learns from. None of it needs Kokkos.

#include <kernos/types/forest.hpp>

#include "core/arrays/array.hpp"

namespace kernos::detail::forest {

using Texts = std::vector<std::string>;

/// Changes a column's values from places among `labels` to places among `levels`, and to NaN for a
/// label that is not there. Returns how many of those it met.
std::int64_t recode(Array const& table, std::int64_t column, Texts const& labels,
                    Texts const& levels);

/// Numbers a column's labels in their sorted order, so that the order of the rows does not count,
/// and returns them in that order.
Texts code_levels(Array const& table, std::int64_t column, Texts const& labels);

/// Changes a column of places among `labels` to a forest's classes. One that the forest does not
/// know becomes a number that is no class, and so is never right. Returns how many of those it met.
std::int64_t recode_classes(Array const& targets, Texts const& labels, Forest const& forest);

/// What the targets look like.
enum class TargetKind { text, integers, whole_reals, fractions };

TargetKind kind_of(std::span<double const> targets, bool stored_as_integers);

/// Whole numbers may be classes or regression targets, and only their count can tell.
inline constexpr std::size_t usual_classes = 50;

/// The task that such targets suggest. `named` says that their file has names for the classes.
ForestTask task_for(std::span<double const> targets, TargetKind kind, bool named);

/// The names of the classes that occur, in rising order. `names` are those of 0, 1 and so on.
Texts names_of_classes(std::span<double const> targets, Texts const& names);

}  // namespace kernos::detail::forest
