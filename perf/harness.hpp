#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include <benchmark/benchmark.h>

#include "core/arrays/transfers.hpp"
#include "core/parallel/launch.hpp"
#include "io/hdf5/hdf5.hpp"

namespace kernos::perf {

using io::Array;
using io::ScalarType;
using Clock = std::chrono::steady_clock;

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

/// The wall time of a call, to the end of its kernels.
template <class E, class Call>
double seconds_of(E const& exec, Call const& call) {
  auto const start = Clock::now();
  call();
  detail::fence(exec, "kernos::benchmark");
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Warms up, and gives the median of five calls.
template <class E, class Call>
double median_seconds(E const& exec, Call const& call) {
  std::vector<double> times(6);
  for (double& time : times) time = seconds_of(exec, call);
  return median({times.begin() + 1, times.end()});
}

/// prepare(Transfers&) places the data and returns the call to time. The counter `median` is its
/// time with the data resident, and on a GPU `with_transfers` is that from host memory to host
/// memory.
template <class E, class Prepare>
void measure(benchmark::State& state, std::int64_t items, Prepare const& prepare) {
  auto resident = detail::Transfers::to(E{});
  auto const call = prepare(resident);
  call();
  std::vector<double> times;
  for ([[maybe_unused]] auto const round : state)
    state.SetIterationTime(times.emplace_back(seconds_of(E{}, call)));
  resident.fetch_outputs();
  state.SetItemsProcessed(state.iterations() * items);
  state.counters["median"] = median(times);
  if (!detail::is_gpu<E>) return;
  state.counters["with_transfers"] = median_seconds(E{}, [&] {
    auto device = detail::Transfers::to(E{});
    prepare(device)();
    device.fetch_outputs();
  });
}

/// The bytes that a call allocates through Kokkos, which bound its peak.
template <class Call>
double bytes_allocated(Call const& call) {
  namespace tools = Kokkos::Tools::Experimental;
  static std::uint64_t total = 0;
  total = 0;
  tools::set_allocate_data_callback([](auto, auto, auto, std::uint64_t size) { total += size; });
  call();
  tools::set_allocate_data_callback(nullptr);
  return static_cast<double>(total);
}

/// An input in the layout that its case gives it. One in Fortran order is stored transposed.
struct Input {
  Input(io::Hdf5 const& file, std::string const& name)
      : stored(file.at(name).read()), ref(stored.ref()) {
    if (!file.has_attribute(name + "_transposed")) return;
    std::reverse(ref.extent.begin(), ref.extent.begin() + ref.rank);
    std::reverse(ref.stride.begin(), ref.stride.begin() + ref.rank);
  }

  Array stored;
  io::ArrayRef ref;
};

inline int number_or(io::Hdf5 const& file, std::string const& name, int otherwise) {
  return file.has_attribute(name) ? static_cast<int>(file.number(name)) : otherwise;
}

/// A case's files, which compare.py makes and checks.
struct Case {
  io::Path folder;

  io::Hdf5 input() const { return io::Hdf5::open(folder / "input.h5"); }

  void save(io::ArrayRef const& result) const {
    io::PendingFile file(folder / "result.h5");
    io::Hdf5::create(file).write("result", result);
    file.commit();
  }
};

using Benchmark = void (*)(benchmark::State&, Case const&);

/// Registers a benchmark for each case whose name begins with `row`.
void add_row(std::string const& row, std::string const& backend, Benchmark run, int rounds);

inline constexpr int small_rounds = 301;

template <class E>
void add_row(std::string const& row, Benchmark run, int rounds = 9) {
  add_row(row, io::lower_case(E::name()), run, rounds);
}

void add_label_rows();
void add_interpolate_rows();
void add_match_rows();
void add_forest_rows();
void add_commit_rows();

}  // namespace kernos::perf
