#include <kernos/forest.hpp>
#include <kernos/io.hpp>

#include "harness.hpp"

namespace kernos::perf {
namespace {

struct Workload {
  explicit Workload(io::Hdf5 const& input)
      : table(input, "X_train"),
        targets(input.at("y_train").read()),
        test(input.at("X_test").read()),
        prediction(is_integer(targets.type()) ? ScalarType::i32 : ScalarType::f64,
                   {test.shape()[0]}),
        options{.task = is_integer(targets.type()) ? ForestTask::classification
                                                   : ForestTask::regression,
                .n_estimators = static_cast<int>(input.number("trees")),
                .splitter = input.number("exact") != 0 ? Splitter::exact : Splitter::binned,
                .max_depth = number_or(input, "depth", -1)} {}

  Input table;
  Array targets, test, prediction;
  ForestOptions options;
};

template <class E>
void fit(benchmark::State& state, Case const& files) {
  Workload const work(files.input());
  Forest model;
  measure<E>(state, work.options.n_estimators, [&](auto& device) {
    return [&, x = device.in(work.table.ref), y = device.in(work.targets.ref())] {
      model = detail::fit_forest(E{}, {x, y}, work.options);
    };
  });
  auto device = detail::Transfers::to(E{});
  detail::predict(E{}, detail::lay_out_forest(E{}, model), device.in(work.test.ref()),
                  {device.out(work.prediction.ref())});
  device.fetch_outputs();
  files.save(work.prediction.ref());
}

/// Leaves the forest in the case's folder, for the peers and for the next run. A `First` prediction
/// also checks the forest and lays it out.
template <class E, bool First = false>
void predict(benchmark::State& state, Case const& files) {
  Workload const work(files.input());
  auto const saved = files.folder / "model.h5";
  if (!exists(saved)) {
    auto device = detail::Transfers::to(E{});
    io::save_forest(
        saved, detail::fit_forest(E{}, {device.in(work.table.ref), device.in(work.targets.ref())},
                                  work.options));
  }
  auto const model = io::load_forest(saved);
  detail::ForestLayout<typename E::memory_space> layout;
  state.counters["layout"] =
      median_seconds(E{}, [&] { layout = detail::lay_out_forest(E{}, model); });
  measure<E>(state, work.test.shape()[0], [&](auto& device) {
    return [&, x = device.in(work.test.ref()), out = device.out(work.prediction.ref())] {
      detail::predict(E{}, First ? detail::lay_out_forest(E{}, model) : layout, x, {out});
    };
  });
  files.save(work.prediction.ref());
}

template <class E>
void add_rows() {
  for (char const* const row : {"F1", "F2", "F4", "F5", "F6", "F7", "F8"})
    add_row<E>(row, fit<E>, 5);
  add_row<E>("F3", predict<E>);
  add_row<E>("F9", predict<E, true>);
  add_row<E>("S4", predict<E>, small_rounds);
}

#define KERNOS_ADD(E) add_rows<E>();

}  // namespace

void add_forest_rows() { KERNOS_FOR_EACH_SPACE(KERNOS_ADD) }

}  // namespace kernos::perf
