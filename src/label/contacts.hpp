#pragma once

// Finds the pairs of runs that touch, for 64 pixels at a time. As in HA4 (Hennequin, Lacassagne,
// Cabaret and Meunier, DASIP 2018), rows are bit masks and only the heads of runs cause unions.
//
// Where two runs in neighbouring rows overlap, the overlap begins at the head of one of them and
// contains no other head. So `a.foreground & b.foreground & (a.heads | b.heads)` has exactly one
// bit for each overlapping pair. Two runs that do not overlap can still touch at a corner, if one
// starts at x and the other ends at x - 1; two more masks find those. Adjacency is symmetric, so
// each row looks only at earlier rows, of which at most four are its neighbours.

#include "label/runs.hpp"

namespace kernos::detail::label {

/// An earlier row whose pixels neighbour those of a word.
struct NeighbourRow {
  int dz, dy;
  bool diagonals;  // pixel x also touches x - 1 and x + 1 there
};

inline constexpr int neighbour_rows = 4;

KOKKOS_FORCEINLINE_FUNCTION NeighbourRow neighbour_row(Frame const& frame, int which) {
  return {which == 0 ? 0 : -1,
          which == 1   ? 0
          : which == 3 ? 1
                       : -1,
          frame.reach > (which < 2 ? 1 : 2)};
}

/// How many of the neighbour rows the connectivity has.
KOKKOS_FORCEINLINE_FUNCTION int rows_before(Frame const& frame) {
  return frame.extent[0] == 1 || frame.stacked ? 1 : frame.reach == 1 ? 2 : neighbour_rows;
}

/// Calls visit(NeighbourRow) for those that lie in the image.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void each_row_before(Frame const& frame, Cursor const& at,
                                                 Visit const& visit) {
  int const rows = at.z == 0 ? 1 : rows_before(frame);
  for (int which = 0; which < rows; ++which) {
    NeighbourRow const row = neighbour_row(frame, which);
    if (Index const y = at.y + row.dy; y >= 0 && y < frame.height()) visit(row);
  }
}

KOKKOS_FORCEINLINE_FUNCTION Index word_beside(Frame const& frame, Index word, int dz, int dy) {
  return word + (dz * frame.height() + dy) * frame.words_per_row;
}

/// Bit x of a mask of contacts between words a and b stands for pixel x of both (kind 0), for x of
/// a and x - 1 of b (kind 1), or for x - 1 of a and x of b (kind 2).
inline constexpr int contact_kinds = 3;

/// One contact for each pair of touching runs.
KOKKOS_FORCEINLINE_FUNCTION Word first_contacts(RunWord const& a, RunWord const& b, int kind) {
  Word const straight = a.foreground & b.foreground & (a.heads | b.heads);
  Word const b_left = a.heads & a.foreground & b.after_foreground & (b.heads | ~b.foreground);
  Word const a_left = b.heads & b.foreground & a.after_foreground & (a.heads | ~a.foreground);
  return kind == 0 ? straight : kind == 1 ? b_left : a_left;
}

/// One contact for each pair of touching pixels. A tolerance needs this, because values can then
/// drift along a run.
KOKKOS_FORCEINLINE_FUNCTION Word all_contacts(RunWord const& a, RunWord const& b, int kind) {
  return (kind == 2 ? a.after_foreground : a.foreground) &
         (kind == 1 ? b.after_foreground : b.foreground);
}

/// The contacts of one kind between two words. The contact at x joins the last runs that have a bit
/// in `a_heads` and in `b_heads` up to x.
struct Contacts {
  Word bits, a_heads, b_heads;

  KOKKOS_FORCEINLINE_FUNCTION static Contacts of_kind(Word bits, RunWord const& a, RunWord const& b,
                                                      int kind) {
    return {bits, a.heads << int{kind == 2}, b.heads << int{kind == 1}};
  }

  /// Removes and returns the first contact of each run that starts in word a. Most runs have no
  /// other. Adding 1 behind a head sends a carry along to the next contact or head.
  KOKKOS_FORCEINLINE_FUNCTION Contacts take_firsts() {
    Word const reached = ~(bits | a_heads) + ((a_heads & ~bits) << 1);
    Word const firsts = bits & (a_heads | reached);
    bits ^= firsts;
    return {firsts, a_heads, b_heads};
  }

  /// Calls visit(run in a, run in b) for each contact, given the words' bases.
  template <class Id, class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(Id a_base, Id b_base, Visit const& visit) const {
    for (Word left = bits; left != 0; left &= left - 1) {
      Word const through = through_lowest(left);
      visit(a_base + popcount(a_heads & through), b_base + popcount(b_heads & through));
    }
  }
};

/// A thread takes one pixel of the face at the low end of an axis.
template <class Visit>
struct WrapKernel {
  Runs runs;
  int axis;
  Visit visit;

  /// From a step across the face and a place within it.
  KOKKOS_FORCEINLINE_FUNCTION Triple on_face(Index across, Index u, Index v) const {
    return {axis == 0 ? across : u, axis == 1 ? across : axis == 0 ? u : v, axis == 2 ? across : v};
  }

  KOKKOS_FUNCTION void operator()(Index i) const {
    if (!runs.fit()) return;
    Frame const& frame = runs.frame;
    Index const columns = axis == 2 ? frame.height() : frame.width();
    Index const u = quotient(i, columns);
    Triple const pixel = on_face(0, u, i - u * columns);
    Index const run = runs.run_of(pixel);
    if (run == 0) return;
    for (int du = -1; du <= 1; ++du) {
      for (int dv = -1; dv <= 1; ++dv) {
        frame.neighbour_at(pixel, on_face(-1, du, dv),
                           [&](Triple const& next, Triple const& winding) {
                             if (Index const other = runs.run_of(next); other != 0)
                               visit(run, other, pixel, next, winding);
                           });
      }
    }
  }
};

/// Runs visit(run, other run, pixel, other pixel, winding) for the contacts across periodic ends.
template <class E, class Visit>
void for_each_wrapped_contact(E const& exec, char const* name, Runs const& runs,
                              Visit const& visit) {
  for (int axis = 0; axis < 3; ++axis) {
    if (!runs.frame.periodic[axis]) continue;
    for_each(exec, name, runs.frame.pixels() / runs.frame.extent[axis],
             WrapKernel<Visit>{runs, axis, visit});
  }
}

}  // namespace kernos::detail::label
