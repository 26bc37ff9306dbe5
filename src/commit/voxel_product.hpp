#pragma once

// The second stage for one voxel. Its samples stay in registers while the entries' responses are
// added up, the target is taken off, and the residual is projected back on the same responses.

#include <utility>

#include "commit/operator.hpp"
#include "core/simd.hpp"

namespace kernos::detail::tracts {

template <class Real, bool Gpu>
struct VoxelProduct {
  // A pack is the run of samples that one load covers: a SIMD vector on a CPU, and on a GPU a cache
  // line that several threads share.
  static constexpr int threads = Gpu ? 8 : 1;
  static constexpr int W = Gpu ? 1 : greater(1, KERNOS_SIMD_BYTES / static_cast<int>(sizeof(Real)));
  static constexpr int per_pack = Gpu ? 4 : 1;  // registers
  static constexpr int pack = threads * per_pack * W;
  static constexpr int most_packs = Gpu ? 4 : KERNOS_SIMD_BYTES == 64 ? 16 : 10;
  using V = Lanes<Real, W>;
  using Response = std::conditional_t<Gpu, float, Real>;

  /// The entries of one kind, with their multiples and their projections as [table, slot].
  struct Term {
    int const* begin;
    Entry const* entries;
    Response const* responses;
    Real const* in;
    Real* out;
    Index slots, table_size;
    int tables;
  };

  Term terms[3];
  Sweep<Real> sweep;  // its `squares` begin at the part
  std::uint32_t const* voxel_of_rank;
  int voxels, samples, pitch;

  /// `thread` is this one's number among the voxel's, and total(x) sums x over them.
  template <class Total>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(int rank, int thread, Total const& total) const {
    // Rounds of equal size, since a short one costs as much in sums over lanes as a long one.
    int const packs = (samples + pack - 1) / pack, rounds = (packs + most_packs - 1) / most_packs;
    int const each = (packs + rounds - 1) / rounds;
    if (!Gpu && rank + 2 < voxels) prefetch_rows(rank + 1), prefetch_entries(rank + 1);
    for (int done = 0; done < packs; done += each)
      round_of<most_packs>(lesser(each, packs - done), rank, done * pack + thread * per_pack,
                           total);
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION void prefetch_rows(int rank) const {
    Index const row = Index{voxel_of_rank[rank]} * samples;
    for (int s = 0; s < samples + 8; s += 8) {
      Index const at = row + lesser(s, samples - 1);
      if (sweep.given != nullptr) prefetch(sweep.given + at);
      if (sweep.target != nullptr) prefetch(sweep.target + at);
      if (sweep.confidence != nullptr) prefetch(sweep.confidence + at);
      if (sweep.signal != nullptr) prefetch(sweep.signal + at);
    }
  }

  /// The pairs' entries two voxels ahead, and for the next voxel what the other entries point to.
  KOKKOS_FORCEINLINE_FUNCTION void prefetch_entries(int rank) const {
    for (int e = terms[ic].begin[rank + 1]; e < terms[ic].begin[rank + 2]; e += 8)
      prefetch(terms[ic].entries + e);
    for (int kind = ec; kind <= iso; ++kind) {
      Term const& term = terms[kind];
      for (int e = term.begin[rank]; e < term.begin[rank + 1]; ++e) {
        for (int table = 0; table < term.tables; ++table) {
          Index const slot = table * term.slots + term.entries[e].slot;
          if (term.in != nullptr) prefetch(term.in + slot);
          if (term.out != nullptr) prefetch(term.out + slot);
        }
      }
    }
  }

  template <int Packs, class Total>
  KOKKOS_FORCEINLINE_FUNCTION void round_of(int packs, int rank, int first,
                                            Total const& total) const {
    if constexpr (Packs > 1) {
      if (packs < Packs) return round_of<Packs - 1>(packs, rank, first, total);
    }
    round<Packs * per_pack>(rank, first, total);
  }

  /// N registers of samples, from the sample `first`.
  template <int N, class Total>
  KOKKOS_FUNCTION void round(int rank, int first, Total const& total) const {
    V values[N] = {};
    if (sweep.x != nullptr) expand(rank, first, values);
    weigh_residual(rank, first, values, total);
    if (sweep.gradient != nullptr) project(rank, first, values, total);
  }

  /// How far register i's samples lie beyond register 0's.
  KOKKOS_FORCEINLINE_FUNCTION static constexpr int offset(int i) {
    return i / per_pack * pack + i % per_pack;
  }

  /// Calls use(i, the response's samples for register i). `room` is what is left of its row.
  template <int N, class Use>
  KOKKOS_FORCEINLINE_FUNCTION static void with_response(Response const* row,
                                                        [[maybe_unused]] int room, Use const& use) {
    if constexpr (Gpu) {
      Packet<float, per_pack> packets[N / per_pack] = {};
      KERNOS_UNROLL
      for (int i = 0; i < N; i += per_pack) {
        if (i + per_pack < N || offset(i) < room)
          packets[i / per_pack] =
              *reinterpret_cast<Packet<float, per_pack> const*>(row + offset(i));
      }
      KERNOS_UNROLL
      for (int i = 0; i < N; ++i) use(i, static_cast<Real>(packets[i / per_pack].at[i % per_pack]));
    } else {
      KERNOS_UNROLL
      for (int i = 0; i < N; ++i) use(i, load<W>(row + offset(i)));
    }
  }

  template <int N>
  KOKKOS_FORCEINLINE_FUNCTION void expand(int rank, int first, V (&values)[N]) const {
    for (int kind = iso; kind >= ic; --kind) {
      Term const& term = terms[kind];
      int const begin = term.begin[rank], end = term.begin[rank + 1];
      for (int table = 0; table < term.tables && begin < end; ++table) {
        Response const* const responses = term.responses + table * term.table_size + first;
        Real const* const in = term.in + table * term.slots;
        Entry const* const entries = term.entries;
        // A GPU's thread does not run ahead by itself, so there the loads are asked for early.
        Entry now = entries[begin], next = entries[lesser(begin + 1, end - 1)];
        Real multiple = in[now.slot];
        for (int e = begin; e < end; ++e) {
          if constexpr (!Gpu) now = entries[e], multiple = in[now.slot];
          V const factor = broadcast<V>(multiple);
          Response const* const row = responses + now.row;
          if constexpr (Gpu)
            now = next, multiple = in[now.slot], next = entries[lesser(e + 2, end - 1)];
          with_response<N>(row, pitch - first, [&](int i, V response) {
            values[i] = multiply_add(factor, response, values[i]);
          });
        }
      }
    }
  }

  /// Up to W numbers of a row that has `room` more; the rest are 0.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION static V load_some(T const* from, int room) {
    V lanes{};
    if (room >= W) {
      if constexpr (std::is_same_v<T, Real>) {
        lanes = load<W>(from);
      } else {
        lanes = load_as_double<W>(from);
      }
    } else {
      for (int l = 0; l < room; ++l) set_lane(lanes, l, static_cast<Real>(from[l]));
    }
    return lanes;
  }

  KOKKOS_FORCEINLINE_FUNCTION static void store_some(Real* to, int room, V lanes) {
    if (room >= W) return store(to, lanes);
    for (int l = 0; l < room; ++l) to[l] = lane(lanes, l);
  }

  /// Naming the lanes keeps the halves in registers; a copy would pass through memory.
  template <class Vector, int... I>
  KOKKOS_FORCEINLINE_FUNCTION static auto add_halves(Vector lanes,
                                                     std::integer_sequence<int, I...>) {
    constexpr int half = sizeof...(I);
    return Lanes<Real, half>{lanes[I]...} + Lanes<Real, half>{lanes[half + I]...};
  }

  template <int Width = W, class Vector>
  KOKKOS_FORCEINLINE_FUNCTION static Real sum_over_lanes(Vector lanes) {
    if constexpr (Width == 1) {
      return lanes;
    } else {
      return sum_over_lanes<Width / 2>(
          add_halves(lanes, std::make_integer_sequence<int, Width / 2>()));
    }
  }

  template <int N, class Total>
  KOKKOS_FORCEINLINE_FUNCTION void weigh_residual(int rank, int first, V (&values)[N],
                                                  Total const& total) const {
    Index const row = Index{voxel_of_rank[rank]} * samples + first;
    V squares{};
    KERNOS_UNROLL
    for (int i = 0; i < N; ++i) {
      // Only the last pack can reach past the samples.
      int const room = i + per_pack < N ? W : samples - first - offset(i);
      Index const at = row + offset(i);
      V residual = values[i];
      if (sweep.signal != nullptr) store_some(sweep.signal + at, room, residual);
      if (sweep.given != nullptr) residual += load_some(sweep.given + at, room);
      if (sweep.target != nullptr) residual -= load_some(sweep.target + at, room);
      values[i] = sweep.confidence != nullptr ? residual * load_some(sweep.confidence + at, room)
                                              : residual;
      squares = multiply_add(residual, values[i], squares);
    }
    if (sweep.squares != nullptr) put(sweep.squares[rank], total(sum_over_lanes(squares)), first);
  }

  /// The first round sets a sum, and later ones add to it; of a voxel's threads, only the first.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION static void put(T& sum, Real value, int first) {
    if (first == 0) {
      sum = value;
    } else if (first % pack == 0) {
      sum += value;
    }
  }

  template <int N, class Total>
  KOKKOS_FORCEINLINE_FUNCTION void project(int rank, int first, V const (&values)[N],
                                           Total const& total) const {
    // Backwards, so that the responses last used are still in the cache.
    for (int kind = ic; kind <= iso; ++kind) {
      Term const& term = terms[kind];
      int const begin = term.begin[rank], end = term.begin[rank + 1];
      for (int table = term.tables - 1; table >= 0 && begin < end; --table) {
        Response const* const responses = term.responses + table * term.table_size + first;
        Real* const out = term.out + table * term.slots;
        Entry const* const entries = term.entries;
        Entry next = entries[end - 1];
        for (int e = end - 1; e >= begin; --e) {
          Entry const now = Gpu ? next : entries[e];
          if constexpr (Gpu) next = entries[greater(e - 1, begin)];
          V sums[2] = {};
          with_response<N>(responses + now.row, pitch - first, [&](int i, V response) {
            sums[i % 2] = multiply_add(values[i], response, sums[i % 2]);
          });
          put(out[now.slot], total(sum_over_lanes(sums[0] + sums[1])), first);
        }
      }
    }
  }
};

}  // namespace kernos::detail::tracts
