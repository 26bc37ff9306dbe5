#pragma once

// Linking on a CPU. A thread takes a chunk of consecutive rows, whose runs are consecutive too, and
// so needs no atomics. It finds the contacts of a block of words at once, with vectors. A run's
// first contact with the row above only sets its parent; the other contacts are unions.

#include <algorithm>
#include <numeric>
#include <utility>

#include "label/linker.hpp"
#include "label/union_find.hpp"

namespace kernos::detail::label {

/// Calls visit(i, bits) for each set bit of the words i that are `chosen`, with that bit the lowest
/// of `bits`. Each sweep takes one bit of every word that has any left. A loop for each word would
/// mispredict its end, which costs more than the visits.
template <class Visit>
[[gnu::always_inline]] inline void each_bit_of_block(Word const* words, Word chosen,
                                                     Visit const& visit) {
  Word left[block_words];
  int place[block_words], busy = 0;
  auto const step = [&](int i, Word bits) {
    visit(i, bits);
    bits &= bits - 1;
    left[busy] = bits;
    place[busy] = i;
    busy += int{bits != 0};
  };
  chosen &= bits_where<block_words>([&](int i) { return words[i] != 0; });
  each_bit(chosen, [&](int i) { step(i, words[i]); });
  while (busy > 0) {
    for (int k = 0, n = std::exchange(busy, 0); k < n; ++k) step(place[k], left[k]);
  }
}

/// Consecutive words of a chunk, and which neighbours they have in it.
struct Block {
  Index first;
  int size;
  Word has_row[neighbour_rows] = {};  // a bit for each word
  Word has_left[block_words], has_above[block_words];

  Block(Frame const& frame, Index begin, Index end, Index chunk_begin)
      : first(begin), size(static_cast<int>(min<Index>(block_words, end - begin))) {
    Index const row = frame.words_per_row, plane = frame.height() * row;
    std::fill_n(has_left, block_words, 1);
    for (Index i = (row - first % row) % row; i < block_words; i += row) has_left[i] = 0;
    Word top = 0, bottom = 0;
    for (Index i = -(first % plane); i < size; i += plane) {
      top |= words_in(i, i + row);
      bottom |= words_in(i + plane - row, i + plane);
    }
    for (int which = 0; which < rows_before(frame); ++which) {
      NeighbourRow const other = neighbour_row(frame, which);
      Word const outside = other.dy < 0 ? top : other.dy > 0 ? bottom : 0;
      has_row[which] =
          words_in(chunk_begin - word_beside(frame, first, other.dz, other.dy), size) & ~outside;
    }
    for (int i = 0; has_row[1] != 0 && i < block_words; ++i) has_above[i] = (top >> i & 1) - 1;
  }

  static Word words_in(Index begin, Index end) {
    begin = max<Index>(begin, 0);
    end = min<Index>(end, block_words);
    return begin < end ? ~Word{0} >> (word_bits - (end - begin)) << begin : 0;
  }
};

/// Where a block's words lie in the image.
struct Places {
  Index offset[block_words];
  Word readable = 0;  // the words round which vectors may read, in all their neighbour rows

  void find(Frame const& frame, Pixels const& image, Block const& block) {
    Index const behind = 1 + image.stride[1] + (rows_before(frame) > 1 ? image.stride[0] : 0);
    Index const ahead = word_bits + (rows_before(frame) > 2 ? image.stride[1] : 0);
    Index const whole = frame.width() / word_bits;
    frame.each_word(block.first, block.size, [&](Cursor const& at) {
      Index const i = at.word - block.first, own = image.offset(at.pixel());
      offset[i] = own;
      readable |=
          Word{(at.column > 0 && at.column < whole) || image.holds(own - behind, own + ahead)} << i;
    });
  }
};

template <class Id, bool Multi>
struct LinkChunk {
  Linker<Multi> linker;
  Id* parents;
  Index chunk_words;

  void operator()(Index chunk) const {
    Runs const& runs = linker.runs;
    Index const begin = chunk * chunk_words, end = min(begin + chunk_words, runs.frame.words());
    if (chunk == 0) parents[0] = 0;
    for (Index first = begin; first < end; first += block_words) {
      Block const block(runs.frame, first, end, begin);
      Index const first_run = runs.base[first] + 1, end_run = runs.base[first + block.size] + 1;
      std::iota(parents + first_run, parents + end_run, static_cast<Id>(first_run));
      Places places;
      if (Multi) places.find(runs.frame, linker.values.image, block);
      if (block.has_row[0] != 0) link<0>(block, places);
      if (block.has_row[1] != 0) link<1>(block, places);
      if (block.has_row[2] != 0) link<2>(block, places);
      if (block.has_row[3] != 0) link<3>(block, places);
    }
  }

  template <int Which>
  [[gnu::noinline]] void link(Block const& block, Places const& places) const {
    Linker<Multi> const own = linker;  // which the parents' stores then cannot alias
    UnionFind<Id, SharedBy::none> const sets{parents};
    NeighbourRow const row = neighbour_row(own.runs.frame, Which);
    Index const first = block.first, other = word_beside(own.runs.frame, first, row.dz, row.dy);
    Word const chosen = block.has_row[Which];
    // Whole vectors, but no more of them than a small image fills.
    auto const each_word = [size = block.size](auto const& visit) {
      constexpr int part = 16;
      for (int begin = 0; begin < size; begin += part) {
        for (int i = begin; i < begin + part; ++i) visit(i);
      }
    };
    Word bits[block_words] = {};
    struct {
      Word heads[block_words];
      Id base[block_words];
    } a, b;
    own.runs.base.visit([&](auto const* base) {
      for (Index i = max<Index>(0, -other); i < block.size; ++i) {
        a.base[i] = static_cast<Id>(base[first + i]);
        b.base[i] = static_cast<Id>(base[other + i]);
      }
    });
    auto const each_pair = [&](Word const* contacts, auto const visit) {
      each_bit_of_block(contacts, chosen, [&](int i, Word left) {
        Word const through = through_lowest(left);
        visit(a.base[i] + popcount(a.heads[i] & through),
              b.base[i] + popcount(b.heads[i] & through));
      });
    };
    for (int kind = 0; kind < own.kinds(row); ++kind) {
      each_word([&](int i) {
        Site const site{first + i, block.has_left[i], Which == 1 ? block.has_above[i] : 0};
        Contacts const found = own.candidates(site, row, kind);
        bits[i] = found.bits;
        a.heads[i] = found.a_heads;
        b.heads[i] = found.b_heads;
      });
      if constexpr (Multi)
        keep_similar(bits, chosen, places, own.steps_to_pixels(row, kind), Which < 2 && kind == 0);
      if (Which == 0 && kind == 0) {
        Word firsts[block_words] = {};
        each_word([&](int i) {
          firsts[i] = Contacts{bits[i], a.heads[i], b.heads[i]}.take_firsts().bits;
          bits[i] ^= firsts[i];
        });
        each_pair(firsts, [&](Id run, Id above) { sets.set_parent(run, sets.parent(above)); });
      }
      each_pair(bits, [&](Id one, Id another) { sets.unite(one, another); });
    }
  }

  /// Compares whole words with vectors, which is quicker than even a few single pixels.
  [[gnu::noinline]] void keep_similar(Word* bits, Word chosen, Places const& places,
                                      typename Linker<Multi>::Steps steps, bool fetch_ahead) const {
    Similarity const values = linker.values;
    chosen &= bits_where<block_words>([&](int i) { return bits[i] != 0; });
    Word const readable = values.image.stride[2] == 1 ? chosen & places.readable : 0;
    visit_stored(values.image.type, [&]<class T>(T) {
      each_bit(readable, [&](int i) {
        T const* const own = static_cast<T const*>(values.image.data) + places.offset[i];
        T const *const a = own + steps.a, *const b = own + steps.b;
        // The image has left the cache since it was packed.
        constexpr int per_line = 64 / sizeof(T);
        for (int x = 0; fetch_ahead && x < word_bits; x += per_line)
          prefetch(b + block_words * word_bits + x);
        bits[i] &= values.tolerance > 0
                       ? bits_where<word_bits>([&](int x) { return values.close(a[x], b[x]); })
                       : bits_where<word_bits>([&](int x) { return a[x] == b[x]; });
      });
    });
    each_bit(chosen & ~readable, [&](int i) {
      Index const offset = places.offset[i];
      bits[i] = values.similar_among(bits[i], offset + steps.a, offset + steps.b);
    });
  }
};

template <class E, class Id, bool Multi>
void link_chunks(E const& exec, Linker<Multi> const& linker, Id* parents) {
  Frame const& frame = linker.runs.frame;
  Index const row = frame.words_per_row, cost = frame.words() + linker.runs.count;
  Index const workers = Cheap{cost}.are_few() ? 1 : exec.concurrency();
  Index const chunk_rows = ceil_div(frame.rows(), workers == 1 ? 1 : 2 * workers);
  Index const chunks = ceil_div(frame.rows(), chunk_rows);
  LinkChunk<Id, Multi> const link{linker, parents, chunk_rows * row};
  for_each_team<1>(exec, "kernos::label::link_chunks", Cheap{chunks, ceil_div(cost, chunks)}, 0,
                   [&](Team<E, 1>& team) { link(team.item()); });

  // Only a chunk's first rows have neighbours in earlier chunks.
  Index const seam_words = min(chunk_rows, rows_before(frame) == 1 ? 1 : frame.height() + 1) * row;
  for_each(exec, "kernos::label::link_seams", Cheap{(chunks - 1) * seam_words, 16}, [&](Index i) {
    Index const seam = quotient(i, seam_words), first_row = (seam + 1) * chunk_rows;
    Index const word = first_row * row + i - seam * seam_words;
    if (word >= frame.words()) return;
    Cursor const at = frame.cursor(word);
    each_row_before(frame, at, [&](NeighbourRow const& other) {
      if (word_beside(frame, word, other.dz, other.dy) < first_row * row)
        linker.link(UnionFind<Id>{parents}, at, other);
    });
  });
}

}  // namespace kernos::detail::label
