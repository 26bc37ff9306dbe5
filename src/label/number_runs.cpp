// Numbers the runs with an exclusive scan of the number of heads in each word. Words are in the
// order z, y, x, so the runs of consecutive rows get consecutive numbers, which link_runs.cpp
// relies on.

#include "core/parallel/team_scan.hpp"
#include "label/steps.hpp"
#include "label/tuning.hpp"

namespace kernos::detail::label {
namespace {

/// Calls visit(word, its number of runs) for a block of words.
template <class E>
struct WordBlocks {
  static constexpr int words = Tuning<E>::numbered_words;
  Runs runs;

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_word(Index block, Visit const& visit) const {
    Runs const own = runs;
    own.frame.each_word(block * words, words, [&](Cursor const& at) {
      visit(at.word, popcount(own.masks(at.word, Word{at.column > 0}).heads));
    });
  }
};

}  // namespace

template <class E>
void number_runs(E const& exec, Workspace& memory, Runs& runs, bool wide) {
  Frame const& frame = runs.frame;
  Ids const base = Ids::take(exec, memory, "kernos::label::base", frame.words(),
                             wide || Ids::need_wide(frame.pixels()));
  WordBlocks<E> const blocks{runs};
  runs.base = base;
  runs.count = scan_then(
      exec, memory, "kernos::label::number",
      Cheap{ceil_div(frame.words(), WordBlocks<E>::words), WordBlocks<E>::words},
      KOKKOS_LAMBDA(Index block) {
        Index total = 0;
        blocks.each_word(block, [&](Index, int count) { total += count; });
        return total;
      },
      KOKKOS_LAMBDA(Index block, Index before) {
        blocks.each_word(block, [&](Index word, int count) {
          base.set(word, before);
          before += count;
        });
      },
      [] {});
}

#define KERNOS_INSTANTIATE(E) template void number_runs(E const&, Workspace&, Runs&, bool);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::label
