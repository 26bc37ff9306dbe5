#include "label/runs.hpp"

namespace kernos::detail::labelling {
namespace {

/// Which of 32 consecutive runs are roots, and how many roots come before them.
struct alignas(8) RootGroup {
  std::uint32_t roots, before;
};

}  // namespace

template <class E>
Index rank_components(E const& exec, Vector<RunId, E> const& parent, Index runs) {
  RunId* const parents = parent.data();
  // No path halving here: it could overwrite a root that another thread has just stored.
  for_each(
      exec, "kernos::label::flatten", runs, KOKKOS_LAMBDA(Index i) {
        RunId root = load_relaxed(parents + load_relaxed(parents + i + 1));
        for (RunId above = 0; (above = load_relaxed(parents + root)) != root;) root = above;
        store_relaxed(parents + i + 1, root);
      });

  auto const groups = allocate<RootGroup>(exec, "kernos::label::roots", ceil_div(runs, 32));
  for_each(
      exec, "kernos::label::mark_roots", length(groups), KOKKOS_LAMBDA(Index group) {
        auto const first = static_cast<RunId>(32 * group + 1);
        auto const count = static_cast<RunId>(lesser<Index>(32, runs - 32 * group));
        std::uint32_t roots = 0;
        for (RunId i = 0; i < count; ++i)
          roots |= std::uint32_t{parents[first + Index{i}] == first + i} << i;
        groups(group).roots = roots;
      });
  Index const components = scan(
      exec, "kernos::label::count_roots", length(groups),
      KOKKOS_LAMBDA(Index group) { return popcount(groups(group).roots); },
      KOKKOS_LAMBDA(Index group, Index before) {
        groups(group).before = static_cast<std::uint32_t>(before);
      });

  for_each(
      exec, "kernos::label::rank", runs, KOKKOS_LAMBDA(Index i) {
        RunId const root = parents[i + 1] - 1;
        RootGroup const group = groups(root / 32);
        parents[i + 1] = group.before + popcount(group.roots << (31 - root % 32));
      });
  fence(exec, "kernos::label::rank");
  return components;
}

#define KERNOS_INSTANTIATE(E) \
  template Index rank_components(E const&, Vector<RunId, E> const&, Index);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::labelling
