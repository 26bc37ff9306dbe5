#pragma once

#include <memory>

#include "match/bvh.hpp"
#include "match/filter.hpp"

namespace kernos::detail::match {

/// Patterns made ready for searches. Copies share their memory.
template <class E>
struct Searcher {
  std::shared_ptr<Workspace> memory;
  Problem problem;
  int start = 0;  // the queries' first column
  Frame frame;
  Tiles<E> tiles;
  Rounded<E, Narrow<E>> rounded;
  Rounded<E, double> wide;    // only if it is kept, and the patterns lie in clusters
  double* shrinks = nullptr;  // for the cosine of float64
  QuantisedBvh bvh;
};

/// The window's end must be given.
inline Problem problem_of(ArrayRef const& patterns, MatchOptions const& options) {
  return {Rows::of(patterns).from_column(options.start), options.end - options.start, options.k,
          options.measure};
}

/// As a number of queries: the searcher is kept for any number of calls, and copies the patterns.
inline constexpr Index any_queries = -1;

/// The window's end must be given. Throws a DataError if a value in the window is not finite.
/// Blocks, if the searcher is kept; another serves only that instance.
template <class E>
Searcher<E> make_searcher(E const& exec, ArrayRef const& patterns, MatchOptions const& options,
                          Index queries = any_queries);

template <class E>
Rounded<E, double> round_to_float64(E const& exec, Workspace& memory, Searcher<E> const& searcher);

/// For a CPU: answers without a searcher, if that costs less. Returns false if it does not, or if a
/// row needs special care. The queries begin with the window. Blocks.
template <class E>
bool measure_all(E const& exec, Problem const& problem, Rows const& queries, Answers const& answers,
                 bool is_rounded);

/// Blocks.
template <class E>
void find_nearest(E const& exec, Searcher<E> const& searcher, Rows const& queries,
                  Answers const& answers);

}  // namespace kernos::detail::match
