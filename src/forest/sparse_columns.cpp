// Lists, sorts and bins the columns of a sparse table, at a cost that follows its entries. The bins
// are those that bins.cpp gives the same table.

#include "forest/sparse_columns.hpp"

#include <algorithm>
#include <numeric>

#include "core/arch/masks.hpp"
#include "forest/bin_sample.hpp"
#include "forest/cutter.hpp"

namespace kernos::detail::forest {
namespace {

constexpr Index sparsity = 16;
constexpr Index least_columns = 32, most_classes = 1024;
constexpr Index block_columns = 512;

/// Whether the entries of a dense table are worth counting.
bool looks_sparse(Training const& training) {
  Features const& table = training.features;
  ActiveRows const& rows = training.active;
  if (table.columns < least_columns || std::ssize(training.classes) > most_classes ||
      rows.count <= exact_node_rows)
    return false;
  constexpr Index draws = 2048;
  Index found = 0;
  for (Index i = 0; i < draws; ++i) {
    auto const bits = philox(0, i, 0);
    found += table(rows(below(bits.low, rows.count)), below(bits.high, table.columns)) != 0;
  }
  return found * sparsity <= draws;
}

template <class T, class E, class Visit>
void each_dense_entry(E const& exec, Training const& training, Visit const& visit) {
  Features const& table = training.features;
  Index const block = table.column_stride != 1
                          ? 1
                          : clamp(table.columns / exec.concurrency(), Index{16}, block_columns);
  for_each_on_host(exec, "kernos::forest::sparse_entries", ceil_div(table.columns, block),
                   [&](Index item) {
                     Index const first = item * block, n = min(block, table.columns - first);
                     for (Index i = 0; i < training.active.count; ++i) {
                       Index const row = training.active(i);
                       T const* const values = table.at<T>(row, first);
                       Index j = 0;
                       for (; j + 64 <= n; j += 64) {
                         for (auto bits = bits_where<64>([&](int b) { return values[j + b] != 0; });
                              bits != 0; bits &= bits - 1)
                           visit(row, first + j + countr_zero(bits), values[j + countr_zero(bits)]);
                       }
                       for (; j < n; ++j) {
                         if (values[j] != 0) visit(row, first + j, values[j]);
                       }
                     }
                   });
}

/// Calls visit(row, column, value) for the active rows' values that are not zero. One thread has
/// each column.
template <class E, class Visit>
void each_entry(E const& exec, Training const& training, Visit const& visit) {
  Features const& table = training.features;
  if (!table.is_sparse()) {
    return table.is_float ? each_dense_entry<float>(exec, training, visit)
                          : each_dense_entry<double>(exec, training, visit);
  }
  for (Index i = 0; i < training.active.count; ++i) {
    Index const row = training.active(i);
    for (Index e = table.row_begin[row]; e < table.row_begin[row + 1]; ++e) {
      if (table.stored(e) != 0) visit(row, table.column_of[e], table.stored(e));
    }
  }
}

/// One column's entries.
struct Column {
  std::uint32_t* row;
  double* value;
  std::uint32_t size;

  /// Equal values come in no fixed order.
  void sort() const {
    constexpr std::uint32_t few = 96;
    if (std::is_sorted(value, value + size)) return;
    if (size <= few) {
      // Counting the lower values does not branch on them.
      double values[few];
      std::uint32_t rows[few], taken[few] = {};
      std::copy_n(value, size, values);
      std::copy_n(row, size, rows);
      for (std::uint32_t i = 0; i < size; ++i) {
        Index place = 0;
        for (std::uint32_t j = 0; j < size; ++j) place += values[j] < values[i];
        place += taken[place]++;
        value[place] = values[i];
        row[place] = rows[i];
      }
      return;
    }
    std::vector<std::pair<double, std::uint32_t>> entries(size);
    for (std::uint32_t i = 0; i < size; ++i) entries[i] = {value[i], row[i]};
    std::ranges::sort(entries, {}, [](auto const& entry) { return entry.first; });
    for (std::uint32_t i = 0; i < size; ++i) std::tie(value[i], row[i]) = entries[i];
  }
};

/// A sorted column as the Cutter reads it, with each entry as often as a sample has its rows.
class RepeatedColumn {
 public:
  template <class TimesOf>
  RepeatedColumn(Column const& column, Index sample_size, TimesOf const& times_of)
      : present(sample_size) {
    for (std::uint32_t i = 0; i < column.size; ++i) {
      if (column.value[i] != 0)
        others_.insert(others_.end(), times_of(column.row[i]), column.value[i]);
    }
    negatives_ = std::ranges::lower_bound(others_, 0.0) - others_.begin();
    zeros_ = present - std::ssize(others_);
    values_ = others_.data();
  }
  RepeatedColumn(RepeatedColumn const&) = delete;
  RepeatedColumn& operator=(RepeatedColumn const&) = delete;

  KOKKOS_FUNCTION double operator[](Index i) const {
    return i < negatives_ ? values_[i] : i < negatives_ + zeros_ ? 0 : values_[i - zeros_];
  }
  KOKKOS_FUNCTION bool differ(Index a, Index b) const { return (*this)[a] != (*this)[b]; }

  Index present;

 private:
  std::vector<double> others_;
  double const* values_ = nullptr;  // the same, for functions that a GPU's compiler sees
  Index negatives_ = 0, zeros_ = 0;
};

/// Gives each distinct value its own bin, and returns whether they all fit.
bool bin_by_value(Column const& column, int max_bins, std::uint8_t* bins) {
  int bin = 0;
  for (std::uint32_t i = 0; i < column.size && bin < max_bins; ++i) {
    bin += i > 0 && column.value[i] != column.value[i - 1];
    bins[i] = static_cast<std::uint8_t>(bin);
  }
  return bin < max_bins;
}

/// Cuts the column where its sample says. Returns false if the sample has too few values to say.
bool bin_by_sample(Column const& column, RepeatedColumn const& sample, int max_bins,
                   std::uint8_t* bins) {
  Cutter<RepeatedColumn const&> cutter(sample, max_bins);
  if (cutter.per_value()) return false;
  std::uint32_t i = 0;
  for (Index end = 0, bin = 0; end < sample.present; ++bin) {
    end = cutter.next(end);
    double const high = end < sample.present ? sample[end - 1] : infinity;
    for (; i < column.size && column.value[i] <= high; ++i)
      bins[i] = static_cast<std::uint8_t>(bin);
  }
  return true;
}

template <class E, class ColumnAt>
std::uint8_t const* bin_columns(E const& exec, Workspace& workspace, Training const& training,
                                Index const* begin, ColumnAt const& column_at, int max_bins) {
  char const* const name = "kernos::forest::sparse_bins";
  Index const columns = training.features.columns;
  auto* const bins = workspace.take<std::uint8_t>(exec, name, begin[columns]);
  auto const sample = to_host(exec, sample_for_bins(exec, training));
  std::vector<std::uint32_t> times(training.features.rows);
  for (std::uint32_t const row : sample) ++times[row];
  std::atomic<bool> coarse = false;
  for_each_on_host(exec, name, columns, [&](Index j) {
    Column const column = column_at(j);
    if (bin_by_value(column, max_bins, bins + begin[j])) return;
    coarse = true;
    RepeatedColumn const some(column, std::ssize(sample), [&](Index row) { return times[row]; });
    if (bin_by_sample(column, some, max_bins, bins + begin[j])) return;
    RepeatedColumn const all(column, training.active.count, [](Index) { return 1; });
    bin_by_sample(column, all, max_bins, bins + begin[j]);
  });
  return coarse ? bins : nullptr;
}

template <class E>
void index_rows(E const& exec, Workspace& workspace, Features const& table, SparseColumns& sparse) {
  // The zeros are listed too, as one more row.
  Index const total = sparse.begin[table.columns];
  auto* const begin =
      workspace.take_filled<Index>(exec, "kernos::forest::sparse_row_begin", table.rows + 3);
  auto* const columns =
      workspace.take<std::uint32_t>(exec, "kernos::forest::sparse_columns", total);
  auto* const places = workspace.take<std::uint32_t>(exec, "kernos::forest::sparse_places", total);
  fence(exec, "kernos::forest::sparse_rows");
  for (Index e = 0; e < total; ++e) ++begin[sparse.row[e] + 2];
  std::inclusive_scan(begin, begin + table.rows + 3, begin);
  for (Index column = 0; column < table.columns; ++column) {
    for (Index e = sparse.begin[column]; e < sparse.begin[column + 1]; ++e) {
      Index const to = begin[sparse.row[e] + 1]++;
      columns[to] = static_cast<std::uint32_t>(column);
      places[to] = static_cast<std::uint32_t>(e - sparse.begin[column]);
    }
  }
  sparse.row_begin = begin;
  sparse.column_in_row = columns;
  sparse.place_in_column = places;
}

template <class E>
SparseColumns list_columns(E const& exec, Workspace& workspace, Training const& training,
                           ForestOptions const& options) {
  Features const& table = training.features;
  std::vector<Index> next(table.columns);
  each_entry(exec, training, [&](Index, Index column, double) { ++next[column]; });
  if (std::reduce(next.begin(), next.end()) * sparsity > training.active.count * table.columns)
    return {};
  for (Index& size : next) size += size < training.active.count;
  Index const longest = std::ranges::max(next), total = std::reduce(next.begin(), next.end());

  auto* const begin =
      workspace.take<Index>(exec, "kernos::forest::sparse_begin", table.columns + 1);
  auto* const rows = workspace.take<std::uint32_t>(exec, "kernos::forest::sparse_rows", total);
  auto* const values = workspace.take<double>(exec, "kernos::forest::sparse_values", total);
  auto* const zero =
      workspace.take<std::uint32_t>(exec, "kernos::forest::sparse_zero", table.columns);
  std::exclusive_scan(next.begin(), next.end(), begin, Index{0});
  begin[table.columns] = total;
  auto const append = [&](Index row, Index column, double value) {
    rows[next[column]] = static_cast<std::uint32_t>(row);
    values[next[column]++] = value;
  };
  for (Index column = 0; column < table.columns; ++column) next[column] = begin[column];
  each_entry(exec, training, append);

  auto const column_at = [&](Index j) {
    return Column{rows + begin[j], values + begin[j],
                  static_cast<std::uint32_t>(begin[j + 1] - begin[j])};
  };
  for_each_on_host(exec, "kernos::forest::sort_sparse", table.columns, [&](Index j) {
    if (next[j] < begin[j + 1]) append(table.rows, j, 0);
    Column const column = column_at(j);
    column.sort();
    zero[j] = static_cast<std::uint32_t>(
        std::lower_bound(column.value, column.value + column.size, 0.0) - column.value);
  });
  SparseColumns sparse{begin, rows, values, nullptr, zero, longest};
  if (options.splitter == Splitter::binned)
    sparse.bin = bin_columns(exec, workspace, training, begin, column_at, options.max_bins);
  index_rows(exec, workspace, table, sparse);
  return sparse;
}

}  // namespace

template <class E>
SparseColumns find_sparse_columns([[maybe_unused]] E const& exec,
                                  [[maybe_unused]] Workspace& workspace,
                                  [[maybe_unused]] Training const& training,
                                  [[maybe_unused]] ForestOptions const& options) {
  if constexpr (!is_gpu<E>) {
    fence(exec, "kernos::forest::sparse_columns");
    if (!training.any_missing && options.categorical_features.empty() &&
        (training.features.is_sparse() || looks_sparse(training)))
      return list_columns(exec, workspace, training, options);
  }
  return {};
}

#define KERNOS_INSTANTIATE(E)                                                       \
  template SparseColumns find_sparse_columns(E const&, Workspace&, Training const&, \
                                             ForestOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest
