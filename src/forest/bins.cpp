// Quantises each feature into at most 255 bins, once for the whole fit, for the histogram search.
// We sort a sample of each column and cut it at its quantiles, never between equal values, and then
// find every value's bin by binary search. If the sample suggested one bin for each value but
// missed some value, the column is cut again from all its rows.
//
// A value that fills several bins' worth of rows gets one bin, and the other values share the rest.
// The bins halve towards each end, and the sample favours rows with rare targets (bin_sample.cpp).
//
// A bin holds the values above the previous bin's upper edge, up to and including its own. Each
// edge is a training value, so it is the bin's maximum; only the last bin can receive larger
// values. The minima are the sample's, until a lower value is assigned. A threshold between one
// bin's maximum and a later bin's minimum therefore splits a node's values exactly as it splits
// their bins.

#include "forest/bins.hpp"

#include "core/arch/racing.hpp"
#include "core/ranks/exchange.hpp"
#include "forest/bin_sample.hpp"
#include "forest/cutter.hpp"
#include "forest/team_sort.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail::forest {
namespace {

/// A power of two above the number of bins.
int slots_for(Training const& training, int max_bins) {
  return 1 << bit_width(min<Index>(training.active.count, max_bins));
}

struct ColumnBins {
  int count;
  int per_value;  // each value that was sorted has its own bin
  /// Set if such a bin then received a value that the sample lacked; or without those, if the last
  /// bin received one above the sample's.
  int missed;
};

/// The arguments that ChooseEdges and Assign share.
template <class T>
struct Binning {
  Features table;
  ActiveRows rows;
  int max_bins, slots;
  BitsOf<T>* limits;
  ColumnBins* columns;
  Index row_stride, column_stride;

  KOKKOS_FUNCTION BitsOf<T>* low(Index column) const { return limits + 2 * column * slots; }
  KOKKOS_FUNCTION BitsOf<T>* high(Index column) const { return low(column) + slots; }
};

/// Sorts some rows of each column, and cuts them into bins. A team has consecutive columns.
template <class E, class T>
struct ChooseEdges : Binning<T> {
  static constexpr int threads = Tuning<E>::edge_threads;
  using Workers = Team<E, threads>;
  using Sort = TeamSort<Workers>;

  Vector<int, E> wanted;
  Index teams;
  ActiveRows sample;
  std::uint64_t* memory;

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    auto const n = static_cast<std::uint32_t>(sample.count);
    Sort const sort{team, n, memory + team.item() * Sort::words_per_item * n,
                    team.template scratch<std::byte>(Sort::scratch_size)};
    for (Index i = team.item() * length(wanted) / teams;
         i < (team.item() + 1) * length(wanted) / teams; ++i) {
      int const column = wanted(i);
      team.each(2 * this->slots,
                [low = this->low(column)](int slot) { low[slot] = ~BitsOf<T>{0}; });
      Sorted const sorted = sort([&](std::uint32_t j) { return sort_key(value(j, column)); });
      if (team.leader()) cut(column, sorted, sort.memory);
      team.barrier();
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION T value(std::uint32_t item, int column) const {
    return *this->table.template at<T>(sample(item), column);
  }

  KOKKOS_FUNCTION void cut(int column, Sorted const& sorted, std::uint64_t const* keys) const {
    auto const key_at = [&](Index i) { return ordered_of_key<T>(keys[sorted.item(i)]); };
    Cutter<Sorted> cutter(sorted, this->max_bins);
    int bins = 0;
    for (Index i = 0; i < sorted.present; ++bins) {
      this->low(column)[bins] = key_at(i);
      i = cutter.next(i);
      this->high(column)[bins] = key_at(i - 1);
    }
    this->columns[column] = {max(bins, 1), cutter.per_value(), 0};
  }
};

/// Bins every value, and finds each bin's least one.
template <class E, class T>
struct Assign : Binning<T> {
  static constexpr int rows_per_item = Tuning<E>::binned_rows_per_thread;
  static constexpr int together = Tuning<E>::bin_searches_together;

  std::uint8_t* bins;
  Interval own;  // of the rows with weight

  KOKKOS_FUNCTION void operator()(Index item) const {
    // A copy, because the compiler must assume that the bytes alias every member.
    Assign const in = *this;
    Index const column = item % in.table.columns,
                begin = in.own.begin + item / in.table.columns * rows_per_item;
    Index const end = min(begin + rows_per_item, in.own.end);
    BitsOf<T>*const low = in.low(column), *const high = in.high(column);
    int const last = in.columns[column].count - 1;
    int const widest_step = 1 << bit_width(last) >> 1;
    bool const per_value = in.columns[column].per_value != 0;
    bool missed = false;
    BitsOf<T> last_key = 0;
    std::uint8_t last_bin = 0;
    for (Index first = begin; first < end; first += together) {
      Index row[together];
      BitsOf<T> key[together];
      bool missing[together];
      int bin[together] = {};
      for (int i = 0; i < together; ++i) {
        row[i] = in.rows(min(first + i, end - 1));
        T const value = *in.table.template at<T>(row[i], column);
        key[i] = to_ordered(value);
        missing[i] = is_nan(value);
      }
      // A sparse column mostly repeats its last value.
      bool repeats = together > 1 && first > begin;
      for (int i = 0; i < together; ++i) repeats &= key[i] == last_key;
      if (repeats) {
        for (Index const own : row)
          in.bins[own * in.row_stride + column * in.column_stride] = last_bin;
        continue;
      }
      for (int step = widest_step; step > 0; step /= 2) {
        KERNOS_UNROLL
        for (int i = 0; i < together; ++i) bin[i] += step & -int{high[bin[i] + step - 1] < key[i]};
      }
      for (int i = 0; i < together; ++i) {
        int const found = min(bin[i], last);
        in.bins[row[i] * in.row_stride + column * in.column_stride] = last_bin =
            missing[i] ? missing_bin : found;
        last_key = key[i];
        if (missing[i]) continue;
        // The minimum only falls, so a stale read can cost an extra atomic but never skip one.
        if (key[i] < stale_load(low + found)) Kokkos::atomic_fetch_min(low + found, key[i]);
        missed |= per_value ? key[i] != high[found] : key[i] > high[found];
      }
    }
    if (missed) racing_store(&in.columns[column].missed, 1);
  }
};

/// Gives every rank the bins and bin minima that the others found in their rows.
template <class E, class T>
void merge_bins(E const& exec, Ranks& ranks, Binning<T> const& binning, std::uint8_t* bins) {
  if (ranks.size() == 1) return;
  Index const width = binning.table.columns, limits = 2 * width * binning.slots;
  Index const first = ranks.share().of(binning.rows.count).begin;
  std::uint32_t first_row = first < binning.rows.count ? first : binning.table.rows;
  if (binning.rows.list != nullptr && first < binning.rows.count)
    download(exec, binning.rows.list + first, 1, &first_row);
  Counts starts = ranks.allgather(first_row * width);
  starts.push_back(binning.table.rows * width);
  on_host(exec, bins, starts.back(), [&](std::uint8_t* all) {
    for (int rank = 0; rank < ranks.size(); ++rank)
      ranks.broadcast(all + starts[rank], starts[rank + 1] - starts[rank], rank);
  });
  on_host(exec, binning.limits, limits,
          [&](BitsOf<T>* all) { ranks.reduce(all, limits, Reduction::min); });
  on_host(exec, binning.columns, width, [&](ColumnBins* all) {
    std::vector<int> missed(width);
    std::transform(all, all + width, missed.begin(), [](ColumnBins one) { return one.missed; });
    ranks.reduce(missed.data(), width, Reduction::max);
    for (Index column = 0; column < width; ++column) all[column].missed = missed[column];
  });
}

template <class E, class T>
void bin_columns(E const& exec, Ranks& ranks, Binning<T> const& binning,
                 Vector<int, E> const& wanted, ActiveRows const& sample, Index sort_bytes,
                 std::uint8_t* bins) {
  using Edges = ChooseEdges<E, T>;
  Index const words = Edges::Sort::words_per_item * sample.count;
  Index const teams = clamp<Index>(
      sort_bytes / 8 / words, 1, min<Index>(length(wanted), is_gpu<E> ? 1024 : exec.concurrency()));
  auto const memory = allocate<std::uint64_t>(exec, "kernos::forest::sort", teams * words);
  for_each_team<Edges::threads>(exec, "kernos::forest::edges", teams, Edges::Sort::scratch_size,
                                Edges{binning, wanted, teams, sample, memory.data()});
  Interval const own = ranks.share().of(binning.rows.count);
  for_each(exec, "kernos::forest::assign_bins",
           ceil_div(own.size(), Assign<E, T>::rows_per_item) * binning.table.columns,
           Assign<E, T>{binning, bins, own});
  fence(exec, "kernos::forest::bins");
  merge_bins(exec, ranks, binning, bins);
}

template <class T, class E>
Bins bin_table(E const& exec, Ranks& all_ranks, Workspace& workspace, Training const& training,
               int max_bins, int max_features, Index sort_bytes) {
  Index const width = training.features.columns, height = training.features.rows;
  // Wide: a node's features seldom share a cache line of a row, or a column has few lines.
  bool const wide = width >= 256 && (width >= 32 * Index{max_features} || width >= height);
  Ranks& ranks = wide ? Ranks::alone() : all_ranks;
  int const slots = slots_for(training, max_bins);
  auto const columns = allocate<ColumnBins>(exec, "kernos::forest::column_bins", width);
  auto* const bins =
      workspace.take<std::uint8_t>(exec, "kernos::forest::bins", training.features.rows * width);
  Binning<T> const binning{
      training.features,
      training.active,
      max_bins,
      slots,
      workspace.take<BitsOf<T>>(exec, "kernos::forest::bin_limits", 2 * width * slots),
      columns.data(),
      wide ? 1 : width,
      wide ? height : 1};

  auto const sample = sample_for_bins(exec, training);
  auto const all = indices_where<int>(
      exec, "kernos::forest::columns", width, KOKKOS_LAMBDA(Index) { return true; });
  bin_columns(exec, ranks, binning, all, {length(sample), sample.data()}, sort_bytes, bins);
  // A sample may miss the rare values of a column that has few. Such columns are read in full.
  auto const again = indices_where<int>(
      exec, "kernos::forest::columns", width,
      KOKKOS_LAMBDA(Index column) { return columns(column).per_value && columns(column).missed; });
  if (length(again) > 0)
    bin_columns(exec, ranks, binning, again, training.active, sort_bytes, bins);
  for_each(
      exec, "kernos::forest::open_bins", Cheap{width}, KOKKOS_LAMBDA(Index column) {
        if (columns(column).missed != 0)
          binning.high(column)[columns(column).count - 1] = to_ordered(static_cast<T>(infinity));
      });

  Bins result{bins,
              binning.row_stride,
              binning.column_stride,
              binning.limits,
              training.features.is_float,
              slots,
              0,
              true};
  for (auto const& column : to_host(exec, columns)) {
    result.used = max(result.used, column.count);
    result.lossless &= column.per_value;
  }
  return result;
}

}  // namespace

Index bytes_of_limits(Training const& training, int max_bins) {
  return 2 * training.features.columns * slots_for(training, max_bins) *
         (training.features.is_float ? 4 : 8);
}

Index least_sort_bytes(Training const& training) {
  constexpr Index per_row = 24;
  Index const rows = training.active.count;
  return per_row * max(rows, 2 * min(rows, even_sample_rows));
}

template <class E>
Bins make_bins(E const& exec, Ranks& ranks, Workspace& workspace, Training const& training,
               int max_bins, int max_features, Index sort_bytes) {
  return (training.features.is_float ? bin_table<float, E>
                                     : bin_table<double, E>)(exec, ranks, workspace, training,
                                                             max_bins, max_features, sort_bytes);
}

#define KERNOS_INSTANTIATE(E) \
  template Bins make_bins(E const&, Ranks&, Workspace&, Training const&, int, int, Index);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest
