#pragma once

#include <cstdint>
#include <memory>

#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>
#include <kernos/types/match.hpp>

namespace kernos {

namespace detail::match {

template <class E>
struct MatcherState;

template <class E>
std::shared_ptr<MatcherState<E> const> make_matcher(E const& exec, ArrayRef const& patterns,
                                                    MatchOptions const& options);
template <class E>
void nearest(E const& exec, MatcherState<E> const& state, ArrayRef const& queries,
             ArrayRef const& index, ArrayRef const& distance);
template <class E>
void nearest(E const& exec, ArrayRef const& patterns, ArrayRef const& queries,
             ArrayRef const& index, ArrayRef const& distance, MatchOptions const& options);

template <class Indices, class Distances>
constexpr void check_outputs() {
  static_assert(
      std::is_signed_v<typename Indices::value_type> && sizeof(typename Indices::value_type) >= 4,
      "kernos::match: index must hold signed integers of 32 bits or more");
  static_assert(std::is_floating_point_v<typename Distances::value_type>,
                "kernos::match: distance must hold float or double");
}

}  // namespace detail::match

/// Finds the k best patterns for each query, the best first. By default the best is the one at the
/// least squared distance. Sums are taken in float64 and in column order, and ties go to the lowest
/// index, so the result is the same on every back end. A query with a value that is not finite gets
/// the index -1 and the distance NaN, as does a query of zeros under the cosine.
///
/// `patterns` is [n, width]. `queries` is [m, width], or one signal if `options.stride` is set.
/// `index` (int32) and `distance` (double), which gets the measure's value, are [m, k], or [m] if k
/// is 1.
///
/// The call blocks. It takes 2 to 4 bytes for each pattern value in the window, 8 more if those
/// cannot tell the patterns apart, and a bounded batch of queries. It throws OptionError for a bad
/// window, stride or k, and DataError for wrong shapes, no patterns, or a pattern value that is not
/// finite.
template <ExecutionSpace E, ViewOn<E> Patterns, ViewOn<E> Queries, OutputOn<E> Indices,
          OutputOn<E> Distances>
void match(E const& exec, Patterns const& patterns, Queries const& queries, Indices const& index,
           Distances const& distance, MatchOptions const& options = {}) {
  detail::match::check_outputs<Indices, Distances>();
  detail::match::nearest(exec, detail::array_ref(patterns), detail::array_ref(queries),
                         detail::array_ref(index), detail::array_ref(distance), options);
}

/// Patterns prepared for many calls. A Matcher keeps its own copy of them and never changes, so its
/// copies share their memory, and several instances may use it at once. It throws what
/// kernos::match() throws.
template <ExecutionSpace E>
class Matcher {
 public:
  /// Prepares `patterns` [n, width].
  template <ViewOn<E> Patterns>
  Matcher(E const& exec, Patterns const& patterns, MatchOptions const& options = {})
      : state_(detail::match::make_matcher(exec, detail::array_ref(patterns), options)) {}

  /// Does what kernos::match() does, with the patterns and options that were kept.
  template <ViewOn<E> Queries, OutputOn<E> Indices, OutputOn<E> Distances>
  void match(E const& exec, Queries const& queries, Indices const& index,
             Distances const& distance) const {
    detail::match::check_outputs<Indices, Distances>();
    detail::match::nearest(exec, *state_, detail::array_ref(queries), detail::array_ref(index),
                           detail::array_ref(distance));
  }

 private:
  std::shared_ptr<detail::match::MatcherState<E> const> state_;
};

}  // namespace kernos
