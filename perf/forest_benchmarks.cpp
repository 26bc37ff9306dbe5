#include <kernos/forest.hpp>

#include "harness.hpp"

namespace kernos::perf {
namespace {

template <class E>
void forest(benchmark::State& state, Case const& files) {
  auto const input = files.input();
  auto const table = input.at("X_train").read(), labels = input.at("y_train").read(),
             test = input.at("X_test").read();
  ForestOptions const options{static_cast<int>(input.number("trees"))};
  Forest model;
  measure<E>(state, options.n_estimators, [&](auto& device) {
    return [&, x = device.in(table.ref()), y = device.in(labels.ref())] {
      model = detail::fit_forest(E{}, x, y, options);
    };
  });

  Array const prediction(ScalarType::i32, {test.shape()[0]});
  detail::Device<E> device(E{});
  auto const layout = detail::lay_out_forest(E{}, model);
  auto const rows = device.in(test.ref()), out = device.out(prediction.ref());
  state.counters["predict"] =
      median_seconds(E{}, [&] { detail::predict(E{}, layout, rows, out, {}); });
  device.fetch_outputs();
  files.save(prediction.ref());
}

#define KERNOS_ADD(E) add_row<E>("F1", forest<E>, 5);

}  // namespace

void add_forest_rows() { KERNOS_FOR_EACH_SPACE(KERNOS_ADD) }

}  // namespace kernos::perf
