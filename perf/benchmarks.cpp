// usage: kernos_benchmarks FOLDER [--benchmark_*] [--kokkos-*]
// Each subfolder, such as L1-page, is a case of its row. perf/compare.py makes them.

#include <iostream>
#include <map>

#include <kernos/kernos.hpp>

#include "commit/fista.hpp"
#include "commit/problem.hpp"
#include "harness.hpp"
#include "io/nifti.hpp"
#include "io/scheme.hpp"
#include "io/tck.hpp"

namespace kernos::perf {
namespace {

using io::Array;
using io::ScalarType;

template <class E>
void label(benchmark::State& state, Case const& files) {
  auto const image = files.input().at("image").read();
  Array const labels(ScalarType::u32, image.shape());
  measure<E>(state, image.size(), [&](auto& device) {
    return [in = device.in(image.ref()), out = device.out(labels.ref())] {
      detail::label(E{}, in, out, {8, LabelMode::binary});
    };
  });
  state.SetBytesProcessed(state.iterations() *
                          static_cast<std::int64_t>(image.bytes() + labels.bytes()));
  files.save(labels.ref());
}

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

template <class E>
auto read_commit_problem(io::Path const& folder, commit::FitOptions const& options) {
  auto const dwi = io::read_nifti(folder / "dwi.nii"), peaks = io::read_nifti(folder / "peaks.nii");
  auto const scheme = io::read_scheme(folder / "dwi.scheme");
  auto dictionary = detail::start_dictionary(E{}, dwi.grid, {}, {});
  io::TckReader tracks(folder / "tracks.tck");
  for (io::Streamlines batch; tracks.read(batch, 1 << 22);) {
    detail::Device<E> device(E{});
    detail::add_streamlines(E{}, dictionary, device.in(batch.points_ref()),
                            device.in(batch.offsets_ref()));
  }
  detail::Device<E> device(E{});
  return detail::tracts::make_problem(E{}, dictionary, device.in(dwi.values.ref()),
                                      device.in(scheme.ref()), device.in(peaks.values.ref()),
                                      options);
}

/// The time is that from the end of one iteration to the end of the next.
template <class E>
void commit(benchmark::State& state, Case const& files) {
  commit::FitOptions options{
      .d_perp = {0.51e-3}, .d_iso = {1.7e-3, 3e-3}, .tol_fun = 0, .tol_x = 0};
  options.max_iter = static_cast<int>(state.max_iterations) + 2;
  std::vector<Clock::time_point> ends;
  std::vector<double> objectives, times;
  options.progress = [&](commit::Progress const& now) {
    ends.push_back(Clock::now()), objectives.push_back(now.objective);
  };
  auto const problem = read_commit_problem<E>(files.folder, options);
  auto const& a = problem.a;
  auto const x = detail::tracts::solve_fista(E{}, a, problem.y, options).x;
  for ([[maybe_unused]] auto const round : state) {
    state.SetIterationTime(times.emplace_back(
        std::chrono::duration<double>(ends.at(times.size() + 1) - ends.at(times.size())).count()));
  }
  state.SetItemsProcessed(state.iterations() * detail::length(a.to_pairs.value));
  state.counters["median"] = median(times);
  state.counters["product"] =
      median_seconds(E{}, [&] { detail::tracts::apply(E{}, a, x, problem.y); });
  state.counters["transposed_product"] =
      median_seconds(E{}, [&] { detail::tracts::apply_transpose(E{}, a, problem.y, x); });
  state.counters["segments"] = static_cast<double>(a.to_pairs.value.size());
  state.counters["pairs"] = static_cast<double>(a.pairs.entries());
  state.counters["voxels"] = static_cast<double>(a.voxels);
  files.save(detail::row_major_ref(objectives.data(), {std::ssize(objectives)}));
}

template <class E>
void register_cases(io::Path const& folder) {
  std::map<std::string, void (*)(benchmark::State&, Case const&)> const rows{{"L1", label<E>},
                                                                             {"I1", interpolate<E>},
                                                                             {"M1", match<E>},
                                                                             {"F1", forest<E>},
                                                                             {"C1", commit<E>}};
  for (auto const& entry : std::filesystem::directory_iterator(folder)) {
    auto const name = entry.path().filename().string(), row = name.substr(0, name.find('-'));
    if (!rows.contains(row)) continue;
    benchmark::RegisterBenchmark((name + "/" + io::lower_case(E::name())).c_str(), rows.at(row),
                                 Case{entry.path()})
        ->Iterations(row == "F1" ? 5 : 9)
        ->UseManualTime()
        ->Unit(benchmark::kMillisecond);
  }
}

}  // namespace
}  // namespace kernos::perf

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  Kokkos::ScopeGuard const kokkos(argc, argv);
  kernos::io::require<kernos::OptionError>(
      argc == 2, "usage: kernos_benchmarks FOLDER, as made by perf/compare.py");
  benchmark::AddCustomContext("kernos", KERNOS_VERSION);
  benchmark::AddCustomContext("kokkos", std::to_string(KOKKOS_VERSION));
#define KERNOS_REGISTER(E) kernos::perf::register_cases<E>(argv[1]);
  KERNOS_FOR_EACH_SPACE(KERNOS_REGISTER)
  benchmark::RunSpecifiedBenchmarks();
} catch (std::exception const& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
