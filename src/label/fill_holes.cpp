// A hole is a region of background, joined by faces, that reaches no border and goes round no
// periodic axis. It is filled if all the pixels on its rim are alike.

#include "label/measures.hpp"
#include "label/steps.hpp"
#include "label/union_find.hpp"

namespace kernos::detail::labelling {
namespace {

/// The background's regions, and which of them are holes.
struct Gaps {
  Labelling regions;
  Size* sizes;

  KOKKOS_FORCEINLINE_FUNCTION bool is_hole(Index region) const {
    return stale_load(&sizes[region - 1].on_border) == 0;
  }
  KOKKOS_FORCEINLINE_FUNCTION void leave_open(Index region) const {
    racing_store(&sizes[region - 1].on_border, Index{1});
  }

  /// Calls visit(region, Segment) for the parts of holes in a word.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_hole(Cursor const& at, Visit const& visit) const {
    regions.runs.each_segment(at, [&](Segment const& part) {
      Index const region = regions.label_of_run[part.run];
      if (is_hole(region)) visit(region, part);
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION Word hole_bits(Cursor const& at) const {
    Word bits = 0;
    each_hole(at, [&](Index, Segment const& part) {
      bits |= ~Word{0} >> (word_bits - part.length) << part.start[2] % word_bits;
    });
    return bits;
  }

  /// Calls visit(region, pixel, neighbour) for each face of each pixel of a hole in a word.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_face(Cursor const& at, Visit const& visit) const {
    each_hole(at, [&](Index region, Segment const& part) {
      for (Triple pixel = part.start; pixel[2] < part.start[2] + part.length; ++pixel[2]) {
        regions.runs.frame.each_neighbour(
            pixel, [&](Triple const& next, Triple const&) { visit(region, pixel, next); });
      }
    });
  }
};

template <class E>
Gaps find_gaps(E const& exec, Workspace<E>& memory, Runs const& runs, bool wide) {
  Runs gaps{runs.frame, Runs::take_foreground(exec, memory, runs.frame)};
  gaps.frame.reach = 1;
  gaps.frame.reordered = false;
  Word* const background = gaps.foreground;
  for_each_word(
      exec, "kernos::label::gaps", runs.frame, KOKKOS_LAMBDA(Cursor const& at) {
        background[at.word] = ~runs.foreground[at.word] & runs.frame.inside(at);
      });
  number_runs(exec, memory, gaps, wide);
  auto const regions = rank_components(exec, memory, gaps, link_runs(exec, memory, gaps, {}, wide));
  Gaps const result{regions, sizes_of(exec, memory, regions)};
  if (unsigned const* const wraps = wraps_of(exec, memory, regions)) {
    for_each(
        exec, "kernos::label::open_loops", regions.count, KOKKOS_LAMBDA(Index i) {
          if (wraps[i] != 0) result.leave_open(i + 1);
        });
  }
  return result;
}

template <class E>
void leave_mixed_holes_open(E const& exec, Workspace<E>& memory, Gaps const& gaps, Runs const& runs,
                            Likeness const& values) {
  // Any one pixel of each rim, for the others to be compared with.
  auto* const sample =
      memory.template take_filled<Index>(exec, "kernos::label::rims", gaps.regions.count, -1);
  for_each_word(
      exec, "kernos::label::rims", runs.frame, KOKKOS_LAMBDA(Cursor const& at) {
        gaps.each_face(at, [&](Index region, Triple const&, Triple const& next) {
          if ((runs.foreground[runs.frame.cursor(next).word] >> next[2] % word_bits & 1) == 0)
            return;
          Index const own = values.image.offset(next);
          Index other = stale_load(sample + region - 1);
          if (other < 0)
            other = Kokkos::atomic_compare_exchange(sample + region - 1, Index{-1}, own);
          if (!values.alike(own, other < 0 ? own : other)) gaps.leave_open(region);
        });
      });
}

template <class E, class Id>
void join_holes(E const& exec, Gaps const& gaps, Runs const& runs, Id* parents) {
  for_each_word(
      exec, "kernos::label::join_holes", runs.frame, KOKKOS_LAMBDA(Cursor const& at) {
        gaps.each_face(at, [&](Index, Triple const& pixel, Triple const& next) {
          UnionFind<Id>{parents}.unite(runs.run_of(pixel), runs.run_of(next));
        });
      });
}

template <class E>
void add_to_foreground(E const& exec, Gaps const& gaps, Word* foreground) {
  for_each_word(
      exec, "kernos::label::fill", gaps.regions.runs.frame,
      KOKKOS_LAMBDA(Cursor const& at) { foreground[at.word] |= gaps.hole_bits(at); });
}

}  // namespace

template <class E>
Labelling fill_holes(E const& exec, Workspace<E>& memory, Runs runs, Likeness const& values,
                     bool wide) {
  Gaps const gaps = find_gaps(exec, memory.nested(), runs, wide);
  bool const binary = runs.changes == nullptr;
  if (binary) {
    add_to_foreground(exec, gaps, runs.foreground);
  } else {
    // The image does not hold the holes' new values. So they get runs of their own, which stay
    // out of the foreground while values are compared, and are then joined to their rims.
    leave_mixed_holes_open(exec, memory, gaps, runs, values);
    for_each_word(
        exec, "kernos::label::hole_runs", runs.frame, KOKKOS_LAMBDA(Cursor const& at) {
          runs.changes[at.word] = runs.masks(at.word, Word{at.column > 0}).heads |
                                  (gaps.regions.runs.at(at).heads & gaps.hole_bits(at));
        });
  }
  number_runs(exec, memory, runs, wide);
  Ids const forest = link_runs(exec, memory, runs, values, wide);
  if (!binary) {
    add_to_foreground(exec, gaps, runs.foreground);
    forest.visit([&](auto* parents) { join_holes(exec, gaps, runs, parents); });
  }
  return rank_components(exec, memory, runs, forest);
}

#define KERNOS_INSTANTIATE(E) \
  template Labelling fill_holes(E const&, Workspace<E>&, Runs, Likeness const&, bool);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::labelling
