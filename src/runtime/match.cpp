#include "runtime/match.hpp"

#include <kernos/match.hpp>

#include "runtime/dispatch.hpp"

namespace kernos::runtime {
namespace {

void check_outputs(ArrayRef const& index, ArrayRef const& distance) {
  require_index("kernos::match", "index", index);
  require_real("kernos::match", "distance", distance);
}

template <class E>
class MatcherOn : public Matcher {
 public:
  MatcherOn(ArrayRef const& patterns, MatchOptions const& options)
      : state_(detail::match::make_matcher(E{}, patterns, options)) {}

  void match(ArrayRef const& queries, ArrayRef const& index,
             ArrayRef const& distance) const override {
    check_outputs(index, distance);
    detail::match::nearest(E{}, *state_, queries, index, distance);
  }

 private:
  std::shared_ptr<detail::match::MatcherState<E> const> state_;
};

}  // namespace

void match(Backend const& backend, ArrayRef const& patterns, ArrayRef const& queries,
           ArrayRef const& index, ArrayRef const& distance, MatchOptions const& options) {
  check_outputs(index, distance);
  with_space(backend, [&](auto const& exec) {
    detail::match::nearest(exec, patterns, queries, index, distance, options);
  });
}

std::unique_ptr<Matcher> make_matcher(Backend const& backend, ArrayRef const& patterns,
                                      MatchOptions const& options) {
  return make_on<Matcher, MatcherOn>(backend, patterns, options);
}

}  // namespace kernos::runtime
