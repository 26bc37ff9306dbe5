#pragma once

// Teams whose size is known at compile time. On CPUs a team is one thread, and its barriers,
// atomics and reductions compile to nothing.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "core/arch/sub_group.hpp"
#include "core/parallel/launch.hpp"

namespace kernos::detail {

inline constexpr std::size_t scratch_alignment = 64;

/// The scratch bytes that Team::scratch<T>(n) takes.
template <class T>
constexpr std::size_t scratch_bytes(Index n) {
  return round_up(n * static_cast<Index>(sizeof(T)), scratch_alignment);
}

/// All that a CPU's team of one needs to know.
struct LoneMember {
  Index item;
  KOKKOS_FUNCTION Index league_rank() const { return item; }
  KOKKOS_FUNCTION static int team_rank() { return 0; }
};

template <class E, int Size>
class Team {
 public:
  using Member =
      std::conditional_t<is_gpu<E>, typename Kokkos::TeamPolicy<E>::member_type, LoneMember>;
  static constexpr int size = Size;

  KOKKOS_FORCEINLINE_FUNCTION Team(Member const& member, char* scratch)
      : member_(member),
        free_(scratch + (-reinterpret_cast<std::uintptr_t>(scratch) & (scratch_alignment - 1))) {}

  /// Which item of the launch this team works on.
  KOKKOS_FORCEINLINE_FUNCTION Index item() const { return member_.league_rank(); }
  KOKKOS_FORCEINLINE_FUNCTION int rank() const { return Size == 1 ? 0 : member_.team_rank(); }
  KOKKOS_FORCEINLINE_FUNCTION bool leader() const { return rank() == 0; }

  KOKKOS_FORCEINLINE_FUNCTION void barrier() const {
    if constexpr (Size > 1) member_.team_barrier();
  }

  /// The next n uninitialised elements of the team's scratch memory.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T* scratch(Index n) {
    auto* const block = reinterpret_cast<T*>(free_);
    free_ += scratch_bytes<T>(n);
    return block;
  }

  /// Shares [0, n) among the threads, neighbours taking neighbouring items. No barrier follows.
  template <class I, class Body>
  KOKKOS_FORCEINLINE_FUNCTION void each(I n, Body const& body) const {
    for (I i = rank(); i < n; i += Size) body(i);
  }

  /// Adds to a counter that only this team touches, and returns its old value.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T fetch_add(T& counter, T amount) const {
    if constexpr (Size > 1) return Kokkos::atomic_fetch_add(&counter, amount);
    T const old = counter;
    counter = old + amount;
    return old;
  }

  /// Adds an item to a list, in no fixed order, if it is `wanted`. A list whose size reaches its
  /// capacity is incomplete. One thread writes either way, to spare the branch.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void append(T* list, int& size, int capacity, T item,
                                          bool wanted) const {
    if constexpr (Size == 1) {
      list[detail::min(fetch_add(size, int{wanted}), capacity - 1)] = item;
    } else if (wanted) {
      if (int const place = fetch_add(size, 1); place < capacity) list[place] = item;
    }
  }

  /// The sum of the values of the threads of lower rank; `total` gets the sum of all.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T exclusive_sum(T value, T& total) const {
    total = value;
    if constexpr (Size > 1) {
      T const before = member_.team_scan(value);
      total = before + value;
      member_.team_broadcast(total, Size - 1);
      barrier();
      return before;
    }
    return T{0};
  }

  /// The least of the threads' values, given to all.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION T min(T value) const {
    if constexpr (Size > 1) {
      member_.team_reduce(Kokkos::Min<T>(value));
      barrier();
    }
    return value;
  }

  /// Joins the threads' values and gives all the result. `spare` is scratch memory for Size values.
  template <class T, class Join>
  KOKKOS_FORCEINLINE_FUNCTION T reduce(T value, [[maybe_unused]] T* spare, Join const& join) const {
    if constexpr (Size > 1) {
      spare[rank()] = value;
      for (int half = Size / 2; half > 0; half /= 2) {
        barrier();
        if (rank() < half) spare[rank()] = join(spare[rank()], spare[rank() + half]);
      }
      barrier();
      value = spare[0];
      barrier();
    }
    return value;
  }

 private:
  Member const& member_;
  char* free_;
};

/// The fast scratch memory that every GPU gives a team without being asked for more.
inline constexpr std::size_t portable_scratch_limit = 44 << 10;

template <class E, int Size, int Level, class Body>
struct TeamKernel {
  Body body;
  std::size_t bytes;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(typename Team<E, Size>::Member const& member) const {
    Team<E, Size> team(member, static_cast<char*>(member.team_scratch(Level).get_shmem(bytes)));
    body(team);
  }
};

/// For n teams whose bodies take `bytes` of scratch memory.
template <int Size, int Level, int Resident = 0, class E>
auto team_policy(E const& exec, char const* name, Index n, std::size_t bytes) {
  static_assert((Size & (Size - 1)) == 0, "team scans and reductions need a power of two");
  // On a GPU, Kokkos adds the league's size to a team's rank, in an int.
  require<DataError>(n <= 1 << 30, name, ": ", n, " tiles are past the limit of 2^30");
  constexpr std::size_t limit = cpu_or_gpu<E>(1 << 29, 20 << 20) - 2 * scratch_alignment;
  if (bytes > limit) refuse_memory(name, static_cast<double>(bytes - limit), "team scratch");
  using Schedule = Kokkos::Schedule<std::conditional_t<is_gpu<E>, Kokkos::Static, Kokkos::Dynamic>>;
  Kokkos::TeamPolicy<E, Schedule, LaunchBounds<Size, Resident>> policy(exec, static_cast<int>(n),
                                                                       Size);
  policy.set_scratch_size(Level, Kokkos::PerTeam(bytes + 2 * scratch_alignment));
  policy.set_chunk_size(1);
  return light_weight(policy);
}

/// Not inlined, so that the two ways to it compile the body once.
template <class E, class Body>
[[gnu::noinline]] void run_alone(Body const& body, LoneMember member, void* scratch) {
  Team<E, 1> team(member, static_cast<char*>(scratch));
  body(team);
}

/// Throws unless there is room for that much scratch memory on each thread. Kokkos 3 allocates it
/// within a parallel region, where a failure aborts, and Kokkos 4 cannot be finalised after one.
/// Both keep the most that they were asked for, so only a new greatest size needs a trial.
template <class E>
void require_host_scratch(E const& exec, char const* name, std::size_t bytes) {
  static std::atomic<std::size_t> granted = 0;
  if (bytes <= granted) return;
  constexpr std::size_t overhead = 1 << 18;  // of Kokkos and malloc
  std::size_t const total = (bytes + overhead) * exec.concurrency();
  // A compiler may leave out an allocation that nothing can see.
  void* const volatile trial = ::operator new(total, std::nothrow);
  if (trial == nullptr) refuse_memory(name, static_cast<double>(total), "Host");
  ::operator delete(trial);
  granted = bytes;
}

/// for_each_team on a CPU, for a body that need not compile for a GPU. A lone item runs on the
/// calling thread.
template <class E, class Body>
void for_each_alone(E const& exec, char const* name, Index n, std::size_t bytes, Body const& body) {
  using Member = typename Kokkos::TeamPolicy<E>::member_type;
  std::size_t const padded = bytes + scratch_alignment;
  if (n == 1 && bytes <= 1 << 20)
    return run_alone<E>(body, {0}, std::make_unique_for_overwrite<char[]>(padded).get());
  auto const policy = team_policy<1, 1>(exec, name, n, bytes);
  require_host_scratch(exec, name, bytes);
  Kokkos::parallel_for(name, policy, [&](Member const& member) {
    run_alone<E>(body, {member.league_rank()}, member.team_scratch(1).get_shmem(padded));
  });
}

/// Runs body(Team<E, Size>&) for each of n items. Level 0 is a GPU's fast scratch memory; level 1
/// is larger, and is all that CPUs use. Resident is how many teams should share a GPU's
/// multiprocessor; without it the compiler may give one team all the registers.
template <int Size, int Level = 0, int Resident = 0, class E, class Body>
void for_each_team(E const& exec, char const* name, Index n, std::size_t bytes, Body const& body) {
  if (n == 0) return;
  if constexpr (is_gpu<E>) {
    static_assert(Size % wave_size == 0, "a team must fill its waves");
    Kokkos::parallel_for(name, team_policy<Size, Level, Resident>(exec, name, n, bytes),
                         TeamKernel<E, Size, Level, Body>{body, bytes + scratch_alignment});
  } else {
    for_each_alone(exec, name, n, bytes, body);
  }
}

/// The same for items of about equal cost. If all of them take only a moment, a CPU shares them out
/// in advance: the threads of Kokkos's dynamic schedule sleep while they wait for each other.
template <int Size, class E, class Body>
void for_each_team(E const& exec, char const* name, Cheap items, std::size_t bytes,
                   Body const& body) {
  if constexpr (!is_gpu<E>) {
    if (items.n * items.steps <= 1 << 22) {
      return for_each_on_host(exec, name, items, [&](Index item) {
        std::unique_ptr<char[]> const scratch(new (std::nothrow) char[bytes + scratch_alignment]);
        if (!scratch) refuse_memory(name, static_cast<double>(bytes), "Host");
        run_alone<E>(body, {item}, scratch.get());
      });
    }
  }
  for_each_team<Size>(exec, name, items.n, bytes, body);
}

template <class E, class Body>
struct SubGroupKernel {
  using Group = SubGroup<sub_group_size<E>>;
  static constexpr int groups = cpu_or_gpu<E>(1, 4), threads = groups * Group::size;
  Body body;
  Index n;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Team<E, threads>& team) const {
    Index const item = team.item() * groups + team.rank() / Group::size;
    if (item < n) body(Group(team.rank()), item);
  }
};

/// Runs body(SubGroup, item) for each of n items.
template <class E, class Body>
void for_each_sub_group(E const& exec, char const* name, Index n, Body const& body) {
  using Kernel = SubGroupKernel<E, Body>;
  for_each_team<Kernel::threads>(exec, name, ceil_div(n, Kernel::groups), 0, Kernel{body, n});
}

}  // namespace kernos::detail
