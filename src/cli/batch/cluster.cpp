#include "cli/batch/cluster.hpp"

#include <array>
#include <cstdlib>
#include <iostream>
#include <map>

#include <unistd.h>

#include <kernos/config.hpp>

#include "cli/batch/threads.hpp"
#include "io/hdf5/hdf5_shared.hpp"

#if KERNOS_ENABLE_MPI
#include "mpi/mpi_ranks.hpp"
#endif

namespace kernos::cli {
namespace {

using detail::concat;

std::optional<int> number_in(char const* variable) {
  char const* const text = std::getenv(variable);
  return text != nullptr ? io::parse_number<int>(text) : std::nullopt;
}

Host host;

/// As Open MPI's, MPICH's, Flux's and Slurm's launchers say it.
int processes_started() {
  if (switched_off("KERNOS_MPI")) return 1;
  for (auto const* const name :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (auto const count = number_in(name)) return *count;
  }
  return 1;
}

using Text = std::array<char, 128>;

Text text_of(std::string const& string) {
  Text text{};
  string.copy(text.data(), text.size() - 1);
  return text;
}

Text host_name() {
  Text name{};
  gethostname(name.data(), name.size() - 1);
  return name;
}

}  // namespace

bool switched_off(char const* variable) { return number_in(variable) == 0; }

#if KERNOS_ENABLE_MPI

namespace {

/// Starting MPI takes longer than many a job, so it needs a sign of a launcher. Cray's PALS tells a
/// process its rank, but not always the number of ranks.
bool wants_mpi() {
  if (auto const chosen = number_in("KERNOS_MPI")) return *chosen != 0;
  return processes_started() > 1 || number_in("PALS_RANKID");
}

/// An MPI that was built without shared memory of its own, as MPICH over UCX may be, leaves each
/// rank alone in its node-local communicator. The hosts' names then tell instead.
MPI_Comm split_by_host(Ranks& world) {
  MPI_Comm shared = MPI_COMM_NULL;
  int size = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &shared);
  MPI_Comm_size(shared, &size);
  if (world.max(size) > 1) return shared;
  MPI_Comm_free(&shared);
  auto const names = world.allgatherv(std::vector{host_name()});
  auto const first = std::ranges::find(names, host_name()) - names.begin();
  MPI_Comm_split(MPI_COMM_WORLD, static_cast<int>(first), 0, &shared);
  return shared;
}

Host find_host(Ranks& world) {
  MPI_Comm shared = split_by_host(world);
  detail::MpiRanks neighbours(shared);
  MPI_Comm_free(&shared);

  auto const& own = allowed_cores();
  std::vector<int> users(neighbours.max(own.back()) + 1);
  for (int const core : own) users[core] = 1;
  neighbours.reduce(users.data(), std::ssize(users), detail::Reduction::sum);
  double share = 1e-6;  // so that thirds add up
  for (int const core : own) share += 1.0 / users[core];
  return {.first_rank = neighbours.min(world.rank()),
          .ranks = neighbours.size(),
          .rank = neighbours.rank(),
          .cores = static_cast<int>(std::ssize(users) - std::ranges::count(users, 0)),
          .fair_share = std::max(1, static_cast<int>(share))};
}

}  // namespace

World::World() {
  if (!wants_mpi()) return;
  io::start_hdf5();
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  ranks_ = std::make_unique<detail::MpiRanks>(MPI_COMM_WORLD);
  host = find_host(*ranks_);
  if (provided < MPI_THREAD_FUNNELED && ranks_->leads())
    std::cerr << "kernos: warning: this MPI does not promise to work beside threads\n";
}

World::~World() {
  if (!ranks_) return;
  ranks_.reset();
  MPI_Finalize();
}

#else

World::World() = default;
World::~World() = default;

#endif

void require_joined(Ranks const& ranks) {
  detail::require<OptionError>(
      ranks.size() > 1 || processes_started() == 1, "this is one of ", processes_started(),
      " processes, but ",
      KERNOS_ENABLE_MPI ? "MPI does not join them; use this MPI's own mpirun, or srun --mpi=pmix"
                        : "this Kernos was built without MPI",
      "; KERNOS_MPI=0 lets each run by itself");
}

Host const& this_host() { return host; }

void log_seats(Ranks& ranks, Seat const& own, Progress& progress) {
  struct Entry {
    Text name, description, gpu;
    Host host;
    int threads, own_cores;
  };
  auto const entries = ranks.gather(
      std::vector{Entry{host_name(), text_of(own.description), text_of(own.gpu), this_host(),
                        own.threads, static_cast<int>(allowed_cores().size())}});
  auto const crowd = [](int threads, int cores, std::string const& whose) {
    return concat(threads, " threads share the ", cores == 1 ? "one core" : concat(cores, " cores"),
                  " of ", whose);
  };
  std::map<int, int> threads;
  std::map<std::pair<int, Text>, int> users;
  std::string crowded_host, crowded_gpu;
  int rank = 0;
  for (auto const& [name, description, gpu, place, own_threads, own_cores] : entries) {
    if (own_threads > own_cores)
      crowded_host = crowd(own_threads, own_cores, concat("rank ", rank));
    progress.say(concat("kernos: rank ", rank++, " on ", name.data(), ": ", description.data(),
                        gpu[0] != 0 ? " at " : "", gpu.data()));
    if (int const all = threads[place.first_rank] += own_threads; all > place.cores)
      crowded_host = crowd(all, place.cores, concat("this job on ", name.data()));
    if (int const all = gpu[0] != 0 ? ++users[{place.first_rank, gpu}] : 0; all > 1)
      crowded_gpu = concat(all, " ranks share a GPU of ", name.data());
  }
  for (auto const& warning : {crowded_host, crowded_gpu}) {
    if (!warning.empty()) progress.warn(warning);
  }
}

}  // namespace kernos::cli
