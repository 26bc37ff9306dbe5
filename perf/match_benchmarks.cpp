#include <kernos/match.hpp>

#include "harness.hpp"

namespace kernos::perf {
namespace {

template <class E>
void match(benchmark::State& state, Case const& files) {
  auto const input = files.input();
  auto const patterns = input.at("patterns").read(), queries = input.at("queries").read();
  MatchOptions const options{static_cast<int>(input.number("start")),
                             static_cast<int>(input.number("end"))};
  Array const index(ScalarType::i32, {queries.shape()[0]}),
      distance(ScalarType::f64, index.shape());
  measure<E>(state, index.size(), [&](auto& device) {
    return [options, table = device.in(patterns.ref()), asked = device.in(queries.ref()),
            nearest = device.out(index.ref()), d2 = device.out(distance.ref())] {
      detail::match(E{}, table, asked, nearest, d2, options);
    };
  });
  files.save(index.ref());
}

#define KERNOS_ADD(E) add_row<E>("M1", match<E>);

}  // namespace

void add_match_rows() { KERNOS_FOR_EACH_SPACE(KERNOS_ADD) }

}  // namespace kernos::perf
