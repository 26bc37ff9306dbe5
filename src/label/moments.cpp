// Computes each component's covariance and principal axes. Products of coordinates are summed
// exactly, in 128-bit integers, about the centroid rounded down to a pixel. The correction to the
// true centroid is then less than 1 on each axis, so a component far from the origin loses no
// accuracy to cancellation. The axes come from eight sweeps of the cyclic Jacobi eigenvalue method.

#include <cmath>

#include "label/measures.hpp"
#include "label/slab.hpp"

namespace kernos::detail::label {
namespace {

using Matrix = std::array<std::array<double, 3>, 3>;

/// Sums of products of coordinates, taken relative to a pixel near the centroid.
struct Products {
  WideSum sum[6];  // zz, zy, yy, zx, yx, xx

  template <class Join>
  KOKKOS_FORCEINLINE_FUNCTION void join(Products const& other) {
    for (int i = 0; i < 6; ++i) Join::add(sum[i], other.sum[i]);
  }
};

KOKKOS_INLINE_FUNCTION Products products_of(Segment const& part, Triple const& origin) {
  Int128 const z = part.start[0] - origin[0], y = part.start[1] - origin[1];
  Index const x = part.start[2] - origin[2], n = part.length;
  Index const sum_x = n * x + n * (n - 1) / 2;
  Int128 const sum_xx = Int128{x} * (n * (x + n - 1)) + n * (n - 1) * (2 * n - 1) / 6;
  return {{WideSum::of(z * z * n), WideSum::of(z * y * n), WideSum::of(y * y * n),
           WideSum::of(z * sum_x), WideSum::of(y * sum_x), WideSum::of(sum_xx)}};
}

/// The covariance matrix, in the caller's axes and in physical units.
KOKKOS_INLINE_FUNCTION Matrix covariance_of(Frame const& frame, Extent const& extent,
                                            Products const& products,
                                            std::array<double, 3> const& voxel) {
  auto const area = static_cast<double>(extent.area);
  auto const shift = [&](int a) { return static_cast<double>(extent.sum[a] % extent.area) / area; };
  Matrix covariance{};
  for (int a = 3 - frame.rank; a < 3; ++a) {
    for (int b = 3 - frame.rank; b <= a; ++b) {
      int const i = frame.axis[a], j = frame.axis[b];
      double const moment = products.sum[a * (a + 1) / 2 + b].value() / area - shift(a) * shift(b);
      covariance[i][j] = covariance[j][i] = moment * (voxel[i] * voxel[j]);
    }
  }
  return covariance;
}

/// One of Jacobi's rotations, which clears m[p][q]. It needs no function that rounds differently
/// from one back end to the next.
KOKKOS_INLINE_FUNCTION void rotate(Matrix& m, Matrix& axes, int p, int q) {
  if (m[p][q] == 0) return;
  double const theta = (m[q][q] - m[p][p]) / (2 * m[p][q]);
  double const t = (theta < 0 ? -1 : 1) / (std::fabs(theta) + std::sqrt(theta * theta + 1));
  double const c = 1 / std::sqrt(t * t + 1), s = t * c;
  int const r = 3 - p - q;
  double const rp = m[r][p], rq = m[r][q];
  m[p][p] -= t * m[p][q];
  m[q][q] += t * m[p][q];
  m[p][q] = m[q][p] = 0;
  m[r][p] = m[p][r] = c * rp - s * rq;
  m[r][q] = m[q][r] = s * rp + c * rq;
  for (int k = 0; k < 3; ++k) {
    double const along_p = axes[p][k], along_q = axes[q][k];
    axes[p][k] = c * along_p - s * along_q;
    axes[q][k] = s * along_p + c * along_q;
  }
}

/// Leaves the eigenvalues on the diagonal, falling, and returns their vectors as rows, each with
/// its largest entry positive.
KOKKOS_INLINE_FUNCTION Matrix diagonalise(Matrix& m, int rank) {
  Matrix axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  for (int turn = 0; turn < 24; ++turn) rotate(m, axes, turn % 3 / 2, (turn % 3 + 3) / 2);
  for (int i = 0; i < rank; ++i) {
    for (int j = i + 1; j < rank; ++j) {
      if (m[j][j] > m[i][i]) {
        swap(m[i][i], m[j][j]);
        swap(axes[i], axes[j]);
      }
    }
    double largest = 0;
    for (double const entry : axes[i])
      largest = std::fabs(entry) > std::fabs(largest) ? entry : largest;
    for (double& entry : axes[i]) entry = largest < 0 ? 0 - entry : entry;
  }
  return axes;
}

}  // namespace

template <class E>
void describe_moments(E const& exec, Workspace& memory, Labelling const& labelling,
                      Extent const* extents, MeasureOptions const& options,
                      Statistics<E> const& statistics) {
  Triple const corner = slab_of(labelling).corner;
  auto* const origins = memory.take<Triple>(exec, "kernos::label::origins", labelling.count);
  for_each(
      exec, "kernos::label::origins", labelling.count, KOKKOS_LAMBDA(Index i) {
        for (int a = 0; a < 3; ++a) origins[i][a] = extents[i].sum[a] / extents[i].area - corner[a];
      });
  Products const* const products = reduce_across_slabs<Products>(
      exec, memory, "kernos::label::products", 1, labelling,
      KOKKOS_LAMBDA(Index label, Segment const& part) {
        return products_of(part, origins[label - 1]);
      });

  Frame const frame = labelling.runs.frame;
  auto const voxel = options.voxel_size;
  for_each(
      exec, "kernos::label::axes", length(statistics.area), KOKKOS_LAMBDA(Index i) {
        Matrix const covariance = covariance_of(frame, extents[i], products[i], voxel);
        Matrix diagonal = covariance;
        Matrix const axes = diagonalise(diagonal, frame.rank);
        // A solid ellipse has the variance length^2 / 16 along an axis, and an ellipsoid / 20.
        double const solid = 4.0 * (frame.rank + 2);
        for (int a = 0; a < frame.rank; ++a) {
          statistics.axis_length(i, a) = std::sqrt(solid * max(diagonal[a][a], 0.0));
          for (int b = 0; b < frame.rank; ++b) {
            statistics.covariance(i, a, b) = covariance[a][b];
            statistics.axis_direction(i, a, b) = axes[a][b];
          }
        }
        if (frame.rank == 2) {
          statistics.orientation(i) =
              std::atan2(2 * covariance[0][1], covariance[0][0] - covariance[1][1]) / 2;
        }
      });
}

#define KERNOS_INSTANTIATE(E)                                                           \
  template void describe_moments(E const&, Workspace&, Labelling const&, Extent const*, \
                                 MeasureOptions const&, Statistics<E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::label
