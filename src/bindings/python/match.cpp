#include "runtime/match.hpp"

#include <nanobind/stl/pair.h>

#include "bindings/python/call.hpp"

namespace kernos::bindings {
namespace {

using Matcher = Held<runtime::Matcher>;

/// The queries that `length` rows or samples hold, and the patterns that each gets.
std::pair<std::int64_t, int> count_answers(std::int64_t length, std::int64_t width,
                                           nb::dict const& given) {
  auto const options = Call("kernos.match", {}, given).options<MatchOptions>();
  detail::check_ranges("kernos.match", options);
  return {options.stride > 0 ? count_slices(length, width, options.stride) : length, options.k};
}

void match(nb::dict const& options, nb::kwargs const& given) {
  Call call("kernos.match", given, options);
  auto const patterns = call.in("patterns"), queries = call.in("queries"),
             index = call.out("index"), distance = call.out("distance");
  call.run([&](Poll const&) {
    runtime::match(call.backend(), patterns, queries, index, distance,
                   call.options<MatchOptions>());
  });
}

Matcher make_matcher(nb::dict const& options, nb::kwargs const& given) {
  Call call("kernos.Matcher", given, options);
  auto const patterns = call.in("patterns");
  return call.hold(call.backend(), [&] {
    return runtime::make_matcher(call.backend(), patterns, call.options<MatchOptions>());
  });
}

void match_kept(Matcher const& own, nb::kwargs const& given) {
  Call call("kernos.Matcher.match", given);
  auto const& matcher = call.object("the matcher", own);
  auto const queries = call.in("queries"), index = call.out("index"),
             distance = call.out("distance");
  call.run([&](Poll const&) { matcher.match(queries, index, distance); });
}

}  // namespace

void bind_match(nb::module_& module) {
  publish<MatchOptions>(module, "match");
  module.def("count_answers", count_answers).def("match", match).def("make_matcher", make_matcher);
  nb::class_<Matcher>(module, "Matcher").def("match", match_kept);
}

}  // namespace kernos::bindings
