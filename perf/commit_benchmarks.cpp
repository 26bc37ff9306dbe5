#include <kernos/commit.hpp>

#include "commit/fista.hpp"
#include "commit/problem.hpp"
#include "harness.hpp"
#include "io/nifti.hpp"
#include "io/scheme.hpp"
#include "io/tck.hpp"

namespace kernos::perf {
namespace {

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

#define KERNOS_ADD(E) add_row<E>("C1", commit<E>);

}  // namespace

void add_commit_rows() { KERNOS_FOR_EACH_SPACE(KERNOS_ADD) }

}  // namespace kernos::perf
