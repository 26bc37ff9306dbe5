// The fit that a host code's ranks make together. Each has a copy of the table, so the copies are
// compared first: trees from different tables would make a forest without any sign of the fault.

#include "core/arrays/scalars.hpp"
#include "core/parallel/launch.hpp"
#include "core/ranks/agree.hpp"
#include "forest/options.hpp"
#include "forest/scheduling.hpp"

namespace kernos::detail::forest {
namespace {

constexpr char const* call = "kernos::mpi::fit_forest";

/// A sum of hashes of each value with its place, which no layout or order of addition changes.
template <class E>
std::uint64_t checksum_of(E const& exec, ArrayRef const& array) {
  if (!array.given() || array.rank < 1 || array.rank > 2) return 0;
  Index const columns = array.rank == 2 ? array.extent[1] : 1;
  return sum_of<std::uint64_t>(
      exec, call, array.extent[0], KOKKOS_LAMBDA(Index row) {
        constexpr std::uint64_t odd = 0x9E3779B97F4A7C15;
        auto hash = static_cast<std::uint64_t>(row);
        for (Index column = 0; column < columns; ++column) {
          double const value = element<double>(array, row, column);
          hash = hash * odd + (is_nan(value) ? 1 : reinterpret_bits<std::uint64_t>(value));
          hash ^= hash >> 32;
        }
        return hash * odd ^ hash * odd >> 29;
      });
}

}  // namespace

template <class E>
Forest fit_on_ranks(E const& exec, Ranks& ranks, TrainingArrays const& data,
                    ForestOptions const& options) {
  if (ranks.size() > 1) {
    Region const region(call);
    ForestOptions shared = options;
    shared.workspace_bytes = 0;
    auto entries = entries_of(shared);
    entries.push_back(concat("first_tree is ", options.first_tree));
    TableRef const& table = data.table;
    ArrayRef const& dense = table;
    for (auto const& [name, array] :
         {std::pair("the table", table.is_sparse() ? table.values : dense),
          {"the sparse table's row_begin", table.row_begin},
          {"the sparse table's array of columns", table.columns},
          {"the array of targets", data.targets},
          {"sample_weight", data.weights}}) {
      entries.push_back(!array.given() ? concat(name, " is not given")
                                       : concat(name, " is ", to_string(shape_of(array)), " ",
                                                to_string(array.type), " with the checksum ",
                                                checksum_of(exec, array)));
    }
    entries.push_back(concat("the number of features is ", table.extent[1]));
    require_agreement(ranks, call, entries);
  }
  Forest grown = fit_distributed(exec, {ranks}, data, options);
  broadcast_trees(ranks, grown);
  return grown;
}

#define KERNOS_INSTANTIATE(E) \
  template Forest fit_on_ranks(E const&, Ranks&, TrainingArrays const&, ForestOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest
