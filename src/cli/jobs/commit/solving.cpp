#include "cli/jobs/commit/solving.hpp"

#include <cmath>
#include <set>

#include "commit/options.hpp"
#include "io/table/number_rows.hpp"

namespace kernos::cli::tracts {
namespace {

using commit::Penalty;
using commit::Precision;
using commit::Solver;

/// Each has a folder of files, and all results wait in memory to the end.
constexpr std::size_t most_lambdas = 32;

void check_weights(std::string const& file, std::vector<double> const& weights) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    io::require_in(file, weights[i] >= 0 && std::isfinite(weights[i]), "weight ", i + 1, " is ",
                   weights[i], "; expected 0 or more");
  }
}

std::vector<double> read_weights(std::string const& file) {
  if (file.empty()) return {};
  auto weights = io::read_number_list(file);
  check_weights(file, weights);
  return weights;
}

}  // namespace

void Solving::declare(Options& list) {
  list.choice<Solver>("solver", options.solver,
                      {{"fista", Solver::fista}, {"converged", Solver::converged}},
                      "COMMIT's own iteration, or one that finds the optimum");
  list.choice<Precision>("precision", options.precision,
                         {{"float64", Precision::float64}, {"mixed", Precision::mixed}},
                         "mixed is faster, and agrees between machines to 1e-7 instead of 1e-10");
  list.add("max_iter", options.max_iter,
           "Stop after this many iterations (default: 100 for fista, else 5000)");
  list.add("tol_fun", options.tol_fun,
           "fista: stop when the objective changes by less than this share");
  list.add("tol_x", options.tol_x,
           "fista: stop when the coefficients change by less than this share");
  list.add("tol_grad", options.tol_grad,
           "converged: stop when the projected gradient has fallen to this share");
  list.flag("negative_ic", options.negative_ic, "Let the streamlines' weights be negative");
  list.flag("negative_ec", options.negative_ec, "Let the zeppelins' be");
  list.flag("negative_iso", options.negative_iso, "Let the balls' be");
  list.choice<Penalty>("penalty", options.penalty,
                       {{"none", Penalty::none},
                        {"lasso", Penalty::lasso},
                        {"group-lasso", Penalty::group_lasso},
                        {"sparse-group-lasso", Penalty::sparse_group_lasso}},
                       "On the streamlines; group-lasso is COMMIT2");
  list.add("lambda", options.lambda,
           "Its strength, from 0 to 1, where every weight is 0; a list gives a fit for each");
  list.add("lambda_lasso", options.lambda_lasso,
           "That of the sparse group lasso's lasso term (default: --lambda)");
  list.add("lambda_ec", options.lambda_ec, "That of a lasso on the zeppelins");
  list.add("lambda_iso", options.lambda_iso, "That of a lasso on the balls");
  list.input(
      "groups", groups_,
      "A label for each streamline, or two regions, as from tck2connectome -out_assignments");
  list.input("subgroups", subgroups_,
             "Labels that split the groups further; both levels are penalised");
  list.input("group_weights", group_weights_,
             "A factor for each group, in the order of group_sums.csv");
  list.flag("cardinality", options.cardinality, "Do not weigh groups by the root of their size");
  list.flag("adaptive", options.adaptive, "Do not weigh groups by a first fit without penalty");
  list.input("lasso_weights", lasso_weights_, "A factor of the lasso for each streamline");
  list.input("iso_weights", iso_weights_, "An image of factors for --lambda-iso");
  list.flag("debias", options.debias, "Fit the surviving streamlines again, without penalty");
}

void Solving::read_groups() {
  require<OptionError>(!groups_.empty() || (subgroups_.empty() && group_weights_.empty()),
                       "--subgroups and --group-weights need --groups");
  if (groups_.empty()) return;
  auto const& coarse = groups.emplace(io::read_groups(groups_));
  options.groups = coarse.of_streamline;
  options.group_weights = read_weights(group_weights_);
  io::require_in(group_weights_,
                 group_weights_.empty() || options.group_weights.size() == coarse.labels.size(),
                 "has ", options.group_weights.size(), " weights; expected one for each of the ",
                 coarse.labels.size(), " groups of ", groups_);
  if (subgroups_.empty()) return;
  auto const fine = io::read_groups(subgroups_).of_streamline;
  io::require_in(subgroups_, fine.size() == options.groups.size(), "has ", fine.size(),
                 " lines; expected the ", options.groups.size(), " of ", groups_);
  std::vector<std::array<std::int64_t, 2>> both(fine.size());
  for (std::size_t i = 0; i < fine.size(); ++i) both[i] = {options.groups[i], fine[i]};
  options.subgroups = io::number_groups(both).of_streamline;
}

void Solving::open(Run& run, Reference const& reference, Notes& notes) {
  read_groups();
  options.lasso_weights = read_weights(lasso_weights_);
  auto const image = reference.read_volume(iso_weights_);
  options.iso_weights.assign(image.as<float>().begin(), image.as<float>().end());
  check_weights(iso_weights_, options.iso_weights);

  detail::commit::check_options(options);
  options.max_iter = detail::commit::max_iter_of(options);
  auto const& lambda = options.lambda;
  require<OptionError>(lambda.size() <= most_lambdas &&
                           std::set(lambda.begin(), lambda.end()).size() == lambda.size(),
                       "--lambda is ", io::to_string(Value(lambda)), "; expected up to ",
                       most_lambdas, " different numbers");
  if (options.solver == Solver::fista) {
    notes.unused(run.options(), {"tol_grad"},
                 "on --solver fista, which stops by --tol-fun and --tol-x");
  } else {
    notes.unused(run.options(), {"tol_fun", "tol_x"},
                 "on --solver converged, which stops by --tol-grad");
  }
}

void Solving::check_counts(Source& source) const {
  if (!groups_.empty()) source.require_count(groups_, std::ssize(options.groups));
  if (!lasso_weights_.empty())
    source.require_count(lasso_weights_, std::ssize(options.lasso_weights));
}

void Solving::attach(Run& run, Checkpoint& checkpoint) {
  checkpoint.resume([&](io::Hdf5 const& state) { options.resume = io::read_solves(state); });
  int const solves =
      int{detail::commit::has_groups(options.penalty) && options.adaptive} +
      std::max(1, static_cast<int>(options.lambda.size())) * (options.debias ? 2 : 1);
  options.progress = [&run, &checkpoint, solves, most = options.max_iter.value_or(0),
                      start = Clock::now(), steps = 0](commit::Progress const& now) mutable {
    if (steps++ == 0) start = Clock::now();
    if (steps > 1) run.count("seconds_an_iteration", seconds_since(start) / (steps - 1));
    if (checkpoint.is_due()) {
      auto const states = now.state();
      checkpoint.save([&](io::Hdf5 const& root) { io::write_solves(root, states); });
    }
    run.progress().update(
        solves == 1 ? "iterations" : concat("iterations of fit ", now.solve + 1, " of ", solves),
        now.iteration, most);
  };
}

}  // namespace kernos::cli::tracts
