#pragma once

// Finds the pairs of runs that touch.

#include "label/runs.hpp"

namespace kernos::detail::labelling {

/// An earlier row whose pixels neighbour those of a word.
struct NeighbourRow {
  int dz, dy;
  bool diagonals;  // pixel x also touches x - 1 and x + 1 there
};

/// Calls visit(NeighbourRow) for the rows of that kind within [first_row, end_row).
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void each_row_before(Frame const& frame, Cursor const& at,
                                                 Index first_row, Index end_row,
                                                 Visit const& visit) {
  Index const height = frame.height();
  int const rows = at.z == 0 || frame.stacked ? 1 : frame.reach == 1 ? 2 : 4;
  for (int i = 0; i < rows; ++i) {
    NeighbourRow const row{i == 0 ? 0 : -1,
                           i == 1   ? 0
                           : i == 3 ? 1
                                    : -1,
                           frame.reach > (i < 2 ? 1 : 2)};
    Index const y = at.y + row.dy, other = (at.z + row.dz) * height + y;
    if (y >= 0 && y < height && other >= first_row && other < end_row) visit(row);
  }
}

KOKKOS_FORCEINLINE_FUNCTION Index word_beside(Frame const& frame, Cursor const& at, int dz,
                                              int dy) {
  return at.word + (dz * frame.height() + dy) * frame.words_per_row;
}

/// Contacts between a word a and a word b, by where the two pixels lie.
struct Contacts {
  Word straight;  // both at x
  Word b_left;    // a at x, b at x - 1
  Word a_left;    // a at x - 1, b at x
};

/// One contact for each pair of touching runs.
KOKKOS_FORCEINLINE_FUNCTION Contacts first_contacts(RunWord const& a, RunWord const& b,
                                                    bool diagonals) {
  Word const straight = a.foreground & b.foreground & (a.heads | b.heads);
  if (!diagonals) return {straight, 0, 0};
  return {straight, a.heads & a.foreground & b.after_foreground & (b.heads | ~b.foreground),
          b.heads & b.foreground & a.after_foreground & (a.heads | ~a.foreground)};
}

/// One for each pair of touching pixels, for when values drift along a run.
KOKKOS_FORCEINLINE_FUNCTION Contacts all_contacts(RunWord const& a, RunWord const& b,
                                                  bool diagonals) {
  return {a.foreground & b.foreground, diagonals ? a.foreground & b.after_foreground : 0,
          diagonals ? b.foreground & a.after_foreground : 0};
}

/// Calls visit(x in a, x in b) for each contact; -1 is the last pixel of the word before.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void each_contact(Contacts const& contacts, Visit const& visit) {
  for (int kind = 0; kind < 3; ++kind) {
    Word const bits = kind == 0 ? contacts.straight : kind == 1 ? contacts.b_left : contacts.a_left;
    each_bit(bits, [&](int x) { visit(x - int{kind == 2}, x - int{kind == 1}); });
  }
}

KOKKOS_FORCEINLINE_FUNCTION Index run_at_contact(RunWord const& word, int x) {
  return x < 0 ? word.base : word.run_at(x);
}

template <class Visit>
struct WrapKernel {
  Runs runs;
  int axis;
  Visit visit;

  KOKKOS_FUNCTION void operator()(Index i) const {
    Frame const& frame = runs.frame;
    Index const columns = axis == 2 ? frame.height() : frame.width();
    Index const u = quotient(i, columns), v = i - u * columns;
    Triple const pixel{axis == 0 ? 0 : u, axis == 1 ? 0 : axis == 0 ? u : v, axis == 2 ? 0 : v};
    Index const run = runs.run_of(pixel);
    if (run == 0) return;
    frame.each_neighbour(pixel, [&](Triple const& next, Triple const& turns) {
      Index const other = turns[axis] < 0 ? runs.run_of(next) : 0;
      if (other != 0) visit(run, other, pixel, next, turns);
    });
  }
};

/// Runs visit(run, other run, pixel, other pixel, turns) for the contacts across periodic ends.
template <class E, class Visit>
void for_each_wrapped_contact(E const& exec, char const* name, Runs const& runs,
                              Visit const& visit) {
  for (int axis = 0; axis < 3; ++axis) {
    if (!runs.frame.periodic[axis]) continue;
    for_each(exec, name, runs.frame.pixels() / runs.frame.extent[axis],
             WrapKernel<Visit>{runs, axis, visit});
  }
}

}  // namespace kernos::detail::labelling
