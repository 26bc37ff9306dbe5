// Prepares the patterns. Each step beyond rounding is taken only if the queries will repay it.
//
// Where the patterns lie in tight clusters, they are sorted along a random direction. A cluster is
// then a short range of the table, and the filter in float64 need take only that range for a query.

#include "match/searcher.hpp"

#include "core/arrays/packing.hpp"
#include "core/parallel/radix_sort.hpp"
#include "match/duplicates.hpp"

namespace kernos::detail::match {
namespace {

/// The steps pay from about this many queries on.
constexpr Index queries_for_bvh = 2000, queries_for_sorting = 128;
/// Repeats are looked for if the sample has any, or if the queries have this many values.
constexpr Index values_for_dropping = 20000;
/// Fewer pairs of a pattern and a query cost less to measure than to avoid.
constexpr Index pairs_for_comparing = 1 << 14;

template <class E>
Rows copy_of(E const& exec, Workspace& memory, ArrayRef patterns, Problem const& problem) {
  patterns.data = const_cast<void*>(problem.patterns.data);
  patterns.extent[1] = problem.window;
  auto const* const room =
      memory.take<std::byte>(exec, "kernos::match::patterns",
                             patterns.size() * static_cast<Index>(size_of(patterns.type)));
  ArrayRef const own = row_major_ref(room, patterns.type, shape_of(patterns));
  copy(exec, patterns, own);
  return Rows::of(own);
}

/// The rows' values must be adjacent. The sort is stable, so equal patterns keep their order.
template <class E>
void sort_patterns(E const& exec, Workspace& memory, Vector<std::uint32_t, E> positions,
                   Problem& problem) {
  Rows const from = problem.patterns;
  auto const value_bytes = static_cast<Index>(size_of(from.type));
  Index const piece = is_gpu<E> ? value_bytes : problem.window * value_bytes;
  Index const pieces = problem.window * value_bytes / piece;
  auto const* const original = memory.keep(radix_sort(exec, positions, 32));
  auto* const to =
      memory.take<std::byte>(exec, "kernos::match::patterns", from.count * pieces * piece);
  for_each(
      exec, "kernos::match::sort_patterns", from.count * pieces, KOKKOS_LAMBDA(Index i) {
        Index const start = from.start_of(original[i / pieces]) * value_bytes + i % pieces * piece;
        memcpy(to + i * piece, static_cast<std::byte const*>(from.data) + start, piece);
      });
  problem.patterns = {to, from.type, from.count, problem.window, 1};
  problem.original = original;
}

template <class E>
void refuse_pattern(E const& exec, Problem const& problem, int start, int pattern) {
  Rows const patterns = problem.patterns;
  Index const column = find_first(
      exec, "kernos::match::find_fault", problem.window,
      KOKKOS_LAMBDA(Index d) { return !is_finite(patterns(pattern, static_cast<int>(d))); });
  throw DataError(
      concat("kernos::match: pattern ", pattern, " is not finite in column ", start + column));
}

/// Rounds the patterns to 16 bits, after sorting them if that is asked for.
template <class E>
void make_table(E const& exec, Workspace& spare, Searcher<E>& made, bool sorts, bool drops) {
  Index const count = made.problem.patterns.count;
  auto const keys = [&](char const* name, bool wanted) {
    return wanted ? spare.take<std::uint32_t>(exec, name, count) : nullptr;
  };
  PatternNotes const notes{made.shrinks, keys("kernos::match::hashes", drops),
                           keys("kernos::match::positions", sorts),
                           spare.take_filled<int>(exec, "kernos::match::fault", 1, count)};
  round_patterns(exec, made.problem, made.frame, made.rounded, notes);
  int fault = 0;
  download(exec, notes.first_fault, 1, &fault);
  if (fault < count) refuse_pattern(exec, made.problem, made.start, fault);
  if (sorts) {
    sort_patterns(exec, *made.memory, Vector<std::uint32_t, E>(notes.position, count),
                  made.problem);
    round_patterns(exec, made.problem, made.frame, made.rounded, {notes.shrink, notes.hash});
  }
  if (drops) drop_duplicates(exec, spare, made.problem, notes.hash, made.rounded.bias);
}

}  // namespace

template <class E>
Rounded<E, double> round_to_float64(E const& exec, Workspace& memory, Searcher<E> const& searcher) {
  auto const& narrow = searcher.rounded;
  auto const wide =
      Rounded<E, double>::take(exec, memory, narrow.count, narrow.padded, searcher.problem.window);
  round_patterns(exec, searcher.problem, searcher.frame, wide, {.dropped = narrow.bias});
  return wide;
}

template <class E>
Searcher<E> make_searcher(E const& exec, ArrayRef const& patterns, MatchOptions const& options,
                          Index queries) {
  bool const is_kept = queries == any_queries;
  auto const repays = [&](Index least_queries) { return is_kept || queries >= least_queries; };
  Index const count = patterns.extent[0];
  int const window = options.end - options.start;
  Searcher<E> made;
  made.start = options.start;
  made.problem = problem_of(patterns, options);
  made.tiles = Tiles<E>::of(made.problem);
  made.memory = std::make_shared<Workspace>(is_kept ? Lifetime::kept : Lifetime::call);
  Workspace &kept = *made.memory, spare(Lifetime::call);
  made.frame = choose_frame(exec, kept, made.problem,
                            count > Frame::sampled_rows && repays(pairs_for_comparing / count));

  bool const sorts =
      made.frame.has_clusters &&
      repays(max(queries_for_sorting, Tuning<E>::products_for_sorting / count / (window + 32)));
  // In Fortran's order, measuring a pattern takes a cache line for each value.
  bool const is_scattered =
      patterns.stride[1] != 1 &&
      (made.frame.has_clusters || repays(1 + count / (16 * Index{options.k})));
  if (is_scattered || (is_kept && !sorts))
    made.problem.patterns = copy_of(exec, sorts ? spare : kept, patterns, made.problem);
  if (options.measure == MatchMeasure::cosine && patterns.type == ScalarType::f64)
    made.shrinks = kept.take<double>(exec, "kernos::match::shrinks", count);
  made.rounded =
      Rounded<E, Narrow<E>>::take(exec, kept, count, made.tiles.padded_patterns(), window);
  make_table(exec, spare, made, sorts,
             made.frame.has_repeats || repays(values_for_dropping / (window + 8)));
  if (is_kept && sorts) made.wide = round_to_float64(exec, kept.nested(), made);
  if (is_kept || !is_gpu<E>) fence(exec, "kernos::match::make_searcher");

  // On a GPU, neighbouring threads would open different boxes.
  if constexpr (!is_gpu<E>) {
    if (repays(queries_for_bvh)) made.bvh = build_bvh(exec, made.problem, made.rounded.bias);
  }
  return made;
}

#define KERNOS_INSTANTIATE(E)                                                                \
  template Searcher<E> make_searcher(E const&, ArrayRef const&, MatchOptions const&, Index); \
  template Rounded<E, double> round_to_float64(E const&, Workspace&, Searcher<E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match
