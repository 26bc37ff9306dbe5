#include <kernos/match.hpp>

#include "core/arrays/packing.hpp"
#include "core/options.hpp"
#include "match/searcher.hpp"

namespace kernos::detail::match {
namespace {

constexpr char const* call = "kernos::match";

Rows queries_of(ArrayRef const& queries, Index width, Index stride) {
  if (stride > 0) {
    require<DataError>(queries.rank == 1, call, ": queries is ", to_string(shape_of(queries)),
                       "; with a stride, expected one signal");
    return {queries.data, queries.type, count_slices(queries.extent[0], width, stride),
            stride * queries.stride[0], queries.stride[0]};
  }
  require_matrix(call, "queries", queries, "a query");
  require_shape(call, "queries", queries, {{queries.extent[0], width}});
  return Rows::of(queries);
}

/// Checks the patterns and the options, and fills in the window's end.
MatchOptions checked(ArrayRef const& patterns, MatchOptions options) {
  require_matrix(call, "patterns", patterns, "a pattern");
  Index const count = patterns.extent[0], width = patterns.extent[1];
  require<DataError>(count >= 1 && count <= Index{1} << 30 && width >= 1 && width <= Index{1} << 20,
                     call, ": patterns is ", to_string(shape_of(patterns)),
                     "; expected 1 to 2^30 patterns of 1 to 2^20 values");
  int const end = options.end == -1 ? static_cast<int>(width) : options.end;
  require<OptionError>(0 <= options.start && options.start < end && end <= width, call,
                       ": the window is [", options.start, ", ", end,
                       "); expected 0 <= start < end <= ", width);
  check_ranges(call, options);
  require<OptionError>(options.k <= count, call, ": k is ", options.k, "; expected at most ", count,
                       ", the number of patterns");
  options.end = end;
  return options;
}

/// Calls searcher() only if the filter is needed. The window begins at the column `start`.
template <class E, class GetSearcher>
void search(E const& exec, Problem const& problem, [[maybe_unused]] int start,
            [[maybe_unused]] bool is_rounded, GetSearcher const& searcher, Rows const& asked,
            ArrayRef const& index, ArrayRef const& distance) {
  int const k = problem.k;
  for (auto const& [name, output] : {std::pair{"index", index}, {"distance", distance}}) {
    bool const flat = k == 1 && output.rank != 2;
    require_shape(call, name, output, {flat ? Shape{asked.count} : Shape{asked.count, k}});
  }
  PackedOutput<std::int32_t, E> const indices(exec, "kernos::match::index", index);
  PackedOutput<double, E> const distances(exec, "kernos::match::distance", distance);
  Answers const answers{indices.view.data(), distances.view.data()};
  bool is_answered = false;
  if constexpr (!is_gpu<E>)
    is_answered = measure_all(exec, problem, asked.from_column(start), answers, is_rounded);
  if (!is_answered) find_nearest(exec, searcher(), asked, answers);
  indices.finish(exec);
  distances.finish(exec);
}

}  // namespace

template <class E>
struct MatcherState {
  Searcher<E> searcher;
  Index width, stride;
};

template <class E>
std::shared_ptr<MatcherState<E> const> make_matcher(E const& exec, ArrayRef const& patterns,
                                                    MatchOptions const& options) {
  Region const region("kernos::Matcher");
  return std::make_shared<MatcherState<E>>(
      MatcherState<E>{make_searcher(exec, patterns, checked(patterns, options)), patterns.extent[1],
                      options.stride});
}

template <class E>
void nearest(E const& exec, MatcherState<E> const& state, ArrayRef const& queries,
             ArrayRef const& index, ArrayRef const& distance) {
  Region const region(call);
  auto const kept = [&]() -> Searcher<E> const& { return state.searcher; };
  search(exec, state.searcher.problem, state.searcher.start, true, kept,
         queries_of(queries, state.width, state.stride), index, distance);
}

template <class E>
void nearest(E const& exec, ArrayRef const& patterns, ArrayRef const& queries,
             ArrayRef const& index, ArrayRef const& distance, MatchOptions const& options) {
  Region const region(call);
  auto const complete = checked(patterns, options);
  auto const asked = queries_of(queries, patterns.extent[1], options.stride);
  auto const make = [&] { return make_searcher(exec, patterns, complete, asked.count); };
  search(exec, problem_of(patterns, complete), complete.start, false, make, asked, index, distance);
}

#define KERNOS_INSTANTIATE(E)                                                               \
  template std::shared_ptr<MatcherState<E> const> make_matcher(E const&, ArrayRef const&,   \
                                                               MatchOptions const&);        \
  template void nearest(E const&, MatcherState<E> const&, ArrayRef const&, ArrayRef const&, \
                        ArrayRef const&);                                                   \
  template void nearest(E const&, ArrayRef const&, ArrayRef const&, ArrayRef const&,        \
                        ArrayRef const&, MatchOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match
