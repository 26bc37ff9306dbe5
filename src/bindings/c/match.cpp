#include "runtime/match.hpp"

#include "bindings/c/call.hpp"

using namespace kernos;
using namespace kernos::bindings;

struct kernos_matcher : Kept<runtime::Matcher> {};

int kernos_match(kernos_array const* patterns, kernos_array const* queries,
                 kernos_array const* index, kernos_array const* distance,
                 kernos_options const* options) {
  return guarded("kernos_match", options, [&](CCall& call) {
    auto const table = call.in("patterns", patterns), asked = call.in("queries", queries);
    auto const nearest = call.out("index", index), far = call.out("distance", distance);
    runtime::match(call.backend(), table, asked, nearest, far, call.options<MatchOptions>());
  });
}

int kernos_matcher_create(kernos_array const* patterns, kernos_matcher** matcher,
                          kernos_options const* options) {
  return guarded("kernos_matcher_create", options, [&](CCall& call) {
    call.create("matcher", matcher, [&] {
      auto const table = call.in("patterns", patterns);
      return runtime::make_matcher(call.backend(), table, call.options<MatchOptions>());
    });
  });
}

int kernos_matcher_match(kernos_matcher const* matcher, kernos_array const* queries,
                         kernos_array const* index, kernos_array const* distance) {
  return guarded("kernos_matcher_match", nullptr, [&](CCall& call) {
    auto const& kept = call.object("matcher", matcher);
    auto const asked = call.in("queries", queries), nearest = call.out("index", index);
    kept.match(asked, nearest, call.out("distance", distance));
  });
}

void kernos_matcher_free(kernos_matcher* matcher) { delete matcher; }
