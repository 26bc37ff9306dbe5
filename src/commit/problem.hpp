#pragma once

// A dictionary, an image and a model, as the least-squares problem that the solver sees.

#include <kernos/commit.hpp>

#include "commit/operator.hpp"

namespace kernos::detail::tracts {

inline constexpr char const* fit_call = "kernos::commit::Dictionary::fit";

template <class E>
struct Problem {
  Operator<E> a;
  Vector<double, E> y;
  Vector<std::uint32_t, E> voxels;  // the image's number for each fitted voxel
  Vector<float, E> norms;           // of each streamline added; 0 if dropped
  Vector<int, E> kept;              // the streamline of each column
  double stick_norm = 1;
};

/// Sorts the segments into pairs: fills in the sparse matrices, `pairs` but for its responses, and
/// the problem's voxels and streamlines.
template <class E>
Problem<E> pair_segments(E const& exec, DictionaryOn<E> const& dictionary);

/// Checks the inputs, and builds the whole problem.
template <class E>
Problem<E> make_problem(E const& exec, DictionaryOn<E> const& dictionary, ArrayRef const& dwi,
                        ArrayRef const& scheme, ArrayRef const& peaks,
                        commit::FitOptions const& options);

}  // namespace kernos::detail::tracts
