#include "cli/batch/memory.hpp"

#include <limits>

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "io/base/files.hpp"
#include "io/base/parallel.hpp"

namespace kernos::cli {
namespace {

using detail::bytes_text;

constexpr double unlimited = std::numeric_limits<double>::infinity();

struct Limit {
  double bytes;
  char const* origin;
  char const* counts;  // the entry of /proc/self/status that it applies to
  int sharers = 1;
};

/// The host's comes first. Empty until a run starts.
std::vector<Limit> limits;

double bytes_in_status(std::string const& entry) {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word && word != entry;) {
  }
  status >> kibibytes;
  return 1024 * kibibytes;
}

/// A cgroup's limit also binds those below it, and Slurm sets it above the task's own.
double least_on_path(io::Path folder, io::Path const& cgroup, char const* file) {
  double least = unlimited;
  for (auto const& name : cgroup) {
    if (name != "/") folder /= name;
    if (double bytes = 0; std::ifstream(folder / file) >> bytes) least = std::min(least, bytes);
  }
  return least;
}

double cgroup_limit() {
  double least = unlimited;
  std::ifstream list("/proc/self/cgroup");
  for (std::string number, controllers, cgroup; std::getline(list, number, ':') &&
                                                std::getline(list, controllers, ':') &&
                                                std::getline(list, cgroup);) {
    if (controllers.empty())
      least = std::min(least, least_on_path("/sys/fs/cgroup", cgroup, "memory.max"));
    if (controllers == "memory")
      least =
          std::min(least, least_on_path("/sys/fs/cgroup/memory", cgroup, "memory.limit_in_bytes"));
  }
  return least;
}

Limit host_limit(std::optional<double> given, int neighbours) {
  if (given) return {*given, "--memory-bytes", "RssAnon:"};
  double const physical =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  double const cgroup = cgroup_limit();
  return {std::min(physical, cgroup),
          cgroup < physical ? "the cgroup's limit" : "the host's memory", "RssAnon:", neighbours};
}

double soft_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? unlimited : static_cast<double>(limit.rlim_cur);
}

struct Room {
  double bytes = unlimited;
  std::string limit;
};

Room least_room(Takers takers) {
  Room least;
  for (auto const& [bytes, origin, counts, all_sharers] : limits) {
    int const sharers = takers == Takers::each_rank ? all_sharers : 1;
    if (bytes == unlimited) continue;
    double const left = std::max(0.0, bytes / sharers - bytes_in_status(counts));
    if (left >= least.bytes) continue;
    least = {left, io::concat(bytes_text(bytes), " (", origin,
                              sharers > 1 ? io::concat(", for ", sharers, " ranks") : "", ")")};
  }
  return least;
}

bool fits_ulimits(double bytes) {
  auto const fits = [&](double limit, char const* counts) {
    return limit == unlimited || bytes_in_status(counts) + bytes < limit;
  };
  return fits(soft_limit(RLIMIT_AS), "VmSize:") && fits(soft_limit(RLIMIT_DATA), "VmData:");
}

double stack_bytes() {
  pthread_attr_t defaults;
  std::size_t bytes = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &bytes);
  pthread_attr_destroy(&defaults);
  return static_cast<double>(bytes);
}

}  // namespace

void economise_address_space() {
#ifdef __GLIBC__
  if (std::min(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA)) == unlimited) return;
  // Each further arena reserves 64 MB. Together they may have a sixteenth of the limit.
  double const arenas = 1 + soft_limit(RLIMIT_AS) / 16 / 0x1p26;
  if (arenas < 1024) mallopt(M_ARENA_MAX, static_cast<int>(arenas));
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  pthread_attr_setstacksize(&defaults, 2 << 20);  // as under `ulimit -s unlimited`
  pthread_setattr_default_np(&defaults);
  pthread_attr_destroy(&defaults);
#endif
}

void require_room_to_start() {
  constexpr double bytes = 8e6;
  io::require<MemoryError>(fits_ulimits(bytes), "out of memory: ulimit leaves less than ",
                           bytes_text(bytes), " once the program is loaded");
}

bool has_room_for_threads(int count) { return fits_ulimits((count + 1) * stack_bytes()); }

void start_threads(int threads) {
  // OpenMP would end the program.
  io::require<MemoryError>(threads == 1 || has_room_for_threads(threads),
                           "out of memory: ", threads, " threads need ",
                           bytes_text(threads * stack_bytes()),
                           " for their stacks, which ulimit does not leave; give fewer --threads");
  io::in_parallel(threads, threads, [](std::int64_t) {});
}

void find_memory_limit(std::optional<double> given, int neighbours) {
  if (!limits.empty()) return;  // the demo's runs share one process
  limits = {host_limit(given, neighbours),
            {soft_limit(RLIMIT_AS), "ulimit -v", "VmSize:"},
            {soft_limit(RLIMIT_DATA), "ulimit -d", "VmData:"}};
}

void enforce_memory_limit() {
  double const untouched = bytes_in_status("VmData:") - bytes_in_status("RssAnon:");
  double const bytes = limits.front().bytes + untouched;
  if (bytes >= std::min(soft_limit(RLIMIT_DATA), 0x1p62)) return;
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = static_cast<rlim_t>(bytes);
  setrlimit(RLIMIT_DATA, &limit);
}

double memory_left(Takers takers) { return least_room(takers).bytes; }

void require_memory(std::string const& what, double bytes, Takers takers) {
  auto const room = least_room(takers);
  io::require<MemoryError>(bytes <= room.bytes, "out of memory: ", what, " needs ",
                           bytes_text(bytes), ", but only ", bytes_text(room.bytes), " is left of ",
                           room.limit);
}

std::string describe_memory_limit() { return least_room(Takers::this_rank).limit; }

double peak_memory() {
#ifdef __linux__
  // getrusage() would count the peak of the program that started this one.
  return bytes_in_status("VmHWM:");
#else
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss);  // in bytes, on macOS
#endif
}

}  // namespace kernos::cli
