#pragma once

// COMMIT's operator in two stages. Many segments share a voxel and a direction, so a sparse matrix
// S first sums the streamlines' weights into such pairs, and only the pairs are expanded into
// signals.

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/launch.hpp"

namespace kernos::detail::tracts {

template <class E>
struct SparseMatrix {
  int columns = 0;
  Vector<std::size_t, E> row_begin;
  Vector<int, E> column;
  Vector<float, E> value;

  Index rows() const { return length(row_begin) - 1; }
};

/// y = M x, through Kokkos Kernels.
template <class E>
void multiply(E const& exec, SparseMatrix<E> const& matrix, double const* x, double* y);

/// Rows of a response table are padded with zeros to a multiple of this.
inline constexpr int sample_padding = 8;

/// The entries of one kind of compartment, sorted by voxel. Each has a direction, and a coefficient
/// for each table.
template <class E>
struct Block {
  Vector<Index, E> voxel_begin;
  Vector<std::uint16_t, E> direction;
  int tables = 0, directions = 1;
  Vector<float, E> responses;  // [table, direction, padded sample]
  /// The same, laid out for the transposed product: on a GPU [table, padded sample, direction].
  Vector<float, E> transposed;

  KOKKOS_FUNCTION Index entries() const { return length(direction); }
  KOKKOS_FUNCTION Index coefficients() const { return tables * entries(); }
};

/// Rows are [voxel, sample]. Columns are the streamlines, the zeppelins and the balls, each by
/// table.
template <class E>
struct Operator {
  Index voxels = 0;
  int samples = 0;
  SparseMatrix<E> to_pairs, to_streamlines;  // S and its transpose, which thus needs no atomics
  Block<E> pairs, zeppelins, balls;
  Vector<double, E> pair_sums;  // scratch, so one product runs at a time

  Index rows() const { return voxels * samples; }
  Index streamline_columns() const { return Index{pairs.tables} * to_pairs.columns; }
  Index columns() const {
    return streamline_columns() + zeppelins.coefficients() + balls.coefficients();
  }
};

/// Fills in `transposed` and `pair_sums`.
template <class E>
void finish_operator(E const& exec, Operator<E>& a);

template <class E>
void apply(E const& exec, Operator<E> const& a, Vector<double, E> const& x,
           Vector<double, E> const& y);

template <class E>
void apply_transpose(E const& exec, Operator<E> const& a, Vector<double, E> const& y,
                     Vector<double, E> const& x);

}  // namespace kernos::detail::tracts
