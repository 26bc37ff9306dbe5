#include "cli/cluster.hpp"

#include <array>
#include <cstdlib>
#include <iostream>
#include <map>
#include <thread>

#include <unistd.h>

#include <kernos/config.hpp>

#include "io/hdf5_shared.hpp"
#include "io/text.hpp"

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

/// As Open MPI's, MPICH's and Slurm's launchers say it.
int processes_started() {
  if (switched_off("KERNOS_MPI")) return 1;
  for (auto const* const name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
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

World::World() {
  // Starting MPI takes longer than many a job.
  if (processes_started() == 1 && number_in("KERNOS_MPI") != 1) return;
  io::start_hdf5();
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  ranks_ = std::make_unique<detail::MpiRanks>(MPI_COMM_WORLD);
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

int ranks_on_host(Ranks& ranks) {
  Text const own = host_name();
  return static_cast<int>(std::ranges::count(ranks.gather_all(std::vector{own}), own));
}

void log_seats(Ranks& ranks, Seat const& own, Progress& progress) {
  struct Entry {
    Text host, description, gpu;
    int threads, cores;
  };
  auto const entries = ranks.gather(
      std::vector{Entry{host_name(), text_of(own.description), text_of(own.gpu), own.threads,
                        static_cast<int>(std::thread::hardware_concurrency())}});
  std::map<Text, int> threads;
  std::map<std::pair<Text, Text>, int> users;
  std::string crowded_host, crowded_gpu;
  int rank = 0;
  for (auto const& [host, description, gpu, own_threads, cores] : entries) {
    progress.say(concat("kernos: rank ", rank++, " on ", host.data(), ": ", description.data(),
                        gpu[0] != 0 ? " at " : "", gpu.data()));
    if ((threads[host] += own_threads) > cores)
      crowded_host = concat(threads[host], " threads share the ", cores, " cores of ", host.data());
    if (gpu[0] != 0 && ++users[{host, gpu}] > 1)
      crowded_gpu = concat(users[{host, gpu}], " ranks share a GPU of ", host.data());
  }
  for (auto const& warning : {crowded_host, crowded_gpu}) {
    if (!warning.empty()) progress.warn(warning);
  }
}

}  // namespace kernos::cli
