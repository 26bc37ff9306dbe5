#pragma once

#include "core/team.hpp"
#include "core/workspace.hpp"

namespace kernos::detail {

template <class E, class Count, class Use>
struct TeamScan {
  static constexpr int threads = cpu_or_gpu<E>(1, 512);
  Count count;
  Use use;
  Index n;
  Index* total;

  KOKKOS_FUNCTION void operator()(Team<E, threads>& team) const {
    Index done = 0;
    for (Index i = team.rank(); i - team.rank() < n; i += threads) {
      Index more = 0;
      Index const before = done + team.exclusive_sum(i < n ? count(i) : Index{0}, more);
      if (i < n) use(i, before);
      done += more;
    }
    if (team.leader()) *total = done;
  }
};

/// As scan(), and calls launch_next() before it returns. On a GPU, a few items take one launch
/// instead of two, and the wait for their total then covers the next launch too.
template <class E, class Count, class Use, class Next>
Index scan_then(E const& exec, Workspace<E>& memory, char const* name, Cheap items,
                Count const& count, Use const& use, Next const& launch_next) {
  Index total = 0;
  if constexpr (is_gpu<E>) {
    using Kernel = TeamScan<E, Count, Use>;
    if (items.n <= 4 * Kernel::threads) {
      auto* const on_device = memory.template take<Index>(exec, "kernos::scan_total", 1);
      for_each_team<Kernel::threads>(exec, name, 1, 0, Kernel{count, use, items.n, on_device});
      launch_next();
      download(exec, on_device, 1, &total);
      return total;
    }
  }
  total = scan(exec, name, items, count, use);
  launch_next();
  return total;
}

}  // namespace kernos::detail
