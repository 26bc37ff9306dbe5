#include "commit/directions.hpp"
#include "core/heap.hpp"
#include "core/packing.hpp"
#include "core/scalars.hpp"

namespace kernos::detail {
namespace tracts {
namespace {

constexpr char const* call = "kernos::commit::Dictionary";
constexpr double min_piece_length = 1e-3;  // mm

using Affine = std::array<double, 12>;

/// From world mm to grid mm, in which voxel i covers [i, i + 1) voxel sizes.
Affine world_to_grid(ImageGrid const& grid, double shift) {
  auto const m = [&](int row, int column) { return grid.affine[4 * (row % 3) + column % 3]; };
  auto const cofactor = [&](int i, int j) {
    return m(i + 1, j + 1) * m(i + 2, j + 2) - m(i + 1, j + 2) * m(i + 2, j + 1);
  };
  double const determinant =
      m(0, 0) * cofactor(0, 0) + m(0, 1) * cofactor(0, 1) + m(0, 2) * cofactor(0, 2);
  Affine result{};
  for (int row = 0; row < 3; ++row) {
    result[4 * row + 3] = grid.voxel_size[row] * shift;
    for (int column = 0; column < 3; ++column) {
      result[4 * row + column] = grid.voxel_size[row] * cofactor(column, row) / determinant;
      result[4 * row + 3] -= result[4 * row + column] * grid.affine[4 * column + 3];
    }
    require<DataError>(is_finite(result[4 * row + 3]), call,
                       ": the grid's affine cannot be inverted");
  }
  return result;
}

struct Piece {
  std::uint64_t key;  // the voxel, above 16 bits of direction
  double length;
};

/// Cuts streamlines at the faces of the voxels.
template <class E>
struct Tracer {
  ArrayRef points;
  Vector<Index const, E> offsets;
  ImageGrid grid;
  Affine to_grid;
  Vector<std::uint8_t, E> mask;
  Vector<std::uint16_t, E> lookup;

  KOKKOS_FUNCTION Vec3 point(Index i) const {
    Vec3 const world{element<double>(points, i, 0), element<double>(points, i, 1),
                     element<double>(points, i, 2)};
    Vec3 result{};
    for (int d = 0; d < 3; ++d)
      result[d] =
          dot({to_grid[4 * d], to_grid[4 * d + 1], to_grid[4 * d + 2]}, world) + to_grid[4 * d + 3];
    return result;
  }

  /// Calls visit(voxel, length) for each piece of the step from `a` that lies in the mask.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void cut(Vec3 const& a, Vec3 const& step, Visit const& visit) const {
    double const length = std::sqrt(dot(step, step));
    if (!is_finite(length)) return;
    // The part of the step inside the grid is [t, end] of its length.
    double t = 0, end = 1;
    for (int d = 0; d < 3; ++d) {
      if (step[d] == 0) continue;
      double const near = -a[d] / step[d],
                   far = (static_cast<double>(grid.size[d]) * grid.voxel_size[d] - a[d]) / step[d];
      t = greater(t, lesser(near, far));
      end = lesser(end, greater(near, far));
    }
    Vec3 face{}, crossing{};
    auto const crossing_of = [&](int d) {
      return step[d] == 0 ? infinity : (face[d] * grid.voxel_size[d] - a[d]) / step[d];
    };
    for (int d = 0; d < 3; ++d) {
      face[d] = std::floor((a[d] + t * step[d]) / grid.voxel_size[d]) + (step[d] > 0 ? 1 : 0);
      crossing[d] = crossing_of(d);
    }
    for (Index left = grid.size[0] + grid.size[1] + grid.size[2] + 6; t < end && left > 0; --left) {
      double const next =
          greater(t, lesser(lesser(crossing[0], crossing[1]), lesser(crossing[2], end)));
      Index const voxel = voxel_at(a, step, (t + next) / 2);
      if ((next - t) * length > min_piece_length && voxel >= 0) visit(voxel, (next - t) * length);
      t = next;
      for (int d = 0; d < 3; ++d) {
        if (crossing[d] > t) continue;
        face[d] += step[d] > 0 ? 1 : -1;
        crossing[d] = crossing_of(d);
      }
    }
  }

  /// -1 outside the grid or the mask.
  KOKKOS_FORCEINLINE_FUNCTION Index voxel_at(Vec3 const& a, Vec3 const& step, double t) const {
    Index voxel = 0;
    for (int d = 2; d >= 0; --d) {
      double const cell = (a[d] + t * step[d]) / grid.voxel_size[d];
      if (!(cell >= 0 && cell < static_cast<double>(grid.size[d]))) return -1;
      voxel = voxel * grid.size[d] + static_cast<Index>(cell);
    }
    return mask.data() == nullptr || mask(voxel) != 0 ? voxel : -1;
  }

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_step(Index streamline, Visit const& visit) const {
    Vec3 a{};
    for (Index i = offsets(streamline); i < offsets(streamline + 1); ++i) {
      Vec3 const b = point(i);
      if (i > offsets(streamline)) visit(a, Vec3{b[0] - a[0], b[1] - a[1], b[2] - a[2]});
      a = b;
    }
  }

  /// 0 if the streamline's length is out of range.
  KOKKOS_FUNCTION Index count_pieces(Index streamline, double shortest, double longest) const {
    Index count = 0;
    double total = 0;
    each_step(streamline, [&](Vec3 const& a, Vec3 const& step) {
      cut(a, step, [&](Index, double length) { ++count, total += length; });
    });
    return total > shortest && total < longest ? count : 0;
  }

  /// Lists the pieces, merges those of equal voxel and direction, and returns how many are left.
  KOKKOS_FUNCTION Index trace(Index streamline, Piece* pieces) const {
    Index count = 0;
    each_step(streamline, [&](Vec3 const& a, Vec3 const& step) {
      int direction = -1;
      cut(a, step, [&](Index voxel, double length) {
        if (direction < 0) direction = lookup(lookup_cell(step));
        pieces[count++] = {static_cast<std::uint64_t>(voxel << 16 | direction), length};
      });
    });
    heap_sort(pieces, count, [](Piece const& x, Piece const& y) { return x.key < y.key; });
    Index last = 0;
    for (Index i = 1; i < count; ++i) {
      if (pieces[i].key == pieces[last].key) {
        pieces[last].length += pieces[i].length;
      } else {
        pieces[++last] = pieces[i];
      }
    }
    return last + 1;
  }
};

/// The 2-norm of a streamline's lengths in its voxels.
KOKKOS_FUNCTION double norm_of(Piece const* pieces, Index count) {
  double sum = 0, in_voxel = 0;
  for (Index i = 0; i < count; ++i) {
    in_voxel += pieces[i].length;
    if (i + 1 == count || pieces[i + 1].key >> 16 != pieces[i].key >> 16)
      sum += square(in_voxel), in_voxel = 0;
  }
  return std::sqrt(sum);
}

template <class E>
typename DictionaryOn<E>::Chunk trace_chunk(E const& exec, Tracer<E> const& tracer, double shortest,
                                            double longest) {
  Index const n = length(tracer.offsets) - 1;
  auto const counts = allocate<Index>(exec, "kernos::commit::counts", n);
  auto const count_of = KOKKOS_LAMBDA(Index i) { return counts(i); };
  for_each(
      exec, "kernos::commit::count_pieces", n,
      KOKKOS_LAMBDA(Index i) { counts(i) = tracer.count_pieces(i, shortest, longest); });
  auto const room = offsets_of(exec, "kernos::commit::piece_offsets", n, count_of);
  auto const pieces = allocate<Piece>(exec, "kernos::commit::pieces", room.total);
  for_each(
      exec, "kernos::commit::trace", n, KOKKOS_LAMBDA(Index i) {
        if (counts(i) > 0) counts(i) = tracer.trace(i, &pieces(room.begin(i)));
      });

  auto const segments = offsets_of(exec, "kernos::commit::segment_offsets", n, count_of);
  typename DictionaryOn<E>::Chunk const chunk{
      segments.begin, allocate<float>(exec, "kernos::commit::norm", n),
      allocate<std::uint32_t>(exec, "kernos::commit::voxel", segments.total),
      allocate<std::uint16_t>(exec, "kernos::commit::direction", segments.total),
      allocate<float>(exec, "kernos::commit::length", segments.total)};
  for_each(
      exec, "kernos::commit::store_segments", n, KOKKOS_LAMBDA(Index i) {
        Piece const* const own = pieces.data() + room.begin(i);
        chunk.norm(i) = static_cast<float>(norm_of(own, counts(i)));
        for (Index j = 0; j < counts(i); ++j) {
          chunk.voxel(chunk.begin(i) + j) = static_cast<std::uint32_t>(own[j].key >> 16);
          chunk.direction(chunk.begin(i) + j) = static_cast<std::uint16_t>(own[j].key);
          chunk.length(chunk.begin(i) + j) = static_cast<float>(own[j].length) / chunk.norm(i);
        }
      });
  fence(exec, "kernos::commit::trace_chunk");
  return chunk;
}

}  // namespace
}  // namespace tracts

template <class E>
DictionaryOn<E> start_dictionary(E const& exec, ImageGrid const& grid, ArrayRef const& mask,
                                 commit::DictionaryOptions const& options) {
  using tracts::call;
  Region const region(call);
  Shape const shape{grid.size[2], grid.size[1], grid.size[0]};
  double voxels = 1;
  for (int d = 0; d < 3; ++d) {
    require<DataError>(grid.voxel_size[d] > 0 && is_finite(grid.voxel_size[d]), call,
                       ": a voxel size is ", grid.voxel_size[d], "; expected more than 0");
    voxels *= static_cast<double>(greater<Index>(grid.size[d], 0));
  }
  require<DataError>(voxels >= 1 && voxels < 0x1p31, call, ": the grid is ", to_string(shape),
                     "; expected 1 to 2^31 - 1 voxels");
  require<OptionError>(is_finite(options.fiber_shift), call, ": fiber_shift is ",
                       options.fiber_shift, "; expected a finite number");
  require<OptionError>(options.min_fiber_len < options.max_fiber_len, call, ": min_fiber_len is ",
                       options.min_fiber_len, "; expected less than max_fiber_len, which is ",
                       options.max_fiber_len);
  tracts::world_to_grid(grid, options.fiber_shift);

  DictionaryOn<E> dictionary{grid, options, {}, tracts::make_directions(exec, options), {}, {}};
  dictionary.lookup = tracts::make_lookup(exec, dictionary.directions);
  if (mask.given()) {
    require_shape(call, "mask", mask, {shape});
    auto const values = packed<float>(exec, "kernos::commit::mask", mask);
    auto const inside = dictionary.mask =
        allocate<std::uint8_t>(exec, "kernos::commit::mask", mask.size());
    for_each(
        exec, "kernos::commit::mask", mask.size(),
        KOKKOS_LAMBDA(Index i) { inside(i) = values(i) < 0 || values(i) > 0; });
  }
  fence(exec, "kernos::commit::start_dictionary");
  return dictionary;
}

template <class E>
void add_streamlines(E const& exec, DictionaryOn<E>& dictionary, ArrayRef const& points,
                     ArrayRef const& offsets) {
  using tracts::call;
  Region const region(call);
  require_matrix(call, "points", points, "a point");
  Index const count = points.extent[0];
  require_shape(call, "points", points, {{count, 3}});
  require<DataError>(offsets.rank == 1 && offsets.size() >= 1 && is_integer(offsets.type), call,
                     ": offsets is ", to_string(shape_of(offsets)), " ", to_string(offsets.type),
                     "; expected one integer more than there are streamlines");
  auto const first = packed<Index>(exec, "kernos::commit::offsets", offsets);
  Index const bad = find_first(
      exec, "kernos::commit::check_offsets", length(first),
      KOKKOS_LAMBDA(Index i) { return first(i) < (i > 0 ? first(i - 1) : 0) || first(i) > count; });
  require<DataError>(bad < 0, call, ": offsets(", bad,
                     ") is out of order; expected offsets that rise from 0 to at most ", count);

  auto const& options = dictionary.options;
  tracts::Tracer<E> const tracer{
      points,          first,
      dictionary.grid, tracts::world_to_grid(dictionary.grid, options.fiber_shift),
      dictionary.mask, dictionary.lookup};
  dictionary.chunks.push_back(
      tracts::trace_chunk(exec, tracer, options.min_fiber_len, options.max_fiber_len));
  dictionary.streamlines += length(first) - 1;
}

#define KERNOS_INSTANTIATE(E)                                                            \
  template DictionaryOn<E> start_dictionary(E const&, ImageGrid const&, ArrayRef const&, \
                                            commit::DictionaryOptions const&);           \
  template void add_streamlines(E const&, DictionaryOn<E>&, ArrayRef const&, ArrayRef const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail
