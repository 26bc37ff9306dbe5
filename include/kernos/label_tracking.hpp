#pragma once

/// \file
/// Follows labelled regions through time, as docs/label.md defines it.

#include <kernos/detail/views.hpp>
#include <kernos/types/label_tracking.hpp>

namespace kernos {

namespace detail {

class Ranks;

Ranks& one_rank();

/// An array of `before` that is not given is all background.
template <class E>
std::vector<Overlap> overlaps(E const& exec, Ranks& ranks, std::span<ArrayRef const> before,
                              std::span<ArrayRef const> after);

template <class E>
void paint_tracks(E const& exec, Tracker const& tracker, ArrayRef const& labels,
                  ArrayRef const& tracks);

}  // namespace detail

/// Returns each pair of labels that two images of one shape have in some cell, sorted by `before`
/// and then by `after`. The Views may have up to 3 axes, any layout and any integer type, and
/// neither is copied. The call blocks, and throws DataError for a label that is negative or past
/// 2^32 - 1.
template <ExecutionSpace E, ViewOn<E> Before, ViewOn<E> After>
std::vector<Overlap> overlaps(E const& exec, Before const& before, After const& after) {
  std::array const earlier{detail::array_ref(before)}, later{detail::array_ref(after)};
  return detail::overlaps(exec, detail::one_rank(), earlier, later);
}

/// Writes the track of each cell of the tracker's last step, and 0 for the background. `labels` may
/// be any part of that step's, and `tracks` the same View. Blocks. Throws DataError if the type
/// cannot hold the tracks, or if a label is not one of that step.
template <ExecutionSpace E, ViewOn<E> Labels, OutputOn<E> Tracks>
void paint_tracks(E const& exec, Tracker const& tracker, Labels const& labels,
                  Tracks const& tracks) {
  detail::paint_tracks(exec, tracker, detail::array_ref(labels), detail::array_ref(tracks));
}

}  // namespace kernos
