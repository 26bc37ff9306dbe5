// IdwWeights: stores each target's neighbours and normalised weights, so that interpolating a field
// is a sparse matrix-vector product.
//
// The table is made as if no value were missing. A missing source changes only the lists that hold
// it, so only those targets are searched again. With a minimum for each quadrant, any source may
// matter, and all targets are searched again.

#include "core/arrays/packing.hpp"
#include "interpolate/problem.hpp"

namespace kernos::detail {

using namespace interpolate;

namespace {

/// Each target's sources in rank order, with weights that add up to 1. A short list ends at -1.
struct WeightTable {
  int k = 0;
  Index target_stride = 0, rank_stride = 0;
  std::int32_t* source = nullptr;
  double* weight = nullptr;

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(Index target, Visit const& visit) const {
    Index at = target * target_stride;
    for (int rank = 0; rank < k && source[at] >= 0; ++rank, at += rank_stride)
      visit(source[at], weight[at]);
  }
};

struct ListsToWeights {
  Blend lists;
  WeightTable table;

  KOKKOS_FUNCTION void operator()(Index target) const {
    std::int64_t const* const index = lists.index + target * table.k;
    double const* const d2 = lists.dist2 + target * table.k;
    int size = 0;
    while (size < table.k && index[size] >= 0) ++size;
    bool const hit = size > 0 && d2[0] + lists.smoothing2 < lists.hit_tolerance;
    size = hit ? 1 : size < lists.min_count ? 0 : size;
    double* const weight = table.weight + target * table.target_stride;
    double total = 0;
    for (int i = 0; i < size; ++i)
      total += weight[i * table.rank_stride] = hit ? 1 : lists.weight_at(d2[i], d2[0]);
    for (int i = 0; i < size; ++i) weight[i * table.rank_stride] /= total;
    for (int i = 0; i < table.k; ++i) {
      table.source[target * table.target_stride + i * table.rank_stride] =
          i < size ? static_cast<std::int32_t>(index[i]) : -1;
    }
  }
};

/// Returns 1 if the target met a missing value.
struct ApplyWeights {
  Blend blend;
  WeightTable table;

  KOKKOS_FUNCTION Index operator()(Index target) const {
    bool const empty = table.source[target * table.target_stride] < 0;
    bool missed = false;
    for (int field = 0; field < blend.fields_per_source; ++field) {
      double sum = 0;
      table.each(target, [&](std::int32_t source, double weight) {
        double const value = blend.value(source, field);
        missed |= value == blend.nodata;
        sum += weight * value;
      });
      missed |= is_nan(sum);
      blend.result[field * blend.targets + target] = empty ? blend.no_result : sum;
    }
    return missed;
  }
};

/// Marks the targets whose lists change without the missing sources.
struct MarkAffected {
  WeightTable table;
  Presence presence;
  bool all;
  std::uint8_t* pending;

  KOKKOS_FUNCTION void operator()(Index target) const {
    bool affected = all;
    table.each(target, [&](std::int32_t source, double) { affected |= !presence(source); });
    pending[target] = affected;
  }
};

/// The most neighbours that any target has, from a vote with one class.
template <class E>
int longest_list(E const& exec, Problem const& problem) {
  char const* const name = "kernos::interpolate::longest_list";
  Workspace memory;
  Blend blend = problem.blend;
  blend.method = Method::majority;
  blend.no_result = 0;
  blend.classes = memory.keep(filled<std::int32_t>(exec, name, problem.source_count));
  blend.winner = memory.keep(allocate<std::int32_t>(exec, name, blend.targets));
  std::int32_t const* const count = blend.count =
      memory.keep(allocate<std::int32_t>(exec, name, blend.targets));
  problem.solve(exec, blend, {});
  return max(1, -min_of<int>(
                    exec, name, blend.targets, KOKKOS_LAMBDA(Index i) { return -count[i]; }));
}

}  // namespace

struct StoredWeights {
  Problem problem;
  WeightTable table;
  Workspace memory;
};

template <class E>
std::shared_ptr<StoredWeights const> store_weights(E const& exec, Sources const& sources,
                                                   Targets const& targets,
                                                   InterpolateOptions const& options) {
  char const* const call = "kernos::IdwWeights";
  Region const region(call);
  auto const stored = std::make_shared<StoredWeights>(
      StoredWeights{Problem(call, sources, targets, Method::idw, options), {}, {}});
  Problem& problem = stored->problem;
  problem.prepare(exec);

  Workspace scratch;
  Blend lists = problem.blend;
  lists.method = Method::knn;
  lists.k = options.k > 0 ? static_cast<int>(clamp<Index>(problem.source_count, 1, options.k))
                          : longest_list(exec, problem);
  Index const entries = product({lists.targets, lists.k});
  lists.index = scratch.keep(allocate<std::int64_t>(exec, "kernos::interpolate::index", entries));
  lists.dist2 = scratch.keep(allocate<double>(exec, "kernos::interpolate::dist2", entries));
  problem.solve(exec, lists, {});

  char const* const name = "kernos::interpolate::weights";
  stored->table = {lists.k, is_gpu<E> ? 1 : lists.k, is_gpu<E> ? lists.targets : 1,
                   stored->memory.keep(allocate<std::int32_t>(exec, name, entries)),
                   stored->memory.keep(allocate<double>(exec, name, entries))};
  for_each(exec, name, lists.targets, ListsToWeights{lists, stored->table});
  fence(exec, name);
  return stored;
}

template <class E>
void apply_weights(E const& exec, StoredWeights const& weights, ArrayRef const& values,
                   ArrayRef const& result) {
  Region const region("kernos::IdwWeights::apply");
  Problem const& problem = weights.problem;
  Shape const fields = problem.check_values(values);
  problem.check_output("result", result, fields);
  require_real(problem.call, "result", result);

  Workspace memory;
  Blend blend = problem.blend;
  bind_values(exec, values, fields, blend, memory);
  PackedOutput<double, E> const means(exec, "kernos::interpolate::result", result);
  blend.result = means.view.data();
  auto const missed = sum_of<Index>(exec, "kernos::interpolate::apply_weights", blend.targets,
                                    ApplyWeights{blend, weights.table});
  // A source that is not a neighbour may still be what fills a quadrant.
  bool const all = blend.min_per_quadrant > 0;
  if (missed > 0 || all) {
    for (auto const& group : group_fields(exec, blend, problem.source_count)) {
      if (group.presence.everywhere()) continue;
      auto const pending =
          allocate<std::uint8_t>(exec, "kernos::interpolate::pending", blend.targets);
      for_each(exec, "kernos::interpolate::affected", blend.targets,
               MarkAffected{weights.table, group.presence, all, pending.data()});
      solve_fields(exec, problem, blend, group, pending.data());
    }
  }
  means.finish(exec);
}

#define KERNOS_INSTANTIATE(E)                                               \
  template std::shared_ptr<StoredWeights const> store_weights(              \
      E const&, Sources const&, Targets const&, InterpolateOptions const&); \
  template void apply_weights(E const&, StoredWeights const&, ArrayRef const&, ArrayRef const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail
