#include "cli/jobs/commit/solving.hpp"

#include <cmath>
#include <set>

#include "io/table/number_rows.hpp"

template <>
struct kernos::detail::OptionType<kernos::cli::tractography::Strengths> {
  using Strengths = cli::tractography::Strengths;
  using List = OptionType<std::vector<double>>;

  static std::string placeholder(AboutOption const&) { return "auto|X,..."; }

  static Strengths read(Value const& value, AboutOption const& about) {
    return {choice_in(value, "auto") ? std::vector<double>() : List::read(value, about)};
  }

  static std::optional<Value> show(Strengths const& given, AboutOption const& about) {
    return List::show(given.list, about);
  }
};

namespace kernos::cli::tractography {
namespace {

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
  list.table(options);
  list.rebind("lambda", lambda_);
  list.rebind("groups", groups_).as_input().help =
      "A label for each streamline, or two regions, as from tck2connectome -out_assignments";
  list.rebind("subgroups", subgroups_).as_input();
  list.rebind("group_weights", group_weights_).as_input().help +=
      ", in the order of group_sums.csv";
  list.rebind("lasso_weights", lasso_weights_).as_input();
  list.rebind("iso_weights", iso_weights_).as_input().help += ", as an image";
}

void Solving::read_groups() {
  require<OptionError>(!groups_.empty() || (subgroups_.empty() && group_weights_.empty()),
                       "--subgroups and --group-weights need --groups");
  if (groups_.empty()) return;
  auto const& coarse = groups.emplace(io::load_groups(groups_));
  options.groups = coarse.of_streamline;
  options.group_weights = read_weights(group_weights_);
  io::require_in(group_weights_,
                 group_weights_.empty() || options.group_weights.size() == coarse.labels.size(),
                 "has ", options.group_weights.size(), " weights; expected one for each of the ",
                 coarse.labels.size(), " groups of ", groups_);
  if (subgroups_.empty()) return;
  auto const fine = io::load_groups(subgroups_);
  options.subgroups =
      io::naming_file(subgroups_, [&] { return commit::number_subgroups(coarse, fine); });
}

void Solving::open(Run& run, Reference const& reference, bool has_parcellation, Notes& notes) {
  read_groups();
  options.lasso_weights = read_weights(lasso_weights_);
  auto const image = reference.read_volume(iso_weights_, commit::Resampling::mean);
  options.iso_weights.assign(image.as<float>().begin(), image.as<float>().end());
  check_weights(iso_weights_, options.iso_weights);

  options.lambda = lambda_.list;
  options = runtime::resolved(std::move(options), has_parcellation);
  if (options.penalty == commit::Penalty::none)
    notes.unused(run.options(), {"lambda"}, "without --penalty");
  options.max_iter = runtime::max_iter_of(options);
  auto const& lambda = options.lambda;
  require<OptionError>(lambda.size() <= most_lambdas &&
                           std::set(lambda.begin(), lambda.end()).size() == lambda.size(),
                       "--lambda is ", io::to_string(Value(lambda)), "; expected up to ",
                       most_lambdas, " different numbers");
  if (options.solver == Solver::fista) {
    notes.unused(run.options(), {"tol_grad"},
                 "on --solver fista, which stops by --tol-fun and --tol-x");
  } else {
    notes.unused(run.options(), {"tol_fun", "tol_x", "precision"},
                 "on --solver converged, which works in double and stops by --tol-grad");
  }
}

void Solving::check_counts(Source& source) const {
  if (!groups_.empty()) source.require_count(groups_, std::ssize(options.groups));
  if (!lasso_weights_.empty())
    source.require_count(lasso_weights_, std::ssize(options.lasso_weights));
}

void Solving::attach(Run& run, Checkpoint& checkpoint) {
  checkpoint.resume([&](io::Hdf5 const& state) { options.resume = io::read_solves(state); });
  int const listed =
      int{runtime::has_groups(options.penalty) && options.adaptive} +
      std::max(1, static_cast<int>(options.lambda.size())) * (options.debias ? 2 : 1);
  // The search for lambda and the noise floor take as many as they need.
  bool const has_floor = options.noise == commit::Noise::rician;
  int const solves = runtime::chooses_lambda(options) || has_floor ? 0 : listed;
  options.progress = [&run, &checkpoint, solves, most = options.max_iter.value_or(0),
                      start = Clock::now(), steps = 0](commit::Progress const& now) mutable {
    if (steps++ == 0) start = Clock::now();
    if (steps > 1) run.count("seconds_an_iteration", seconds_since(start) / (steps - 1));
    if (checkpoint.is_due()) {
      auto const states = now.state();
      checkpoint.save([&](io::Hdf5 const& root) { io::write_solves(root, states); });
    }
    run.progress().update(solves == 1 ? "iterations"
                                      : concat("iterations of fit ", now.solve + 1,
                                               solves > 0 ? concat(" of ", solves) : ""),
                          now.iteration, most);
  };
}

}  // namespace kernos::cli::tractography
