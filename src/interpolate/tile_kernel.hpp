#pragma once

// A team serves a tile of targets. It narrows the tile's candidates for each patch of 16 targets,
// and then gives each target a SIMD lane or a thread.

#include "interpolate/candidates.hpp"

namespace kernos::detail::interpolation {

/// Keeps the k smallest of the values pushed, for k <= K, in registers and without a branch.
template <int K, class T>
struct Smallest {
  T kept[K];  // rising; the first K - k are below any distance

  KOKKOS_FORCEINLINE_FUNCTION explicit Smallest(int k) {
    KERNOS_UNROLL
    for (int i = 0; i < K; ++i) kept[i] = broadcast<T>(i < K - k ? -1.0 : infinity);
  }

  KOKKOS_FORCEINLINE_FUNCTION void push(T value) {
    KERNOS_UNROLL
    for (int i = 0; i < K; ++i) {
      T const larger = greater(kept[i], value);
      kept[i] = lesser(value, kept[i]);
      value = larger;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION T kth() const { return kept[K - 1]; }
};

/// Tells, in index order, which candidates are a target's neighbours: those nearer than the k-th
/// distance, and as many at exactly that distance as there is room for.
template <class T>
struct Selection {
  T limit, room;

  KOKKOS_FORCEINLINE_FUNCTION auto takes(T d2) {
    room = d2 == limit ? room - 1.0 : room;
    return (d2 < limit) | ((d2 == limit) & (room >= 0.0));
  }
};

template <class E, int D, int K>
struct TileKernel {
  static constexpr int threads = cpu_or_gpu<E>(1, 128);
  static constexpr int W = simd_width<double, E>;
  static constexpr int max_patches = block_slots / patch_slots;
  static constexpr int list_entries = cpu_or_gpu<E>(8192, 2048);
  static constexpr std::size_t bytes = Candidates<E, D>::bytes +
                                       scratch_bytes<std::uint16_t>(list_entries + max_patches) +
                                       scratch_bytes<int>(max_patches);
  using Workers = Team<E, threads>;
  using Real = Lanes<double, W>;

  Search<E, D> search;
  Tiles<E> tiles;
  Vector<Reach<D>, E> reaches;
  Vector<std::uint8_t, E> declined;

  /// One patch's share of the candidates.
  struct Patch {
    Point<D> const* points;
    std::uint32_t const* index;
    std::uint16_t const* list;
    int size;
  };

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Workers& team) const {
    bool const served = serve(team);
    if (team.leader()) declined(team.item()) = !served;
  }

  KOKKOS_FORCEINLINE_FUNCTION bool serve(Workers& team) const {
    Candidates<E, D> candidates{};
    if (!candidates.gather(team, search.tree, reaches(team.item()))) return false;
    Index const first = tiles.first_slot(team.item());
    auto const corner = search.targets.corner_of(first);
    auto const patches =
        static_cast<int>(lesser<Index>(tiles.size, search.targets.slots - first) / patch_slots);
    int const pitch = list_entries / patches + 1;  // the 1 staggers the lists over the memory banks
    auto* const lists = team.template scratch<std::uint16_t>(list_entries + max_patches);
    int* const sizes = team.template scratch<int>(max_patches);

    team.each(static_cast<int>(ceil_div(patches, W)), [&](int group) {
      int const count = lesser(W, patches - group * W);
      auto const boxes = patch_boxes(first + Index{group} * W * patch_slots, count, corner);
      narrow(candidates, boxes, count, lists + group * W * pitch, pitch, sizes + group * W);
    });
    team.barrier();
    for (int patch = 0; patch < patches; ++patch) {
      if (sizes[patch] >= pitch) return false;
    }
    team.each(patches * patch_slots / W, [&](int group) {
      int const patch = group * W / patch_slots;
      select({candidates.points, candidates.index, lists + patch * pitch, sizes[patch]},
             first + Index{group} * W, corner);
    });
    return true;
  }

  KOKKOS_FORCEINLINE_FUNCTION Box<D, Real> patch_boxes(Index first, int count,
                                                       std::array<Index, 3> const& corner) const {
    Box<D, Real> boxes{};
    for (int l = 0; l < count; ++l) {
      auto const box =
          search.targets.template box<D>(first + Index{l} * patch_slots, patch_slots, corner);
      for (int d = 0; d < D; ++d) {
        set_lane(boxes.low[d], l, box.low[d]);
        set_lane(boxes.high[d], l, box.high[d]);
      }
    }
    return boxes;
  }

  /// The test of reach_of() again, with a patch in each lane.
  KOKKOS_FORCEINLINE_FUNCTION void narrow(Candidates<E, D> const& candidates,
                                          Box<D, Real> const& boxes, int count,
                                          std::uint16_t* lists, int pitch, int* sizes) const {
    Smallest<K, Real> farthest(search.blend.k);
    for (int j = 0; j < candidates.size; ++j) farthest.push(farthest2(candidates.points[j], boxes));
    Real const reach = lesser(farthest.kth(), broadcast<Real>(search.blend.radius2));

    for (int l = 0; l < count; ++l) sizes[l] = 0;
    for (int begin = 0; begin < candidates.size; begin += 64) {
      // Bit j of a lane says whether its patch needs candidate begin + j.
      using Bits = Lanes<std::uint64_t, W>;
      Bits needed{};
      for (int j = 0; j < lesser(64, candidates.size - begin); ++j) {
        Real const d2 = nearest2(Box<D>::around(candidates.points[begin + j]), boxes);
        needed = d2 <= reach ? needed | std::uint64_t{1} << j : needed;
      }
      for (int l = 0; l < count; ++l) {
        std::uint64_t bits = lane(needed, l);
        int size = sizes[l];
        sizes[l] += popcount(bits);
        if (sizes[l] >= pitch) continue;
        for (; bits != 0; bits &= bits - 1)
          lists[l * pitch + size++] = static_cast<std::uint16_t>(begin + countr_zero(bits));
      }
    }
  }

  /// Finds the k-th distance of W targets, and blends their neighbours in a second pass.
  KOKKOS_FORCEINLINE_FUNCTION void select(Patch const& patch, Index first,
                                          std::array<Index, 3> const& corner) const {
    Blend const& blend = search.blend;
    Point<D, Real> here{};
    Index outputs[W];
    for (int l = 0; l < W; ++l) {
      auto const target = search.targets.template at<D>(first + l, corner);
      for (int d = 0; d < D; ++d) set_lane(here.at[d], l, target.point.at[d]);
      outputs[l] = target.output;
    }

    Smallest<K, Real> smallest(blend.k);
    Real nearest = broadcast<Real>(infinity);
    for (int j = 0; j < patch.size; ++j) {
      Real const d2 = distance2(patch.points[patch.list[j]], here);
      smallest.push(d2);
      nearest = lesser(d2, nearest);
    }
    Selection<Real> selection{lesser(smallest.kth(), broadcast<Real>(blend.radius2)), Real{}};
    KERNOS_UNROLL
    for (int i = 0; i < K; ++i)
      selection.room = smallest.kept[i] >= selection.limit ? selection.room + 1.0 : selection.room;

    bool const in_lanes = blend.method == Method::idw;
    if (in_lanes) weigh(patch, here, selection, nearest, outputs);
    for (int l = 0; l < W; ++l) {
      if (outputs[l] < 0 || (in_lanes && !blend.is_hit(lane(nearest, l)))) continue;
      Point<D> target;
      for (int d = 0; d < D; ++d) target.at[d] = lane(here.at[d], l);
      blend_list(patch, target, {lane(selection.limit, l), lane(selection.room, l)}, outputs[l]);
    }
  }

  /// Blend::mean in lanes, with the same operations in the same order.
  KOKKOS_FORCEINLINE_FUNCTION void weigh(Patch const& patch, Point<D, Real> const& here,
                                         Selection<Real> const& start, Real nearest,
                                         Index const* outputs) const {
    Blend const& blend = search.blend;
    for (int f = 0; f < blend.field_count; ++f) {
      int const field = blend.fields[f];
      Selection<Real> selection = start;
      Real total{}, weighted{}, taken{};
      for (int j = 0; j < patch.size; ++j) {
        Real const d2 = distance2(patch.points[patch.list[j]], here);
        auto const take = selection.takes(d2);
        Real const w = blend.template weight<W>(d2, nearest);
        total = take ? total + w : total;
        weighted = take ? weighted + w * blend.value(patch.index[patch.list[j]], field) : weighted;
        taken = take ? taken + 1.0 : taken;
      }
      Real const mean = taken < static_cast<double>(blend.min_count) ? broadcast<Real>(blend.nodata)
                                                                     : weighted / total;
      for (int l = 0; l < W; ++l) {
        if (outputs[l] >= 0)
          blend.put_value(outputs[l], field, lane(mean, l), static_cast<int>(lane(taken, l)));
      }
    }
  }

  KOKKOS_FUNCTION void blend_list(Patch const& patch, Point<D> const& target,
                                  Selection<double> selection, Index output) const {
    Neighbor neighbors[K + 1];
    int size = 0;
    for (int j = 0; j < patch.size; ++j) {
      neighbors[size] = {distance2(patch.points[patch.list[j]], target),
                         patch.index[patch.list[j]]};
      size += selection.takes(neighbors[size].d2);
    }
    search.blend(output, {neighbors, size});
  }
};

}  // namespace kernos::detail::interpolation
