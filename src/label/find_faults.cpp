// Compares a given labelling with the correct one. If all pixels agree, one pass is enough.
// Otherwise the faults are counted by kind: split pairs and wrong background pixel by pixel, and
// merged and misnumbered labels from a hash table of the given labels. A label is merged if the
// lowest and highest components under it differ. It is misnumbered if it differs from the rank of
// its first pixel among the first pixels of all labels.

#include "label/steps.hpp"

namespace kernos::detail::label {
namespace {

/// Each pixel's given and right label.
struct Comparison {
  Labelling right;
  Pixels labels;

  /// The given label as an integer key, which is equal for equal labels of any type.
  KOKKOS_FUNCTION Index given(Triple const& pixel) const {
    ArrayRef const array{labels.data, labels.type};
    if (is_integer(labels.type)) return element<Index>(array, labels.offset(pixel));
    auto const real = element<double>(array, labels.offset(pixel));
    bool const whole = std::fabs(real) < 0x1p62 && real == std::floor(real);
    return whole ? static_cast<Index>(real) : reinterpret_bits<Index>(real);
  }

  KOKKOS_FUNCTION Triple pixel(Index i) const {
    Frame const& frame = right.runs.frame;
    Index const row = quotient(i, frame.width()), z = quotient(row, frame.height());
    return {z, row - z * frame.height(), i - row * frame.width()};
  }

  KOKKOS_FUNCTION Index split_pairs(Triple const& at) const {
    Index const own = given(at);
    Index pairs = 0;
    right.runs.frame.each_neighbour(at, [&](Triple const& next, Triple const&) {
      pairs += Index{given(next) != own && right.label_of(next) == right.label_of(at)};
    });
    return pairs;
  }

  /// Whether a labelled pixel has no earlier face neighbour with the same given and correct labels.
  /// The first pixel of each such pair of labels is a corner, so only corners need to enter the
  /// table.
  KOKKOS_FUNCTION bool is_corner(Triple const& at) const {
    Index const own = given(at);
    for (int a = 2; a >= 0 && own != 0; --a) {
      Triple before = at;
      if (--before[a] >= 0 && given(before) == own && right.label_of(before) == right.label_of(at))
        return false;
    }
    return own != 0;
  }
};

/// Where a given label lies.
struct LabelEntry {
  static constexpr Index none = std::numeric_limits<Index>::max();
  Index label = 0, first = none, lowest_component = none, highest_component = 0;
};

/// A hash table with linear probing, because given labels may be as large as their type allows. It
/// has more slots than there are corners, so a probe always ends.
struct LabelTable {
  LabelEntry* slots;
  int bits;

  KOKKOS_FUNCTION Index size() const { return Index{1} << bits; }

  KOKKOS_FUNCTION LabelEntry& of(Index label) const {
    for (auto i = static_cast<Index>(Word(label) * 0x9E3779B97F4A7C15 >> (64 - bits));; ++i) {
      LabelEntry& entry = slots[i & (size() - 1)];
      Index const owner = Kokkos::atomic_compare_exchange(&entry.label, Index{0}, label);
      if (owner == 0 || owner == label) return entry;
    }
  }
};

template <class E>
LabelTable label_table_of(E const& exec, Workspace& memory, Comparison const& both) {
  Index const pixels = both.right.runs.frame.pixels();
  auto const corners = sum_of<Index>(
      exec, "kernos::label::count_corners", pixels,
      KOKKOS_LAMBDA(Index i) { return Index{both.is_corner(both.pixel(i))}; });
  int const bits = bit_width(corners + corners / 4 + 1);
  LabelTable const table{
      memory.take_filled<LabelEntry>(exec, "kernos::label::label_table", Index{1} << bits), bits};
  for_each(
      exec, "kernos::label::label_table", pixels, KOKKOS_LAMBDA(Index i) {
        Triple const at = both.pixel(i);
        if (!both.is_corner(at)) return;
        LabelEntry& entry = table.of(both.given(at));
        Kokkos::atomic_fetch_min(&entry.first, dot(at, both.right.runs.frame.order_stride));
        Index const component = both.right.label_of(at);
        if (component == 0) return;
        Kokkos::atomic_fetch_min(&entry.lowest_component, component);
        Kokkos::atomic_fetch_max(&entry.highest_component, component);
      });
  return table;
}

}  // namespace

template <class E>
LabelFaults find_faults(E const& exec, Workspace& memory, Labelling const& right,
                        Pixels const& labels) {
  Comparison const both{right, labels};
  Index const pixels = right.runs.frame.pixels();
  LabelFaults faults;
  auto const first_wrong = min_of<Index>(
      exec, "kernos::label::compare", pixels, KOKKOS_LAMBDA(Index i) {
        Triple const at = both.pixel(i);
        return both.given(at) == both.right.label_of(at)
                   ? pixels
                   : dot(at, both.right.runs.frame.logical_stride);
      });
  if (first_wrong >= pixels) return faults;
  faults.first_wrong = first_wrong;

  faults.split_pairs = sum_of<Index>(
      exec, "kernos::label::split_pairs", pixels,
      KOKKOS_LAMBDA(Index i) { return both.split_pairs(both.pixel(i)); });
  faults.wrong_background = sum_of<Index>(
      exec, "kernos::label::wrong_background", pixels, KOKKOS_LAMBDA(Index i) {
        Triple const at = both.pixel(i);
        return Index{(both.given(at) == 0) != (both.right.label_of(at) == 0)};
      });

  LabelTable const table = label_table_of(exec, memory, both);
  faults.merged_labels = sum_of<Index>(
      exec, "kernos::label::merged_labels", table.size(), KOKKOS_LAMBDA(Index i) {
        return Index{table.slots[i].lowest_component < table.slots[i].highest_component};
      });
  RankBitmap const firsts = empty_bitmap(exec, memory, pixels);
  for_each(
      exec, "kernos::label::mark_label_firsts", table.size(), KOKKOS_LAMBDA(Index i) {
        if (table.slots[i].label != 0) firsts.insert(table.slots[i].first);
      });
  build_ranks(exec, firsts);
  faults.misnumbered_labels = sum_of<Index>(
      exec, "kernos::label::misnumbered_labels", table.size(), KOKKOS_LAMBDA(Index i) {
        LabelEntry const& entry = table.slots[i];
        return Index{entry.label != 0 && entry.label != firsts.rank(entry.first)};
      });
  return faults;
}

#define KERNOS_INSTANTIATE(E) \
  template LabelFaults find_faults(E const&, Workspace&, Labelling const&, Pixels const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::label
