#include "core/scalars.hpp"
#include "core/team.hpp"
#include "label/runs.hpp"
#include "label/union_find.hpp"

namespace kernos::detail::labelling {
namespace {

/// Finds the pairs of touching runs between a word and the rows before it.
template <class E>
struct Contacts {
  Runs<E> runs;
  void const* image;
  ScalarType type;

  /// Unites the runs of one word with those of its neighbour rows in [first_row, end_row).
  template <class Sets>
  KOKKOS_FORCEINLINE_FUNCTION void link(Sets const& sets, Index row, Index y, Index column,
                                        Index first_row, Index end_row) const {
    Geometry const& shape = runs.geometry;
    RunWord const own = runs.at(row * shape.words_per_row + column, column == 0);
    if ((own.foreground | own.after_foreground) == 0) return;

    // The rows (dz, dy) = (0, -1), (-1, 0), (-1, -1) and (-1, +1).
    int const neighbours = row < shape.height ? 1 : shape.reach == 1 ? 2 : 4;
    for (int i = 0; i < neighbours; ++i) {
      int const dy = i == 1 ? 0 : i == 3 ? 1 : -1;
      Index const other = row + dy - (i == 0 ? 0 : shape.height);
      if (y + dy < 0 || y + dy >= shape.height || other < first_row || other >= end_row) continue;
      bool const diagonals = shape.reach > (i < 2 ? 1 : 2);
      link_pair(sets, own, runs.at(other * shape.words_per_row + column, column == 0), diagonals,
                row * shape.width + column * word_bits, other * shape.width + column * word_bits);
    }
  }

  /// Each set bit below is the first contact of one pair of runs.
  template <class Sets>
  KOKKOS_FORCEINLINE_FUNCTION void link_pair(Sets const& sets, RunWord const& a, RunWord const& b,
                                             bool diagonals, Index a_pixel, Index b_pixel) const {
    Word const straight = a.foreground & b.foreground & (a.heads | b.heads);
    Word const b_left = diagonals ? a.heads & b.after_foreground & (b.heads | ~b.foreground) : 0;
    Word const a_left = diagonals ? b.heads & a.after_foreground & (a.heads | ~a.foreground) : 0;
    if (!runs.multi()) {
      // In a binary image, a run that ends left of x is also the last one that starts by x.
      each_bit(straight | b_left | a_left, [&](int x) { sets.unite(a.run_at(x), b.run_at(x)); });
      return;
    }
    each_bit(straight, [&](int x) {
      if (equal(a_pixel + x, b_pixel + x)) sets.unite(a.run_at(x), b.run_at(x));
    });
    each_bit(b_left, [&](int x) {
      if (equal(a_pixel + x, b_pixel + x - 1)) sets.unite(a.run_at(x), b.run_before(x));
    });
    each_bit(a_left, [&](int x) {
      if (equal(a_pixel + x - 1, b_pixel + x)) sets.unite(a.run_before(x), b.run_at(x));
    });
  }

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION static void each_bit(Word bits, Visit const& visit) {
    for (; bits != 0; bits &= bits - 1) visit(countr_zero(bits));
  }

  KOKKOS_FORCEINLINE_FUNCTION bool equal(Index i, Index j) const {
    return visit_scalar(type, [&](auto pixel) {
      auto const* const pixels = static_cast<decltype(pixel) const*>(image);
      return pixels[i] == pixels[j];
    });
  }
};

/// Links inside a chunk of consecutive rows, whose runs are consecutive too. No other team touches
/// them, so a CPU thread needs no atomics, and a GPU team keeps them in scratch memory if they fit.
template <class E>
struct LinkChunk {
  static constexpr int threads = cpu_or_gpu<E>(1, 256);
  static constexpr int scratch_runs = cpu_or_gpu<E>(0, 6144);
  using Workers = Team<E, threads>;

  Contacts<E> contacts;
  Vector<RunId, E> parent;
  Index chunk_rows;

  KOKKOS_FUNCTION RunId first_run_of(Index row) const {
    Runs<E> const& runs = contacts.runs;
    if (row == runs.geometry.rows()) return static_cast<RunId>(runs.count + 1);
    return runs.base(row * runs.geometry.words_per_row) + 1;
  }

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Index const first_row = team.item() * chunk_rows;
    Index const end_row = lesser(first_row + chunk_rows, contacts.runs.geometry.rows());
    RunId const first = first_run_of(first_row);
    RunId const count = first_run_of(end_row) - first;
    if (scratch_runs == 0 || count > scratch_runs) {
      link(team, {parent.data() + first, first}, count, first_row, end_row);
      return;
    }
    UnionFind<(threads > 1)> const sets{team.template scratch<RunId>(scratch_runs), first};
    link(team, sets, count, first_row, end_row);
    team.barrier();
    team.each(count, [&](RunId i) { parent(first + i) = sets.find(first + i); });
  }

  KOKKOS_FORCEINLINE_FUNCTION void link(Workers& team, UnionFind<(threads > 1)> sets, RunId count,
                                        Index first_row, Index end_row) const {
    Contacts<E> const& near = contacts;
    Geometry const shape = near.runs.geometry;
    team.each(count, [&](RunId i) { sets.parents[i] = sets.first + i; });
    team.barrier();
    if constexpr (threads == 1) {
      for (Index row = first_row; row < end_row; ++row) {
        Index const y = row % shape.height;
        for (Index column = 0; column < shape.words_per_row; ++column) {
          near.link(sets, row, y, column, first_row, end_row);
        }
      }
    } else {
      team.each((end_row - first_row) * shape.words_per_row, [&](Index word) {
        Index const row = shape.row_of(word);
        near.link(sets, first_row + row, (first_row + row) % shape.height,
                  word - row * shape.words_per_row, first_row, end_row);
      });
    }
  }
};

template <class E>
Index rows_per_chunk(E const& exec, Runs<E> const& runs) {
  Geometry const& shape = runs.geometry;
  if constexpr (is_gpu<E>) {
    // Leave room in scratch memory for chunks that are denser than the mean.
    Index const fitting =
        LinkChunk<E>::scratch_runs * 2 / 3 / ceil_div(runs.count + 1, shape.rows());
    return greater<Index>(1, lesser(fitting, 1024 / shape.words_per_row));
  } else {
    Index const threads = exec.concurrency();
    return ceil_div(shape.rows(), threads == 1 ? 1 : 2 * threads);
  }
}

}  // namespace

template <class E>
Vector<RunId, E> link_runs(E const& exec, Runs<E> const& runs, ArrayRef const& image) {
  Geometry const shape = runs.geometry;
  auto const parent = allocate<RunId>(exec, "kernos::label::parent", 1 + runs.count + run_padding);
  Contacts<E> const contacts{runs, image.data, image.type};
  Index const chunk_rows = rows_per_chunk(exec, runs);
  Index const chunks = ceil_div(shape.rows(), chunk_rows);
  for_each_team<LinkChunk<E>::threads>(exec, "kernos::label::link_chunks", chunks,
                                       scratch_bytes<RunId>(LinkChunk<E>::scratch_runs),
                                       LinkChunk<E>{contacts, parent, chunk_rows});

  // Only a chunk's first rows have neighbours in earlier chunks.
  Index const seam_rows = lesser(chunk_rows, shape.planes == 1 ? 1 : shape.height + 1);
  for_each(
      exec, "kernos::label::link_seams", (chunks - 1) * seam_rows * shape.words_per_row,
      KOKKOS_LAMBDA(Index word) {
        Index const seam_row = shape.row_of(word);
        Index const first_row = (seam_row / seam_rows + 1) * chunk_rows;
        Index const row = first_row + seam_row % seam_rows;
        if (row >= shape.rows()) return;
        contacts.link(UnionFind<true>{parent.data()}, row, row % shape.height,
                      word - seam_row * shape.words_per_row, 0, first_row);
      });
  return parent;
}

#define KERNOS_INSTANTIATE(E) \
  template Vector<RunId, E> link_runs(E const&, Runs<E> const&, ArrayRef const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::labelling
