// The product of a table of weights with fields. Both kernels read the table once, in its order,
// and add each row in rank order, so they give the same bits.
//
// In the Morton order, each result of a scattered target would go to a cache line of its own. So a
// CPU takes squares of B fields by B adjacent targets of the result, and writes each target's B
// fields along one side of its square. A second pass, in the order of memory, transposes them.

#include "core/arch/far_prefetch.hpp"
#include "core/arch/transpose.hpp"
#include "interpolate/weight_table.hpp"

namespace kernos::detail::interpolate {
namespace {

constexpr int entries_ahead = 128;  // how early a CPU asks for a value

/// Makes a missing value NaN. Without a code, it is so already.
template <bool has_code, class Real>
KOKKOS_FORCEINLINE_FUNCTION Real decoded(Real value, double nodata) {
  return !has_code ? value : value == nodata ? broadcast<Real>(not_a_number) : value;
}

/// Gives each of W rows a lane. Returns 1 if a target met a missing value.
template <int W, bool is_plain>
struct ApplyByRow {
  using Real = Reals<W>;
  static constexpr int rows_per_item = W == 1 ? 1 : 256;
  WeightTable table;
  Operands operands;
  bool prefetches;

  KERNOS_STEP Index operator()(Index item) const {
    ApplyByRow const self = *this;  // which no result can alias
    Index const begin = item * rows_per_item, end = min(begin + rows_per_item, table.rows);
    bool missed = false;
    for (Index first = begin; first < end; first += W) {
      Real const size = load_as_double<W>(self.table.size + first);
      for (int field = 0; field < (is_plain ? 1 : self.operands.fields); ++field) {
        Real const sum = self.weigh(field, self.table.start(first), size);
        missed |= any(sum != sum);  // NOLINT(misc-redundant-expression)
        self.put(field, first, size > 0.0 ? sum : broadcast<Real>(self.operands.no_result));
      }
    }
    return missed;
  }

  KOKKOS_FORCEINLINE_FUNCTION void put(int field, Index first, Real means) const {
    PointFields<double> const& result = operands.result;
    if (table.target_of_row == nullptr && result.point_stride == 1 && first + W <= table.rows)
      return store(&result(first, field), means);
    for (int l = 0; l < W; ++l) {
      if (first + l < table.rows) result(table.target(first + l), field) = lane(means, l);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION Real weigh(int field, Index at, Real size) const {
    double const* const values = operands.values.data + field * operands.values.field_stride;
    Index const stride = is_plain ? 1 : operands.values.point_stride;
    auto const longest = static_cast<int>(-least_lane<W>(-size));
    Real sum{};
    KERNOS_UNROLL_SOME
    for (int rank = 0; rank < longest; ++rank, at += W == 1 ? table.interleaved : W, size -= 1.0) {
      if (W > 1 && prefetches) {
        for (int l = 0; l < W; ++l)
          prefetch(values + table.source[at + entries_ahead + l] * stride);
      }
      prefetch_far(table.source + at + table.spare_entries);
      prefetch_far(table.weight + at + table.spare_entries);
      Real const value = load_each<W>(values, table.source + at, stride);
      add_where(size > 0.0, sum,
                load<W>(table.weight + at) * decoded<!is_plain>(value, operands.nodata));
    }
    return sum;
  }
};

/// Calls visit(lanes, first field) for blocks of B fields, and then for ever narrower ones. If they
/// `may_overlap`, one that ends at the last field stands in for several of those.
template <int B, class Visit>
KOKKOS_FORCEINLINE_FUNCTION void each_block(int field, int fields, bool may_overlap,
                                            Visit const& visit) {
  int const least = may_overlap && fields >= B ? B / 2 + 1 : B;
  for (; field + least <= fields; field += B)
    visit(std::integral_constant<int, B>(), min(field, fields - B));
  if constexpr (B > 1) each_block<B / 2>(field, fields, may_overlap, visit);
}

/// Gives adjacent fields the lanes of a CPU, or W times the registers of a GPU's thread. Returns as
/// ApplyByRow does.
template <int W, bool has_code>
struct ApplyByField {
  static constexpr int rows_per_item = W == 1 ? 1 : 64, rows_ahead = 8;
  static constexpr int widest = W == 1 ? 4 : W;
  WeightTable table;
  Operands operands;
  bool prefetches;
  Index in_squares;  // the first targets, whose results are to be transposed

  KERNOS_STEP Index operator()(Index item) const {
    ApplyByField const self = *this;  // which no result can alias
    Index const begin = item * rows_per_item, end = min(begin + rows_per_item, table.rows);
    bool missed = false;
    each_block<widest>(0, self.operands.fields, in_squares == 0, [&](auto block, int field) {
      missed |= self.template solve<decltype(block)::value>(begin, end, field);
    });
    return missed;
  }

  template <int B>
  KOKKOS_FORCEINLINE_FUNCTION bool solve(Index begin, Index end, int field) const {
    constexpr int lanes = W == 1 ? 1 : B, parts = B / lanes;
    using Real = Reals<lanes>;
    double const* const values = operands.values.data + field;
    Index const stride = operands.values.point_stride, step = W == 1 ? table.interleaved : W;
    Real magnitudes{};  // which only a NaN makes NaN
    for (Index row = begin; row < end; ++row) {
      int const size = table.size[row];
      Real sums[parts] = {};
      for (Index at = table.start(row), last = at + size * step; at < last; at += step) {
        if (W > 1 && prefetches)
          prefetch(values + table.source[at + entries_ahead] * stride + B - 1);
        double const* const own = values + table.source[at] * stride;
        for (int i = 0; i < parts; ++i)
          sums[i] += table.weight[at] * decoded<has_code>(load<lanes>(own + i), operands.nodata);
      }
      for (int i = 0; i < parts; ++i) {
        magnitudes += sums[i] * sums[i];
        put<lanes>(row, field + i, size > 0 ? sums[i] : broadcast<Real>(operands.no_result));
      }
    }
    return is_nan(sum_of_lanes<lanes>(magnitudes));
  }

  template <int B>
  KOKKOS_FORCEINLINE_FUNCTION void put(Index row, int field, Reals<B> means) const {
    Index const target = table.target(row);
    if (target < in_squares) {
      double* const later = side_of<B>(table.target(min(row + rows_ahead, table.rows - 1)), field);
      prefetch(later);
      prefetch(later + B - 1);
      return store(side_of<B>(target, field), means);
    }
    if (operands.result.field_stride == 1) return store(&operands.result(target, field), means);
    for (int l = 0; l < B; ++l) operands.result(target, field + l) = lane(means, l);
  }

  template <int B>
  KOKKOS_FORCEINLINE_FUNCTION double* side_of(Index target, int field) const {
    return &operands.result(target & -Index{B}, field + (target & (B - 1)));
  }
};

/// Takes runs of W adjacent targets.
template <int W>
struct TransposeSquares {
  static constexpr int targets_per_item = 1024;
  Operands operands;
  Index in_squares;

  KOKKOS_FUNCTION void operator()(Index item) const {
    Index const begin = item * targets_per_item, end = min(begin + targets_per_item, in_squares);
    each_block<W>(0, operands.fields, false, [&](auto block, int field) {
      transpose_run<decltype(block)::value>(&operands.result(0, field), begin, end);
    });
  }

  template <int B>
  KOKKOS_FORCEINLINE_FUNCTION void transpose_run(double* result, Index begin, Index end) const {
    Index const stride = operands.result.field_stride;
    for (Index first = begin; B > 1 && first < end; first += B) {
      Reals<B> sides[B];
      for (int i = 0; i < B; ++i) sides[i] = load<B>(result + i * stride + first);
      transpose(sides);
      for (int i = 0; i < B; ++i) store(result + i * stride + first, sides[i]);
    }
  }
};

template <class E>
void blank_results(E const& exec, Operands const& operands) {
  for_each(
      exec, "kernos::interpolate::non_finite_targets", Cheap{operands.targets, operands.fields},
      KOKKOS_LAMBDA(Index target) {
        for (int field = 0; field < operands.fields; ++field)
          operands.result(target, field) = operands.no_result;
      });
}

}  // namespace

template <class E>
bool apply_table(E const& exec, WeightTable const& table, Operands const& operands) {
  char const* const name = "kernos::interpolate::apply_weights";
  constexpr int W = simd_width<double, E>, fewest_fields_in_lanes = 4;
  if (table.rows < operands.targets) blank_results(exec, operands);
  auto const run = [&]<class Kernel>(Kernel const& kernel) {
    Index const steps = Index{table.k} * operands.fields * Kernel::rows_per_item / W;
    return sum_of<Index>(exec, name, Cheap{ceil_div(table.rows, Kernel::rows_per_item), steps},
                         kernel) > 0;
  };
  bool const has_code = !is_nan(operands.nodata);
  // Asking for values that are in the cache already costs a fifth of the time.
  constexpr Index cached_values = 1 << 17;
  bool const are_far = table.sources * operands.fields > cached_values;
  bool const rows_prefetch = are_far && !table.is_grid;
  if (operands.is_plain()) return run(ApplyByRow<W, true>{table, operands, rows_prefetch});
  if (operands.fields < fewest_fields_in_lanes || operands.values.field_stride != 1)
    return run(ApplyByRow<W, false>{table, operands, rows_prefetch});

  bool const transposes =
      W > 1 && table.target_of_row != nullptr && operands.result.point_stride == 1;
  Index const in_squares = transposes ? operands.targets / W * W : 0;
  bool const missed = has_code ? run(ApplyByField<W, true>{table, operands, are_far, in_squares})
                               : run(ApplyByField<W, false>{table, operands, are_far, in_squares});
  if (transposes) {
    constexpr int length = TransposeSquares<W>::targets_per_item;
    for_each(exec, name, Cheap{ceil_div(in_squares, length), Index{length / W} * operands.fields},
             TransposeSquares<W>{operands, in_squares});
  }
  return missed;
}

#define KERNOS_INSTANTIATE(E) \
  template bool apply_table(E const&, WeightTable const&, Operands const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolate
