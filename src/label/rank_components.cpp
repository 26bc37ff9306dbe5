// Turns the union-find forest into consecutive labels, in place. Each run is pointed at its root,
// and the roots are marked in a bitmap. A root is its component's first run, so its rank in the
// bitmap is the component's label in scan order.
//
// If the caller's order is not z, y, x, the components are ranked by the smallest index of their
// pixels in that order instead. The index rises along a run, so only the heads need to be examined.

#include "core/arch/racing.hpp"
#include "core/parallel/team_scan.hpp"
#include "label/steps.hpp"

namespace kernos::detail::label {
namespace {

/// Points each run at its root. Only a run's own thread writes its entry, so other threads read
/// either the old parent or the root, and both lead to the root. Path halving here could overwrite
/// a root that was just stored. The entries past the last run are cleared, because MarkRoots reads
/// whole words.
template <class E, class Id>
void flatten(E const& exec, Id* parents, Index runs) {
  for_each(
      exec, "kernos::label::flatten", Cheap{round_up(runs + 1, word_bits)}, KOKKOS_LAMBDA(Index i) {
        Id* const forest = parents;
        if (i == 0 || i > runs) return racing_store(forest + i, Id{0});
        Id root = stale_load(forest + stale_load(forest + i));
        for (Id above = 0; (above = stale_load(forest + root)) != root;) root = above;
        racing_store(forest + i, root);
      });
}

template <class E, class Id>
struct MarkRoots {
  static constexpr int size = 8 * sizeof(Subword<E>), subwords_per_word = word_bits / size;
  Id const* parents;
  RankBitmap roots;

  KOKKOS_FUNCTION void operator()(Index subword) const {
    auto const first = static_cast<Id>(subword * size);
    auto const& own = *reinterpret_cast<Packet<Id, size> const*>(parents + first);
    Word bits = bits_where<size>([&](int i) { return own.at[i] == first + static_cast<Id>(i); });
    if (subword == 0) bits &= ~Word{1};  // there is no run 0
    reinterpret_cast<Subword<E>*>(
        &roots.groups[subword / subwords_per_word].bits)[subword % subwords_per_word] =
        static_cast<Subword<E>>(bits);
  }
};

/// Numbers the components by their first pixels in the caller's order. Each root's entry in the
/// forest is free, so it holds that pixel's index, and then the label.
template <class E, class Id>
void rank_reordered(E const& exec, Workspace& memory, Runs const& runs, Id* parents,
                    RankBitmap const& roots) {
  RankBitmap const firsts = empty_bitmap(exec, memory, runs.frame.pixels());
  for_each(
      exec, "kernos::label::clear_roots", Cheap{runs.count}, KOKKOS_LAMBDA(Index i) {
        if (roots.has(i + 1)) parents[i + 1] = ~Id{0};
      });
  for_each_word(
      exec, "kernos::label::first_pixels", runs.frame, KOKKOS_LAMBDA(Cursor const& at) {
        RunWord const word = runs.at(at);
        Index run = word.base;
        each_bit(word.heads, [&](int x) {
          ++run;
          Id* const first = parents + (roots.has(run) ? run : Index(parents[run]));
          auto const index = static_cast<Id>(dot(at.pixel(x), runs.frame.order_stride));
          if (index < stale_load(first)) Kokkos::atomic_fetch_min(first, index);
        });
      });
  for_each(
      exec, "kernos::label::mark_firsts", Cheap{runs.count}, KOKKOS_LAMBDA(Index i) {
        if (roots.has(i + 1)) firsts.insert(parents[i + 1]);
      });
  build_ranks(exec, firsts);
  for (bool const of_roots : {true, false}) {
    for_each(
        exec, "kernos::label::rank_reordered", Cheap{runs.count}, KOKKOS_LAMBDA(Index i) {
          if (roots.has(i + 1) != of_roots) return;
          Id const entry = parents[i + 1];
          parents[i + 1] = of_roots ? static_cast<Id>(firsts.rank(entry)) : parents[entry];
        });
  }
}

template <class E, class Id>
void rank_in_order(E const& exec, Runs const& runs, Id* parents, RankBitmap const& roots) {
  for_each(
      exec, "kernos::label::rank", Cheap{runs.count},
      KOKKOS_LAMBDA(Index i) { parents[i + 1] = static_cast<Id>(roots.rank(parents[i + 1])); });
}

template <class E, class Id>
Index rank(E const& exec, Workspace& memory, Runs const& runs, Id* parents) {
  flatten(exec, parents, runs.count);
  Index const groups = ceil_div(runs.count + 1, word_bits);
  RankBitmap const roots{memory.take<RankBitmap::Group>(exec, "kernos::label::roots", groups),
                         groups};
  for_each(exec, "kernos::label::mark_roots",
           Cheap{groups * MarkRoots<E, Id>::subwords_per_word, 4},
           MarkRoots<E, Id>{parents, roots});
  BuildRanks const steps{roots.groups};
  return scan_then(exec, memory, "kernos::label::build_ranks", Cheap{groups}, steps, steps, [&] {
    runs.frame.reordered ? rank_reordered(exec, memory, runs, parents, roots)
                         : rank_in_order(exec, runs, parents, roots);
  });
}

}  // namespace

template <class E>
Labelling rank_components(E const& exec, Workspace& memory, Runs const& runs, Ids const& forest) {
  return {runs, forest,
          forest.visit([&](auto* parents) { return rank(exec, memory, runs, parents); })};
}

#define KERNOS_INSTANTIATE(E) \
  template Labelling rank_components(E const&, Workspace&, Runs const&, Ids const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::label
