#include "core/racing.hpp"
#include "core/radix_sort.hpp"
#include "core/random.hpp"
#include "core/simd.hpp"
#include "forest/features.hpp"

namespace kernos::detail::forest {
namespace {

constexpr Index bin_slots = 256;
constexpr Index sample_rows = 1 << 15;

/// Each bin's upper limit. The last bin's, and those after it, are infinite.
template <class E, class T>
struct Edges {
  Vector<T, E> upper;                 // [column, bin_slots]
  Vector<int, E> count;               // of bins
  Vector<std::uint8_t, E> per_value;  // whether each value seen has its own bin

  /// From n sorted values, missing ones last.
  template <class Sorted>
  KOKKOS_FUNCTION void choose(Index column, Index n, int max_bins, Sorted const& value) const {
    n = partition_index(Index{0}, n, [&](Index i) { return is_finite(value(i)); });
    auto const end_of_run = [&](Index i) {
      return partition_index(i, n, [&](Index j) { return value(j) == value(i); });
    };
    int distinct = 0;
    for (Index i = 0; i < n && distinct <= max_bins; i = end_of_run(i)) ++distinct;

    int bins = 0;
    for (Index i = 0; i < n; ++bins) {
      i = end_of_run(distinct <= max_bins ? i : i + ceil_div(n - i, max_bins - bins) - 1);
      upper(column * bin_slots + bins) = value(i - 1);
    }
    count(column) = greater(bins, 1);
    per_value(column) = distinct <= max_bins;
    for (int bin = count(column) - 1; bin < bin_slots; ++bin)
      upper(column * bin_slots + bin) = static_cast<T>(infinity);
  }
};

/// Chooses the edges of some columns from n rows: all, or one from each of n equal stretches.
template <class E, class T>
void find_edges(E const& exec, Vector<T const, E> const& table, Index width,
                Vector<int, E> const& columns, Index n, int max_bins, Edges<E, T> const& edges) {
  Index const rows = length(table) / width;
  Index const batch = greater<Index>(1, (Index{1} << 21) / n);
  for (Index first = 0; first < length(columns); first += batch) {
    Index const count = lesser(batch, length(columns) - first);
    auto keys = allocate<BitsOf<T>>(exec, "kernos::forest::sample", count * n);
    for_each(
        exec, "kernos::forest::sample", n, KOKKOS_LAMBDA(Index i) {
          Index const begin = i * rows / n, end = (i + 1) * rows / n;
          Index const row =
              begin + below(philox(0, i, 0).low, static_cast<std::uint32_t>(end - begin));
          for (Index c = 0; c < count; ++c) {
            T const value = table(row * width + columns(first + c));
            keys(i * count + c) = to_ordered(is_nan(value) ? static_cast<T>(infinity) : value);
          }
        });
    // Two stable sorts, by value and then by column, sort all the columns at once.
    auto column_of = radix_sort(exec, keys, 8 * sizeof(T));
    for_each(
        exec, "kernos::forest::sample_columns", count * n,
        KOKKOS_LAMBDA(Index i) { column_of(i) %= static_cast<std::uint32_t>(count); });
    auto const places = radix_sort(exec, column_of, bit_width(count - 1));
    auto const sorted = gather(exec, "kernos::forest::sorted_sample", keys, places);
    for_each(
        exec, "kernos::forest::edges", count, KOKKOS_LAMBDA(Index c) {
          edges.choose(columns(first + c), n, max_bins,
                       [&](Index i) { return from_ordered<T>(sorted(c * n + i)); });
        });
  }
}

/// Bins every value, and finds each bin's true range.
template <class E, class T>
struct Assign {
  static constexpr int rows_per_item = cpu_or_gpu<E>(64, 1);
  static constexpr int together = cpu_or_gpu<E>(8, 1);  // searches that overlap their latencies

  Vector<T const, E> table;
  Index width;
  Edges<E, T> edges;
  Vector<std::uint8_t, E> bins;
  Vector<BitsOf<T>, E> lowest;  // [column, bin_slots, 2]: of the values and of their negatives

  KOKKOS_FUNCTION void operator()(Index item) const {
    Index const column = item % width, begin = item / width * rows_per_item;
    Index const end = lesser(begin + rows_per_item, length(table) / width);
    T const* const upper = &edges.upper(column * bin_slots);
    for (Index first = begin; first < end; first += together) {
      T value[together];
      int bin[together] = {};
      for (int i = 0; i < together; ++i)
        value[i] = table(lesser(first + i, end - 1) * width + column);
      for (int step = bin_slots / 2; step > 0; step /= 2) {
        KERNOS_UNROLL
        for (int i = 0; i < together; ++i)
          bin[i] += step & -int{upper[bin[i] + step - 1] < value[i]};
      }
      for (int i = 0; i < lesser<Index>(together, end - first); ++i)
        put(first + i, column, bin[i], value[i]);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void put(Index row, Index column, int bin, T value) const {
    bins(row * width + column) = static_cast<std::uint8_t>(is_nan(value) ? missing_bin : bin);
    if (is_nan(value)) return;
    auto* const range = &lowest(2 * (column * bin_slots + bin));
    auto const key = to_ordered(value);
    if (key < stale_load(range)) Kokkos::atomic_fetch_min(range, key);
    if (~key < stale_load(range + 1)) Kokkos::atomic_fetch_min(range + 1, ~key);
  }
};

template <class E, class T>
Bins<E> bin_table(E const& exec, Vector<T const, E> const& table, Index width, int max_bins) {
  Index const rows = length(table) / width;
  Bins<E> bins{allocate<std::uint8_t>(exec, "kernos::forest::bins", rows * width),
               allocate<double>(exec, "kernos::forest::bin_low", width * bin_slots),
               allocate<double>(exec, "kernos::forest::bin_high", width * bin_slots)};
  Edges<E, T> const edges{allocate<T>(exec, "kernos::forest::edges", width * bin_slots),
                          allocate<int>(exec, "kernos::forest::bin_counts", width),
                          allocate<std::uint8_t>(exec, "kernos::forest::per_value", width)};
  auto const lowest =
      allocate<BitsOf<T>>(exec, "kernos::forest::bin_ranges", 2 * width * bin_slots);
  auto const bin_with = [&](Vector<int, E> const& columns, Index n) {
    find_edges(exec, table, width, columns, n, max_bins, edges);
    fill(exec, lowest, ~BitsOf<T>{0});
    for_each(exec, "kernos::forest::assign_bins",
             ceil_div(rows, Assign<E, T>::rows_per_item) * width,
             Assign<E, T>{table, width, edges, bins.of, lowest});
  };
  bin_with(indices_where<int>(
               exec, "kernos::forest::columns", width, KOKKOS_LAMBDA(Index) { return true; }),
           lesser(rows, sample_rows));

  // A sample may miss the rare values of a column that has few. Such columns are read in full.
  auto const again = indices_where<int>(
      exec, "kernos::forest::columns", width, KOKKOS_LAMBDA(Index column) {
        bool shared = false;
        for (Index bin = column * bin_slots; bin < (column + 1) * bin_slots; ++bin)
          shared |= lowest(2 * bin) < ~lowest(2 * bin + 1);
        return shared && edges.per_value(column) != 0;
      });
  if (length(again) > 0) bin_with(again, rows);

  for_each(
      exec, "kernos::forest::bin_ranges", width * bin_slots, KOKKOS_LAMBDA(Index bin) {
        bins.low(bin) = from_ordered<T>(lowest(2 * bin));
        bins.high(bin) = from_ordered<T>(~lowest(2 * bin + 1));
      });
  bins.used = -min_of<int>(
      exec, "kernos::forest::bins_used", width,
      KOKKOS_LAMBDA(Index column) { return -edges.count(column); });
  bins.any_missing = 0 < sum_of<Index>(
                             exec, "kernos::forest::any_missing", rows * width,
                             KOKKOS_LAMBDA(Index i) { return Index{bins.of(i) == missing_bin}; });
  return bins;
}

}  // namespace

template <class E>
Bins<E> make_bins(E const& exec, Features<E> const& features, int max_bins) {
  return features.is_float() ? bin_table(exec, features.floats, features.columns, max_bins)
                             : bin_table(exec, features.doubles, features.columns, max_bins);
}

#define KERNOS_INSTANTIATE(E) template Bins<E> make_bins(E const&, Features<E> const&, int);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest
