#include "forest/sparse_columns.hpp"

#include <algorithm>
#include <numeric>

#include "core/arch/masks.hpp"

namespace kernos::detail::forest {
namespace {

constexpr Index sparsity = 16;  // an entry's 13 bytes then take less than a byte a value
constexpr Index least_columns = 32, most_classes = 1024;
constexpr Index block_columns = 512;

bool looks_sparse(Features const& table, ActiveRows const& rows) {
  constexpr Index draws = 2048;
  Index found = 0;
  for (Index i = 0; i < draws; ++i) {
    auto const bits = philox(0, i, 0);
    found += table(rows(below(bits.low, rows.count)), below(bits.high, table.columns)) != 0;
  }
  return found * sparsity <= draws;
}

/// Calls visit(row, column, value) for the values that are not zero. One thread has each column.
template <class T, class E, class Visit>
void each_entry(E const& exec, Training const& training, Visit const& visit) {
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

template <class T, class E>
SparseColumns list_columns(E const& exec, Workspace& workspace, Training const& training,
                           Bins const& bins) {
  Index const columns = training.features.columns;
  std::vector<Index> next(columns);
  each_entry<T>(exec, training, [&](Index, Index column, T) { ++next[column]; });
  Index const longest = *std::max_element(next.begin(), next.end()),
              total = std::reduce(next.begin(), next.end());
  if (total * sparsity > training.active.count * columns) return {};

  auto* const begin = workspace.take<Index>(exec, "kernos::forest::sparse_begin", columns + 1);
  auto* const rows = workspace.take<std::uint32_t>(exec, "kernos::forest::sparse_rows", total);
  auto* const values = workspace.take<double>(exec, "kernos::forest::sparse_values", total);
  auto* const own_bins =
      workspace.take<std::uint8_t>(exec, "kernos::forest::sparse_bins", total + columns);
  std::exclusive_scan(next.begin(), next.end(), begin, Index{0});
  begin[columns] = total;
  std::copy_n(begin, columns, next.begin());
  each_entry<T>(exec, training, [&](Index row, Index column, T value) {
    rows[next[column]] = static_cast<std::uint32_t>(row);
    values[next[column]++] = value;
  });

  for_each_on_host(exec, "kernos::forest::sort_sparse", columns, [&](Index column) {
    std::vector<std::pair<double, std::uint32_t>> entries;
    Index first_zero = 0;  // among the active rows, which were listed in order
    for (Index e = begin[column]; e < begin[column + 1]; ++e) {
      entries.emplace_back(values[e], rows[e]);
      first_zero += rows[e] == training.active(first_zero);
    }
    std::sort(entries.begin(), entries.end());
    for (Index e = begin[column]; auto const& [value, row] : entries) {
      own_bins[e] = bins.of != nullptr ? bins.at(row, column) : 0;
      rows[e] = row;
      values[e++] = value;
    }
    bool const known = bins.of != nullptr && first_zero < training.active.count;
    own_bins[total + column] = known ? bins.at(training.active(first_zero), column) : 0;
  });
  return {begin, rows, values, own_bins, own_bins + total, longest};
}

}  // namespace

template <class E>
SparseColumns find_sparse_columns([[maybe_unused]] E const& exec,
                                  [[maybe_unused]] Workspace& workspace,
                                  [[maybe_unused]] Training const& training,
                                  [[maybe_unused]] Bins const& bins) {
  if constexpr (!is_gpu<E>) {
    Features const& table = training.features;
    fence(exec, "kernos::forest::sparse_columns");
    if (!training.any_missing && table.columns >= least_columns &&
        std::ssize(training.classes) <= most_classes && training.active.count > exact_node_rows &&
        looks_sparse(table, training.active))
      return (table.is_float ? list_columns<float, E> : list_columns<double, E>)(exec, workspace,
                                                                                 training, bins);
  }
  return {};
}

#define KERNOS_INSTANTIATE(E) \
  template SparseColumns find_sparse_columns(E const&, Workspace&, Training const&, Bins const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest
