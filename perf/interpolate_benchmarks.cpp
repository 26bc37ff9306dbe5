#include <kernos/interpolate.hpp>

#include "harness.hpp"

namespace kernos::perf {
namespace {

template <class E>
void interpolate(benchmark::State& state, Case const& files) {
  auto const input = files.input();
  auto const points = input.at("points").read(), values = input.at("values").read();
  auto const side = static_cast<std::int64_t>(input.number("side"));
  Array const map(ScalarType::f64, {side, side});
  measure<E>(state, map.size(), [&](auto& device) {
    return [side, where = device.in(points.ref()), known = device.in(values.ref()),
            out = device.out(map.ref())] {
      detail::interpolate_idw(E{}, where, known, Grid{{0, 0}, {1, 1}, {side, side}}, out, {}, {});
    };
  });
  files.save(map.ref());
}

#define KERNOS_ADD(E) add_row<E>("I1", interpolate<E>);

}  // namespace

void add_interpolate_rows() { KERNOS_FOR_EACH_SPACE(KERNOS_ADD) }

}  // namespace kernos::perf
