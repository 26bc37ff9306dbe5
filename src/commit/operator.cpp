#include "commit/operator.hpp"

#include "core/simd.hpp"
#include "core/team.hpp"

namespace kernos::detail::tracts {
namespace {

/// The three blocks, each with its coefficients [table, entry].
template <class E>
struct Terms {
  std::array<Block<E>, 3> blocks;
  std::array<double*, 3> coefficients;
  int samples, pitch;

  Terms(Operator<E> const& a, double* x)
      : blocks{a.pairs, a.zeppelins, a.balls},
        coefficients{a.pair_sums.data(), x + a.streamline_columns(),
                     x + a.streamline_columns() + a.zeppelins.coefficients()},
        samples(a.samples),
        pitch(static_cast<int>(round_up(a.samples, sample_padding))) {}

  /// Calls visit(block, table, the table's coefficients).
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_table(Visit const& visit) const {
    KERNOS_UNROLL
    for (int b = 0; b < 3; ++b) {
      for (Index table = 0; table < blocks[b].tables; ++table)
        visit(blocks[b], table, coefficients[b] + table * blocks[b].entries());
    }
  }
};

/// Sums a voxel's responses, for as many samples as fit the registers at a time.
template <class E>
struct Expand {
  static constexpr int W = simd_width<double, E>;
  static constexpr int packs = cpu_or_gpu<E>(8, 4);

  Terms<E> terms;
  double* y;
  int threads_per_voxel;

  KOKKOS_FUNCTION void operator()(Index item) const {
    if constexpr (is_gpu<E>) {
      sum<packs>(item / threads_per_voxel, static_cast<int>(item % threads_per_voxel) * packs);
    } else {
      for (int first = 0; first < terms.samples; first += packs * W) sum_up_to<packs>(item, first);
    }
  }

  template <int Packs>
  KOKKOS_FORCEINLINE_FUNCTION void sum_up_to(Index voxel, int first) const {
    if constexpr (Packs > 1) {
      if (terms.samples - first <= (Packs - 1) * W) return sum_up_to<Packs - 1>(voxel, first);
    }
    sum<Packs>(voxel, first);
  }

  template <int Packs>
  KOKKOS_FUNCTION void sum(Index voxel, int first) const {
    Lanes<double, W> sums[Packs] = {};
    Index const pitch = terms.pitch;
    terms.each_table([&](Block<E> const& block, Index table, double const* coefficients) {
      float const* const responses = &block.responses(table * block.directions * pitch + first);
      for (Index entry = block.voxel_begin(voxel), end = block.voxel_begin(voxel + 1); entry < end;
           ++entry) {
        auto const weight = broadcast<Lanes<double, W>>(coefficients[entry]);
        float const* row = responses + block.direction(entry) * pitch;
        [[maybe_unused]] Packet<float, packs> held;
        if constexpr (is_gpu<E>)
          row = (held = *reinterpret_cast<Packet<float, packs> const*>(row)).at;
        KERNOS_UNROLL
        for (int p = 0; p < Packs; ++p)
          sums[p] = multiply_add(weight, load_as_double<W>(row + p * W), sums[p]);
      }
    });
    double* const out = y + voxel * terms.samples + first;
    int const room = terms.samples - first;
    KERNOS_UNROLL
    for (int p = 0; p < Packs; ++p) {
      if ((p + 1) * W <= room) {
        store(out + p * W, sums[p]);
      } else {
        for (int l = 0; l < room - p * W; ++l) out[p * W + l] = lane(sums[p], l);
      }
    }
  }
};

/// A team holds a voxel's signal in scratch memory, and takes its product with each entry's
/// response.
template <class E>
struct Project {
  static constexpr int threads = cpu_or_gpu<E>(1, 64);
  static constexpr int W = simd_width<double, E>;
  static constexpr int together =
      cpu_or_gpu<E>(4, 2);  // entries that share each load of the signal
  using Workers = Team<E, threads>;

  Terms<E> terms;
  double const* y;

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Index const voxel = team.item();
    int const samples = terms.samples, pitch = terms.pitch;
    double* const signal = team.template scratch<double>(pitch);
    team.each(pitch, [&](int s) { signal[s] = s < samples ? y[voxel * samples + s] : 0; });
    team.barrier();

    terms.each_table([&](Block<E> const& block, Index table, double* coefficients) {
      float const* const responses = &block.transposed(table * block.directions * pitch);
      Index const direction_step = is_gpu<E> ? 1 : pitch,
                  sample_step = is_gpu<E> ? block.directions : 1;
      Index const end = block.voxel_begin(voxel + 1);
      for (Index first = block.voxel_begin(voxel) + team.rank(); first < end;
           first += Index{threads} * together) {
        float const* rows[together];
        Lanes<double, W> sums[together] = {};
        for (Index i = 0; i < together; ++i)
          rows[i] =
              responses + block.direction(lesser(first + i * threads, end - 1)) * direction_step;
        for (int s = 0; s < samples; s += W) {
          auto const values = load<W>(signal + s);
          KERNOS_UNROLL
          for (int i = 0; i < together; ++i)
            sums[i] = multiply_add(values, load_as_double<W>(rows[i] + s * sample_step), sums[i]);
        }
        KERNOS_UNROLL
        for (Index i = 0; i < together; ++i) {
          if (first + i * threads < end)
            coefficients[first + i * threads] = sum_of_lanes<W>(sums[i]);
        }
      }
    });
  }
};

template <class E>
void lay_out_transposed(E const& exec, Block<E>& block, Index pitch) {
  block.transposed = block.responses;
  if (!is_gpu<E>) return;
  auto const from = block.responses;
  auto const to = block.transposed =
      allocate<float>(exec, "kernos::commit::transposed", length(from));
  Index const directions = block.directions;
  for_each(
      exec, "kernos::commit::transpose_responses", length(from), KOKKOS_LAMBDA(Index i) {
        Index const row = i / pitch;
        to((row / directions * pitch + i % pitch) * directions + row % directions) = from(i);
      });
}

}  // namespace

template <class E>
void finish_operator(E const& exec, Operator<E>& a) {
  for (Block<E>* block : {&a.pairs, &a.zeppelins, &a.balls})
    lay_out_transposed(exec, *block, round_up(a.samples, sample_padding));
  a.pair_sums = allocate<double>(exec, "kernos::commit::pair_sums", a.pairs.coefficients());
}

template <class E>
void apply(E const& exec, Operator<E> const& a, Vector<double, E> const& x,
           Vector<double, E> const& y) {
  for (Index table = 0; table < a.pairs.tables; ++table) {
    multiply(exec, a.to_pairs, x.data() + table * a.to_pairs.columns,
             a.pair_sums.data() + table * a.pairs.entries());
  }
  auto const threads_per_voxel =
      static_cast<int>(is_gpu<E> ? ceil_div(a.samples, Expand<E>::packs) : 1);
  for_each_uneven(exec, "kernos::commit::expand", a.voxels * threads_per_voxel,
                  Expand<E>{{a, x.data()}, y.data(), threads_per_voxel});
}

template <class E>
void apply_transpose(E const& exec, Operator<E> const& a, Vector<double, E> const& y,
                     Vector<double, E> const& x) {
  Project<E> const project{{a, x.data()}, y.data()};
  for_each_team<Project<E>::threads>(exec, "kernos::commit::project", a.voxels,
                                     scratch_bytes<double>(project.terms.pitch), project);
  for (Index table = 0; table < a.pairs.tables; ++table) {
    multiply(exec, a.to_streamlines, a.pair_sums.data() + table * a.pairs.entries(),
             x.data() + table * a.to_pairs.columns);
  }
}

#define KERNOS_INSTANTIATE(E)                                                           \
  template void finish_operator(E const&, Operator<E>&);                                \
  template void apply(E const&, Operator<E> const&, Vector<double, E> const&,           \
                      Vector<double, E> const&);                                        \
  template void apply_transpose(E const&, Operator<E> const&, Vector<double, E> const&, \
                                Vector<double, E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::tracts
