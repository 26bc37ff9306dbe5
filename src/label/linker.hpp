#pragma once

// Unites the runs of a word with the runs that they touch in earlier rows.
//
// In multi mode, a contact counts only if its two pixels are similar. Without a tolerance a run has
// one value, so one comparison settles a pair of runs. With a tolerance the values can drift along
// a run, so every pair of touching pixels is compared.
//
// In binary mode the image is not read, and contacts with the previous plane are skipped if other
// contacts imply them. A contact with row y - 1 or y + 1 of that plane is implied if a third
// foreground pixel touches one end within its plane and the other end from the same y. A contact
// with row y is implied if the two planes also touch beside it in row y - 1. Each rule relies only
// on contacts within a plane, which are never skipped, and on contacts that are straighter or in an
// earlier row, so the argument is never circular.

#include "label/contacts.hpp"
#include "label/values.hpp"

namespace kernos::detail::label {

template <bool Multi>
struct Linker {
  Runs runs;
  Similarity values;

  /// Links one word with its neighbour rows in [first_row, end_row).
  template <class Sets>
  KOKKOS_FORCEINLINE_FUNCTION void link(Sets const& sets, Cursor const& at, Index first_row,
                                        Index end_row) const {
    Index const offset = values.image.offset(at.pixel());
    each_row_before(runs.frame, at, first_row, end_row, [&](int which) {
      NeighbourRow const row = neighbour_row(runs.frame, which);
      Site const site{at.word, Word{at.column > 0}, at.y > 0 ? ~Word{0} : 0};
      for (int kind = 0; kind < kinds(row); ++kind)
        unite(sets, site, offset, row, kind, contacts_at(site, row, kind));
    });
  }

  /// The same for many words, in blocks whose contacts a CPU finds with vectors.
  template <class Sets>
  KOKKOS_FORCEINLINE_FUNCTION void link_blocks(Sets const& sets, Index first_row,
                                               Index end_row) const {
    Frame const& frame = runs.frame;
    Index const row = frame.words_per_row, end = end_row * row;
    for (Index first = first_row * row; first < end; first += block_size) {
      // Vectors also read the neighbours of words that have none, so those must exist.
      Block const block = block_at(first, min<Index>(block_size, end - first), first_row);
      Index const reach_back = (block.has_row[1] | block.has_row[2] | block.has_row[3]) == 0
                                   ? row
                                   : (frame.height() + 1) * row;
      if (first < reach_back || first + block_size + row > frame.words()) {
        frame.each_word(first, min<Index>(block_size, end - first),
                        [&](Cursor const& at) { link(sets, at, first_row, end_row); });
        continue;
      }
      link_block<0>(sets, block);
      link_block<1>(sets, block);
      link_block<2>(sets, block);
      link_block<3>(sets, block);
    }
  }

 private:
  static constexpr int block_size = word_bits;

  /// A word, and whether it has a word to its left and a row above it.
  struct Site {
    Index word;
    Word has_left;   // 0 or 1
    Word has_above;  // no bit or all
  };

  struct Block {
    Index first;
    Word has_row[neighbour_rows];  // a bit for each word
    Word has_left[block_size], has_above[block_size];
    Index offset[block_size];

    KOKKOS_FORCEINLINE_FUNCTION Site site(Index i) const {
      return {first + i, has_left[i], has_above[i]};
    }
  };

  /// In a binary image, a run that ends left of x is also the last one that starts by x, so all
  /// kinds of contact can share one mask.
  KOKKOS_FORCEINLINE_FUNCTION static int kinds(NeighbourRow const& row) {
    return Multi && row.diagonals ? contact_kinds : 1;
  }

  KOKKOS_FORCEINLINE_FUNCTION Block block_at(Index first, Index size, Index first_row) const {
    Block block;
    block.first = first;
    for (Word& words : block.has_row) words = 0;
    for (int i = 0; i < block_size; ++i) {
      block.has_left[i] = 1;
      block.has_above[i] = ~Word{0};
    }
    runs.frame.each_row_span(first, size, [&](Cursor const& at, Index n) {
      Index const begin = at.word - first;
      block.has_left[begin] = Word{at.column > 0};
      for (Index i = 0; at.y == 0 && i < n; ++i) block.has_above[begin + i] = 0;
      for (Index i = 0; Multi && i < n; ++i)
        block.offset[begin + i] = values.image.offset((at + i).pixel());
      each_row_before(runs.frame, at, first_row, runs.frame.rows(), [&](int which) {
        block.has_row[which] |= ~Word{0} >> (word_bits - n) << begin;
      });
    });
    return block;
  }

  template <int Which, class Sets>
  KOKKOS_FUNCTION void link_block(Sets const sets, Block const& block) const {
    if (block.has_row[Which] == 0) return;
    Linker const self = *this;  // which the parents' stores then cannot alias
    NeighbourRow const row = neighbour_row(runs.frame, Which);
    for (int kind = 0; kind < kinds(row); ++kind) {
      Word bits[block_size];
      for (Index i = 0; i < block_size; ++i) bits[i] = self.contacts_at(block.site(i), row, kind);
      Word const busy = bits_where<block_size>([&](int i) { return bits[i] != 0; });
      each_bit(busy & block.has_row[Which], [&](int i) {
        if (Multi && Which < 2 && kind == 0) self.prefetch_image(block.offset[i], row);
        self.unite(sets, block.site(i), Multi ? block.offset[i] : 0, row, kind, bits[i]);
      });
    }
  }

  /// Prefetches pixels for later comparisons. The image has left the cache since it was packed, and
  /// these reads are too sparse for the hardware prefetcher.
  KOKKOS_FORCEINLINE_FUNCTION void prefetch_image(Index offset, NeighbourRow const& row) const {
    Pixels const& image = values.image;
    Index const bytes = size_of(image.type);
    Index const ahead = (offset + row.dz * image.stride[0] + block_size * word_bits) * bytes;
    for (Index line = 0; line < bytes; ++line)
      prefetch(static_cast<char const*>(image.data) + ahead + 64 * line);
  }

  KOKKOS_FORCEINLINE_FUNCTION RunWord masks(Site const& site, int dz, int dy) const {
    return runs.masks<Multi>(word_beside(runs.frame, site.word, dz, dy), site.has_left);
  }

  KOKKOS_FORCEINLINE_FUNCTION Word contacts_at(Site const& site, NeighbourRow const& row,
                                               int kind) const {
    RunWord const a = masks(site, 0, 0), b = masks(site, row.dz, row.dy);
    if constexpr (Multi) {
      return values.tolerance > 0 ? all_contacts(a, b, kind) : first_contacts(a, b, kind);
    } else {
      Word const diagonal = first_contacts(a, b, 1) | first_contacts(a, b, 2);
      Word const all = first_contacts(a, b, 0) | (diagonal & (0 - Word{row.diagonals}));
      return row.dz == 0 ? all : all & ~redundant_contacts(site, row);
    }
  }

  /// The positions at which a contact with the previous plane is implied by others; see the top of
  /// this file.
  KOKKOS_FORCEINLINE_FUNCTION Word redundant_contacts(Site const& site,
                                                      NeighbourRow const& row) const {
    Word const sideways = 0 - Word{runs.frame.reach > 1};
    auto const near = [&](int dz, int dy) {
      RunWord const word = masks(site, dz, dy);
      return word.foreground | (word.after_foreground & sideways);
    };
    if (row.dy != 0) return near(0, row.dy) | near(-1, 0);
    return near(0, -1) & near(-1, -1) & site.has_above;
  }

  /// `offset` is that of the word's first pixel in the image.
  template <class Sets>
  KOKKOS_FORCEINLINE_FUNCTION void unite(Sets const& sets, Site const& site, Index offset,
                                         NeighbourRow const& row, int kind, Word contacts) const {
    if (contacts == 0) return;
    RunWord a = masks(site, 0, 0), b = masks(site, row.dz, row.dy);
    a.base = runs.base[site.word];
    b.base = runs.base[word_beside(runs.frame, site.word, row.dz, row.dy)];
    Triple const& stride = values.image.stride;
    Index const a_offset = offset - (kind == 2 ? stride[2] : 0);
    Index const b_offset = offset + dot({row.dz, row.dy, kind == 1 ? -1 : 0}, stride);
    if (Multi) contacts = values.similar_among(contacts, a_offset, b_offset);
    each_bit(contacts, [&](int x) { sets.unite(run_in_a(a, x, kind), run_in_b(b, x, kind)); });
  }
};

}  // namespace kernos::detail::label
