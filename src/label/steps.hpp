#pragma once

// The steps of labelling, in the order that they are taken. Most have a file of their name.

#include <kernos/detail/measurement.hpp>

#include "core/ranks/ranks.hpp"
#include "label/runs.hpp"
#include "label/selection.hpp"
#include "label/values.hpp"

namespace kernos::detail::label {

/// Replaces the option `otsu` by the threshold that it stands for, and returns that. Collective.
template <class E>
double choose_threshold(E const& exec, Workspace& memory, Ranks& ranks, ScalarType type,
                        GiveParts const& image, LabelOptions& options);

/// Reads the image into masks.
template <class E>
Runs pack(E const& exec, Workspace& memory, Frame const& frame, Similarity const& values,
          LabelOptions const& options);

/// Takes the pixels that are not 0 in `missing`, if that is given, out of the foreground. If they
/// `are_wanted`, returns their bits, with those of the NaNs; null if there can be none.
template <class E>
Word const* drop_missing(E const& exec, Workspace& memory, Runs const& runs,
                         Similarity const& values, ArrayRef const& missing, bool are_wanted);

/// Takes the pixels that do not pass their own limits out of the foreground.
template <class E>
void apply_limits(E const& exec, Runs const& runs, Pixels const& image, PixelTests const& tests);

/// Sets the runs' bases, and counts the runs in their totals. This and the next two do not wait for
/// a GPU.
template <class E>
void number_runs(E const& exec, Workspace& memory, Runs& runs, bool wide);

/// Joins touching runs. In the forest returned, each component's root is its first run.
template <class E>
Ids link_runs(E const& exec, Workspace& memory, Runs const& runs, Similarity const& values,
              bool wide);

/// The same, into a given forest, and not across the ends of periodic axes.
template <class E>
void link_within_ends(E const& exec, Workspace& memory, Runs const& runs, Similarity const& values,
                      Ids const& forest);

/// Turns the forest into the runs' labels, in place, and gives `report` the counts.
template <class E>
void rank_components(E const& exec, Workspace& memory, Runs const& runs, Ids const& forest,
                     Tally* report);

/// Replaces number_runs(), link_runs() and rank_components() when holes are to be filled.
template <class E>
Labelling fill_holes(E const& exec, Workspace& memory, Runs runs, Similarity const& values,
                     Word const* missing, bool wide);

/// Applies the filters of selection.hpp and keep_largest, and renumbers what is left.
template <class E>
void select_components(E const& exec, Workspace& memory, Labelling& labelling,
                       Similarity const& values, LabelOptions const& options);

/// Writes each pixel's label, once.
template <class E>
void paint(E const& exec, Labelling const& labelling, Pixels const& labels);

/// Copies the image to `values`, which may be the same array, with the background in the pixels
/// that have no label.
template <class E>
void paint_values(E const& exec, Workspace& memory, Labelling const& labelling,
                  ArrayRef const& image, LabelOptions const& options, ArrayRef const& values);

/// Compares other labels with the right ones.
template <class E>
LabelFaults find_faults(E const& exec, Workspace& memory, Labelling const& right,
                        Pixels const& labels);

}  // namespace kernos::detail::label
