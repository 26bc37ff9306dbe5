#include "commit/fista.hpp"
#include "commit/problem.hpp"
#include "core/packing.hpp"

namespace kernos::detail {

template <class E>
commit::FitResult fit_commit(E const& exec, DictionaryOn<E> const& dictionary, ArrayRef const& dwi,
                             ArrayRef const& scheme, ArrayRef const& peaks, ArrayRef const& weights,
                             commit::FitOptions const& options) {
  char const* const call = tracts::fit_call;
  Region const region(call);
  require<OptionError>(options.max_iter >= 1, call, ": max_iter is ", options.max_iter,
                       "; expected 1 or more");
  require<OptionError>(options.tol_fun >= 0 && options.tol_x >= 0, call, ": tol_fun is ",
                       options.tol_fun, " and tol_x ", options.tol_x, "; expected 0 or more");
  require_shape(call, "weights", weights, {{dictionary.streamlines}});
  require<DataError>(!is_integer(weights.type), call, ": weights is ", to_string(weights.type),
                     "; expected float or double");

  auto const problem = tracts::make_problem(exec, dictionary, dwi, scheme, peaks, options);
  auto const solution = tracts::solve_fista(exec, problem.a, problem.y, options);

  PackedOutput<double, E> const output(exec, "kernos::commit::weights", weights);
  auto const out = output.view;
  auto const kept = problem.kept;
  auto const norms = problem.norms;
  double const stick_norm = problem.stick_norm;
  fill(exec, out, 0);
  for_each(
      exec, "kernos::commit::weights", length(kept),
      KOKKOS_LAMBDA(Index f) { out(kept(f)) = solution.x(f) / (stick_norm * norms(kept(f))); });
  output.finish(exec);
  return {solution.iterations,
          solution.objective,
          solution.converged,
          length(kept),
          length(problem.a.to_pairs.value),
          problem.a.pairs.entries(),
          problem.a.voxels};
}

#define KERNOS_INSTANTIATE(E)                                                              \
  template commit::FitResult fit_commit(E const&, DictionaryOn<E> const&, ArrayRef const&, \
                                        ArrayRef const&, ArrayRef const&, ArrayRef const&, \
                                        commit::FitOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail
