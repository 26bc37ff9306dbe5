// What a host code sees of Kernos through Kokkos Tools.

#include <atomic>
#include <cfenv>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include <kernos/kernos.hpp>

#include "support.hpp"

#define KERNOS_TOOLS_SEE_INSTANCES (KOKKOS_VERSION >= 40300)

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(Guest);

struct Event {
  std::string name;
  bool in_region;
  std::uint32_t instance = 0;
  std::uint64_t bytes = 0;
};

/// Records while it lives.
class Tool {
 public:
  Tool() {
    current = this;
    listen(true);
  }
  Tool(Tool const&) = delete;
  Tool& operator=(Tool const&) = delete;
  ~Tool() { listen(false); }

  std::vector<Event> kernels, allocations, fences;
  std::map<void const*, std::string> live;
  int depth = 0;

 private:
  static inline Tool* current = nullptr;
  /// Kokkos 3 allocates its threads' scratch memory from those threads.
  static inline std::mutex allocating;

  static void listen(bool on) {
    namespace tools = Kokkos::Tools::Experimental;
    using Kokkos::Tools::SpaceHandle;
    auto const chosen = [&](auto callback) { return on ? +callback : nullptr; };
    auto const kernel = [](char const* name, std::uint32_t instance, std::uint64_t*) {
      current->kernels.push_back({name, current->depth > 0, instance});
    };
    tools::set_begin_parallel_for_callback(chosen(kernel));
    tools::set_begin_parallel_reduce_callback(chosen(kernel));
    tools::set_begin_parallel_scan_callback(chosen(kernel));
    tools::set_push_region_callback(chosen([](char const* name) {
      EXPECT_TRUE(current->depth++ > 0 || std::string_view(name).starts_with("kernos::")) << name;
    }));
    tools::set_pop_region_callback(chosen([] { --current->depth; }));
    tools::set_allocate_data_callback(
        chosen([](SpaceHandle, char const* name, void const* data, std::uint64_t bytes) {
          std::scoped_lock const lock(allocating);
          current->allocations.push_back({name, current->depth > 0, 0, bytes});
          current->live[data] = name;
        }));
    tools::set_deallocate_data_callback(
        chosen([](SpaceHandle, char const*, void const* data, std::uint64_t) {
          std::scoped_lock const lock(allocating);
          current->live.erase(data);
        }));
#if KERNOS_TOOLS_SEE_INSTANCES
    tools::set_begin_fence_callback(
        chosen([](char const* name, std::uint32_t instance, std::uint64_t*) {
          current->fences.push_back({name, current->depth > 0, instance});
        }));
#endif
  }
};

/// Inputs and outputs for every public call, made before the tool looks.
template <class E>
struct Jobs {
  static std::vector<float> numbers(Index n, double scale) {
    Random random(n);
    std::vector<float> values(n);
    for (auto& value : values) value = static_cast<float>(scale * random.uniform());
    return values;
  }

  void label(E const& exec) const {
    Components<E> components;
    components.find(exec, table.view(100, 6),
                    {.threshold = 3.0, .periodic = {true}, .fill_holes = true, .keep_largest = 3});
    components.paint(exec, whole.view(100, 6));
    components.measure(exec, {.moments = true});
    components.check(exec, whole.view(100, 6));
    components.assign(exec, whole.view(100, 6), {.periodic = {true}});
    components.table(exec, {{table.view(100, 6)}, whole.view(100, 6)}, {.columns = "all"});
    components.contacts(exec);
  }

  void interpolate(E const& exec) const {
    Grid const grid{{0, 0}, {0.1, 0.1}, {30, 20}};
    NeighborIndex const index(exec, table.view(300, 2));
    interpolate_idw(exec, index, column.flat, grid, reals.view(20, 30));
    interpolate_majority(exec, grid, classes.flat, table.view(300, 2),
                         detail::slice(whole.flat, 0, 300));
    nearest_neighbors(exec, index, LeaveOneOut{}, whole.view(300, 2), reals.view(300, 2), {.k = 2});
    IdwWeights(exec, index, grid).apply(exec, column.flat, reals.view(20, 30));
    cross_validate(exec, index, column.flat, {{3, 5}, {2}});
  }

  void match(E const& exec) const {
    kernos::match(exec, table.view(100, 6), table.view(100, 6), detail::slice(whole.flat, 0, 100),
                  detail::slice(reals.flat, 0, 100));
    teletext::Deconvolver(exec, 2048)
        .decode(exec, lines.view(4, 2048), whole.view(4, 42), detail::slice(whole.flat, 300, 304));
  }

  void forest(E const& exec) const {
    auto const targets = detail::slice(classes.flat, 0, 300);
    for (auto const splitter : {Splitter::binned, Splitter::exact}) {
      ForestOptions const options{.n_estimators = 3, .splitter = splitter};
      auto const grown = fit_forest(exec, table.view(300, 2), targets, options);
      out_of_bag(exec, grown, table.view(300, 2), targets, options);
      permutation_importance(exec, grown, table.view(300, 2), targets);
      ForestPredictor(exec, grown)
          .predict(exec, table.view(300, 2), detail::slice(whole.flat, 0, 300));
    }
  }

  void tracts([[maybe_unused]] E const& exec) const {
#if KERNOS_ENABLE_COMMIT
    commit::Dictionary dictionary(exec, {.size = {5, 5, 5}});
    dictionary.add(exec, table.view(200, 3), offsets.flat);
    commit::Problem const problem(exec, dictionary, {.dwi = table.view(5, 5, 5)},
                                  {.model = commit::Model::scalar_map});
    for (auto const solver : {commit::Solver::fista, commit::Solver::converged})
      problem.fit(
          exec,
          {.solver = solver, .max_iter = 3, .penalty = commit::Penalty::lasso, .lambda = {0.1}});
#endif
  }

  void all(E const& exec) const {
    label(exec), interpolate(exec), match(exec), forest(exec), tracts(exec);
  }

  Buffer<float, E> table{numbers(600, 4)}, column{numbers(300, 1)}, lines{numbers(4 * 2048, 255)};
  Buffer<int, E> classes{[] {
    auto const values = numbers(600, 3);
    return std::vector<int>(values.begin(), values.end());
  }()};
  Buffer<int, E> whole{600}, offsets{std::vector{0, 5, 9, 14, 20}};
  Buffer<double, E> reals{600};
};

TYPED_TEST(Guest, NamesEveryKernelAndAllocationAndKeepsNone) {
  Jobs<TypeParam> const jobs;
  Tool tool;
  jobs.all(TypeParam{});
  EXPECT_GT(tool.kernels.size(), 100);
  for (auto const* const events : {&tool.kernels, &tool.allocations}) {
    for (auto const& event : *events) {
      // Kokkos 3 runs the destructors of elements that it never constructed.
      if (!KERNOS_TOOLS_SEE_INSTANCES && event.name == "Kokkos::View::destruction []") continue;
      EXPECT_TRUE(event.in_region || event.name.starts_with("kernos::")) << event.name;
    }
  }
  EXPECT_EQ(tool.depth, 0);
  // Kokkos keeps an instance's scratch memory, and frees it itself. Kokkos 3 gives it no name.
  for (auto const& [address, name] : tool.live)
    EXPECT_TRUE(name.starts_with("Kokkos::") ||
                (!KERNOS_TOOLS_SEE_INSTANCES && name == "[unlabeled]"))
        << name;
}

TYPED_TEST(Guest, LeavesNoFloatingPointExceptionRaised) {
  Jobs<TypeParam> const jobs;
  std::feclearexcept(FE_ALL_EXCEPT);
  jobs.all(TypeParam{});
  EXPECT_EQ(std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), 0);
}

#if defined(__GLIBC__) && defined(__x86_64__)
TYPED_TEST(Guest, RunsInAHostCodeThatTrapsAndRoundsUpwards) {
  constexpr int trapped = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  Jobs<TypeParam> const jobs;
  Kokkos::DefaultHostExecutionSpace const host;
  auto const on_each_thread = [&](auto const& act) {
    Kokkos::parallel_for(Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>(host, 0, 4096),
                         [&](int) { act(); });
    host.fence();
    act();  // LLVM's OpenMP undoes what the calling thread sets within a parallel region
  };
  jobs.interpolate(TypeParam{});
  auto const expected = jobs.reals.host();
  on_each_thread([] {
    std::feclearexcept(FE_ALL_EXCEPT);
    std::fesetround(FE_UPWARD);
    feenableexcept(trapped);
  });
  jobs.all(TypeParam{});
  jobs.interpolate(TypeParam{});
  std::atomic<bool> is_kept = true;
  on_each_thread([&] {
    if (fegetexcept() != trapped || std::fegetround() != FE_UPWARD) is_kept = false;
  });
  on_each_thread([] { std::fesetenv(FE_DFL_ENV); });
  EXPECT_TRUE(is_kept);
  EXPECT_EQ(jobs.reals.host(), expected);
}
#endif

TYPED_TEST(Guest, ARepeatedCallAllocatesNothing) {
  TypeParam const exec;
  Jobs<TypeParam> const jobs;
  Components<TypeParam> components;
  IdwWeights const weights(exec, jobs.table.view(300, 2), Grid{{0, 0}, {0.1, 0.1}, {30, 20}});
  Buffer<double, TypeParam> const values(300);
  auto const step = [&] {
    components.find(exec, jobs.table.view(100, 6), {.threshold = 3.0});
    components.paint(exec, jobs.whole.view(100, 6));
    weights.apply(exec, values.flat, jobs.reals.view(20, 30));
  };
  step();
  Tool const tool;
  step();
  // Each launch of teams on CUDA reports an allocation of no bytes.
  for (auto const& event : tool.allocations) EXPECT_EQ(event.bytes, 0) << event.name;
}

TYPED_TEST(Guest, ASmallCallWakesACpusThreadsOnlyForItsMainSteps) {
  if (detail::is_gpu<TypeParam>) GTEST_SKIP() << "a GPU runs every step";
  TypeParam const exec;
  Jobs<TypeParam> const jobs;
  auto const launches_of = [](auto const& call) {
    Tool const tool;
    call();
    return std::ranges::count_if(tool.kernels,
                                 [](Event const& e) { return e.name.starts_with("kernos::"); });
  };
  EXPECT_LE(launches_of([&] { label(exec, jobs.classes.view(100, 6), jobs.whole.view(100, 6)); }),
            2);
  EXPECT_LE(launches_of([&] {
              interpolate_idw(exec, jobs.table.view(300, 2), jobs.column.flat,
                              Grid{{0, 0}, {0.1, 0.1}, {30, 20}}, jobs.reals.view(20, 30));
            }),
            3);
}

TYPED_TEST(Guest, RunsOnTheCallersInstanceAndFencesNoOther) {
#if KERNOS_TOOLS_SEE_INSTANCES
  auto const exec = Kokkos::Experimental::partition_space(TypeParam{}, std::vector{1})[0];
  using Kokkos::Tools::Experimental::device_id;
  // Kokkos gives all instances of a host space one number, so there only global fences show.
  ASSERT_TRUE(!detail::is_gpu<TypeParam> || device_id(exec) != device_id(TypeParam{}));
  Jobs<TypeParam> const jobs;
  Tool const tool;
  jobs.all(exec);
  std::set<std::string> strays;
  for (auto const* const events : {&tool.kernels, &tool.fences}) {
    for (auto const& event : *events) {
      auto const says = [&](char const* text) {
        return event.name.find(text) != std::string::npos;
      };
      // Kokkos itself waits for everything when it frees a View, and when it calls a tool.
      if (events == &tool.fences &&
          (says("before free") || says("before async free") || says("Profile Tool Fence")))
        continue;
      bool const fills_a_forest = says("kernos::forest::") &&
                                  event.instance == device_id(Kokkos::DefaultHostExecutionSpace{});
      if (event.instance != device_id(exec) && !fills_a_forest) strays.insert(event.name);
    }
  }
  EXPECT_EQ(strays, std::set<std::string>{});
#else
  GTEST_SKIP() << "Kokkos 3 shows neither instances nor fences";
#endif
}

TYPED_TEST(Guest, TwoThreadsMayCallOnTwoInstances) {
#if KERNOS_TOOLS_SEE_INSTANCES
  auto const results = [](TypeParam const& exec, Jobs<TypeParam> const& jobs) {
    jobs.all(exec);
    return std::pair(detail::to_host(exec, jobs.whole.flat),
                     detail::to_host(exec, jobs.reals.flat));
  };
  auto const expected = results(TypeParam{}, {});
  std::array<Jobs<TypeParam>, 2> const jobs;
  std::vector<std::jthread> threads;
  for (auto const& own : jobs) {
    auto const exec = Kokkos::Experimental::partition_space(TypeParam{}, std::vector{1})[0];
    threads.emplace_back([&, exec] {
      for (int round = 0; round < 3; ++round) EXPECT_EQ(results(exec, own), expected);
    });
  }
#else
  GTEST_SKIP() << "Kokkos 3 serves one thread";
#endif
}

}  // namespace
}  // namespace kernos::test
