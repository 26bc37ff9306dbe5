// Builds the union-find forest of the runs, in three phases: within chunks of consecutive rows,
// across the seams between chunks, and across the ends of periodic axes. A chunk owns a contiguous
// range of run numbers, so the first phase shares nothing between chunks. The other two use the
// concurrent union-find on the whole forest. The root of each set is its smallest run, so the
// result does not depend on the size of the chunks.

#include "core/parallel/team.hpp"
#include "label/linker.hpp"
#include "label/steps.hpp"
#include "label/tuning.hpp"
#include "label/union_find.hpp"

namespace kernos::detail::label {
namespace {

/// Links inside a chunk of consecutive rows, whose runs are consecutive too. No other team touches
/// them, so a CPU thread needs no atomics, and a GPU team keeps them in scratch memory if they fit.
template <class E, class Id, bool Multi>
struct LinkChunk {
  static constexpr int threads = Tuning<E>::link_threads;
  static constexpr int scratch_runs = Tuning<E>::link_scratch_bytes / sizeof(Id);
  using Workers = Team<E, threads>;
  using Sets = UnionFind<Id, threads == 1 ? SharedBy::none : SharedBy::team>;

  Linker<Multi> linker;
  Id* parents;
  Index chunk_rows;

  static Index rows_per_chunk(E const& exec, Runs const& runs) {
    Frame const& frame = runs.frame;
    if constexpr (is_gpu<E>) {
      // Leave room in scratch memory for chunks that are denser than the mean.
      Index const fitting = scratch_runs * 2 / 3 / ceil_div(runs.count + 1, frame.rows());
      return max<Index>(1, min(fitting, 512 / frame.words_per_row));
    } else {
      Index const workers = exec.concurrency();
      return ceil_div(frame.rows(), workers == 1 ? 1 : 2 * workers);
    }
  }

  KOKKOS_FUNCTION Id first_run_of(Index row) const {
    Runs const& runs = linker.runs;
    return static_cast<Id>(
        1 + (row == runs.frame.rows() ? runs.count : runs.base[row * runs.frame.words_per_row]));
  }

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Index const first_row = team.item() * chunk_rows;
    Index const end_row = min(first_row + chunk_rows, linker.runs.frame.rows());
    Id const first = first_run_of(first_row);
    Id const count = first_run_of(end_row) - first;
    if (scratch_runs == 0 || count > scratch_runs) {
      link(team, {parents + first, first}, count, first_row, end_row);
      return;
    }
    Sets const sets{team.template scratch<Id>(scratch_runs), first};
    link(team, sets, count, first_row, end_row);
    team.barrier();
    team.each(count, [&](Id i) { parents[first + i] = sets.find(first + i); });
  }

  KOKKOS_FORCEINLINE_FUNCTION void link(Workers& team, Sets sets, Id count, Index first_row,
                                        Index end_row) const {
    Linker<Multi> const own = linker;  // which the parents' stores then cannot alias
    Frame const& frame = own.runs.frame;
    team.each(Index(count), [&](Index i) { sets.parents[i] = sets.first + static_cast<Id>(i); });
    team.barrier();
    if constexpr (threads == 1) {
      own.link_blocks(sets, first_row, end_row);
    } else {
      Index const first = first_row * frame.words_per_row;
      team.each((end_row - first_row) * frame.words_per_row,
                [&](Index i) { own.link(sets, frame.cursor(first + i), first_row, end_row); });
    }
  }
};

template <bool Multi, class E, class Id>
void link_as(E const& exec, Runs const& runs, Similarity const& values, Id* parents) {
  using Chunk = LinkChunk<E, Id, Multi>;
  Frame const& frame = runs.frame;
  Linker<Multi> const linker{runs, values};
  Index const chunk_rows = Chunk::rows_per_chunk(exec, runs);
  Index const chunks = ceil_div(frame.rows(), chunk_rows);
  for_each_team<Chunk::threads>(
      exec, "kernos::label::link_chunks", Cheap{chunks, 16 * chunk_rows * frame.words_per_row},
      scratch_bytes<Id>(Chunk::scratch_runs), Chunk{linker, parents, chunk_rows});

  // Only a chunk's first rows have neighbours in earlier chunks.
  bool const planar = frame.extent[0] == 1 || frame.stacked;
  Index const seam_words = min(chunk_rows, planar ? 1 : frame.height() + 1) * frame.words_per_row;
  for_each(
      exec, "kernos::label::link_seams", Cheap{(chunks - 1) * seam_words, 16},
      KOKKOS_LAMBDA(Index i) {
        Frame const& shape = linker.runs.frame;
        Index const seam = quotient(i, seam_words), first_row = (seam + 1) * chunk_rows;
        Index const word = first_row * shape.words_per_row + i - seam * seam_words;
        if (word < shape.words())
          linker.link(UnionFind<Id>{parents}, shape.cursor(word), 0, first_row);
      });
}

template <class E, class Id>
void link_periodic(E const& exec, Runs const& runs, Similarity const& values, Id* parents) {
  bool const binary = runs.changes == nullptr;
  for_each_wrapped_contact(
      exec, "kernos::label::link_periodic", runs,
      KOKKOS_LAMBDA(Index a, Index b, Triple const& p, Triple const& q, Triple const&) {
        if (binary || values.similar(values.image.offset(p), values.image.offset(q)))
          UnionFind<Id>{parents}.unite(a, b);
      });
}

}  // namespace

template <class E>
Ids link_runs(E const& exec, Workspace& memory, Runs const& runs, Similarity const& values,
              bool wide) {
  // When it reorders, rank_components() stores pixel indices in the forest, so they must fit.
  wide |= Ids::need_wide(runs.frame.reordered ? runs.frame.pixels() : runs.count);
  Ids const forest = Ids::take(exec, memory, "kernos::label::forest", runs.count + 1, wide);
  forest.visit([&](auto* parents) {
    runs.changes == nullptr ? link_as<false>(exec, runs, values, parents)
                            : link_as<true>(exec, runs, values, parents);
    link_periodic(exec, runs, values, parents);
  });
  return forest;
}

#define KERNOS_INSTANTIATE(E) \
  template Ids link_runs(E const&, Workspace&, Runs const&, Similarity const&, bool);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::label
