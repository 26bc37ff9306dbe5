#pragma once

// A scan for steps of a few microseconds. On a GPU, Kokkos's own always takes two launches, and
// fills only a small part of the device.

#include "core/arrays/workspace.hpp"
#include "core/parallel/team.hpp"

namespace kernos::detail {

/// Each team takes a part of the items. There are no more parts than threads in a team, so a team
/// adds the sums of the parts before its own in one step.
template <class E, class Count, class Use>
struct TeamScan {
  static constexpr int threads = cpu_or_gpu<E>(1, 512);
  using Workers = Team<E, threads>;
  struct Sums {
    Index of_part[threads], total;
  };

  Count count;
  Use use;
  Index n, part_size;
  Sums* sums;
  bool only_sum;  // the first pass, which a lone part does not need

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Index const first = team.item() * part_size, end = min(first + part_size, n);
    only_sum ? sum_part(team, first, end) : scan_part(team, first, end);
  }

  KOKKOS_FORCEINLINE_FUNCTION void sum_part(Workers& team, Index first, Index end) const {
    Index own = 0, sum = 0;
    team.each(end - first, [&](Index i) { own += count(first + i); });
    team.exclusive_sum(own, sum);
    if (team.leader()) sums->of_part[team.item()] = sum;
  }

  KOKKOS_FORCEINLINE_FUNCTION void scan_part(Workers& team, Index first, Index end) const {
    Index done = 0;
    if (team.item() > 0)
      team.exclusive_sum(team.rank() < team.item() ? sums->of_part[team.rank()] : 0, done);
    for (Index round = first; round < end; round += threads) {
      Index const i = round + team.rank();
      Index more = 0;
      Index const before = done + team.exclusive_sum(i < end ? count(i) : Index{0}, more);
      if (i < end) use(i, before);
      done += more;
    }
    if (team.leader() && end == n) sums->total = done;
  }
};

/// As scan(), and calls launch_next() before it returns: on a GPU, the wait for the total then
/// covers that launch too.
template <class E, class Count, class Use, class Next>
Index scan_then(E const& exec, Workspace& memory, char const* name, Cheap items, Count const& count,
                Use const& use, Next const& launch_next) {
  Index total = 0;
  if constexpr (is_gpu<E>) {
    using Kernel = TeamScan<E, Count, Use>;
    constexpr Index threads = Kernel::threads;
    Index const parts = items.n <= 2 * threads ? 1 : min(ceil_div(items.n, threads), threads);
    auto* const sums = memory.take<typename Kernel::Sums>(exec, "kernos::scan_sums", 1);
    for (bool const only_sum : {true, false}) {
      for_each_team<threads>(exec, name, only_sum ? parts - 1 : parts, 0,
                             Kernel{count, use, items.n, ceil_div(items.n, parts), sums, only_sum});
    }
    launch_next();
    download(exec, &sums->total, 1, &total);
  } else {
    total = scan(exec, name, items, count, use);
    launch_next();
  }
  return total;
}

}  // namespace kernos::detail
