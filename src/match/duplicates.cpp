// Finds repeated patterns through a hash table, in which each hash keeps its lowest pattern. A
// pattern that only shares its hash is left alone, so collisions cost time and nothing else.

#include "match/duplicates.hpp"

#include <bit>

#include "core/arch/racing.hpp"
#include "core/parallel/radix_sort.hpp"

namespace kernos::detail::match {
namespace {

using Entry = unsigned long long;  // a hash above a pattern's number
constexpr Entry vacant = ~Entry{0};
constexpr std::uint32_t kept = ~std::uint32_t{0};

Index slots_for(Index patterns) {
  return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(patterns + patterns / 2 + 1)));
}

KOKKOS_INLINE_FUNCTION bool are_equal(Rows const& rows, Index a, Index b, int window) {
  return visit_scalar(rows.type, [&](auto stored) {
    auto const* const values = static_cast<decltype(stored) const*>(rows.data);
    Index const one = rows.start_of(a), other = rows.start_of(b), step = rows.column_step;
    int differs = 0;
    for (Index d = 0; d < window; ++d)
      differs |= values[one + d * step] != values[other + d * step];
    return differs == 0;
  });
}

/// Replaces each pattern's hash by the lowest pattern that has it.
template <class E>
void find_firsts(E const& exec, Workspace& spare, Index count, std::uint32_t* hashes) {
  Index const slots = slots_for(count);
  auto* const table = spare.take_filled<Entry>(exec, "kernos::match::hash_table", slots, vacant);
  for_each(
      exec, "kernos::match::insert_hashes", Cheap{count}, KOKKOS_LAMBDA(Index j) {
        Entry const own = Entry{hashes[j]} << 32 | j;
        for (Index slot = hashes[j] & (slots - 1);; slot = (slot + 1) & (slots - 1)) {
          Entry found = stale_load(table + slot);
          if (found == vacant) found = Kokkos::atomic_compare_exchange(table + slot, vacant, own);
          if (found != vacant && found >> 32 != own >> 32) continue;
          if (found != vacant && own < found) Kokkos::atomic_fetch_min(table + slot, own);
          hashes[j] = static_cast<std::uint32_t>(slot);
          return;
        }
      });
  for_each(
      exec, "kernos::match::read_hashes", Cheap{count},
      KOKKOS_LAMBDA(Index j) { hashes[j] = static_cast<std::uint32_t>(table[hashes[j]]); });
}

/// Keeps the lowest `more` repeats of each pattern. A stable sort brings them together in order.
template <class E>
void keep_more(E const& exec, Index count, int more, std::uint32_t* first) {
  char const* const name = "kernos::match::keep_repeats";
  auto const repeats = indices_where<std::uint32_t>(
      exec, name, count, KOKKOS_LAMBDA(Index j) { return first[j] != kept; });
  if (length(repeats) == 0) return;
  auto keys = gather(exec, name, Vector<std::uint32_t, E>(first, count), repeats);
  auto const order = radix_sort(exec, keys, bit_width(count));
  for_each(
      exec, name, Cheap{length(keys)}, KOKKOS_LAMBDA(Index i) {
        if (i < more || keys(i - more) != keys(i)) first[repeats(order(i))] = kept;
      });
}

}  // namespace

template <class E>
void drop_duplicates(E const& exec, Workspace& spare, Problem const& problem, std::uint32_t* hashes,
                     float* bias) {
  Rows const patterns = problem.patterns;
  int const window = problem.window;
  find_firsts(exec, spare, patterns.count, hashes);
  std::uint32_t* const first = hashes;
  for_each(
      exec, "kernos::match::compare_repeats", Cheap{patterns.count}, KOKKOS_LAMBDA(Index j) {
        bool same = first[j] != j;
        if (same) same = are_equal(patterns, j, first[j], window);
        if (!same) first[j] = kept;
      });
  if (problem.k > 1) keep_more(exec, patterns.count, problem.k - 1, first);
  for_each(
      exec, "kernos::match::drop_repeats", Cheap{patterns.count}, KOKKOS_LAMBDA(Index j) {
        if (first[j] != kept) bias[j] = static_cast<float>(infinity);
      });
}

#define KERNOS_INSTANTIATE(E) \
  template void drop_duplicates(E const&, Workspace&, Problem const&, std::uint32_t*, float*);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match
