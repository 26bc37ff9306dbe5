#include "blocks.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(LabelBlocks);

LabelOptions random_options(Random& random, int rank) {
  LabelOptions options;
  if (rank == 3 && random.below(6) == 0) options.slice_axis = random.below(3);
  options.connectivity =
      rank == 2 || options.slice_axis ? random.one_of({4, 8}) : random.one_of({6, 18, 26});
  options.mode = random.one_of({LabelMode::multi, LabelMode::binary});
  if (options.mode == LabelMode::multi && random.below(5) == 0) options.tolerance = 1;
  for (int axis = 0; axis < rank; ++axis)
    options.periodic[axis] = random.below(3) == 0 && options.slice_axis != axis;
  options.min_size = random.one_of({0, 0, 2, 6});
  options.keep_largest = random.one_of({0, 0, 0, 1, 4});
  options.clear_border = random.below(5) == 0;
  if (random.below(8) == 0)
    options.otsu = random.one_of({ThresholdSide::above, ThresholdSide::below});
  if (random.below(8) == 0) options.max_size = 30;
  for (int axis = 0, any = random.below(4); axis < rank && any == 0; ++axis) {
    options.clear_ends[axis] = random.below(8) == 0;
    options.spanning[axis] = random.below(4) == 0;
    options.wrapping[axis] = options.periodic[axis] && random.below(2) == 0;
  }
  if (random.below(5) == 0) options.order = LabelOrder::storage;
  options.fill_holes = options.tolerance == 0 && random.below(3) == 0;
  return options;
}

/// The rows of those labels.
template <class E, class V>
std::vector<std::byte> bytes_of(V const& view, std::vector<Index> const& labels) {
  std::vector<std::byte> all(view.size() * sizeof *view.data()), bytes;
  detail::download(E{}, reinterpret_cast<std::byte const*>(view.data()), std::ssize(all),
                   all.data());
  auto const width = static_cast<Index>(all.size() / std::max<std::size_t>(view.extent(0), 1));
  for (Index const label : labels)
    bytes.insert(bytes.end(), all.begin() + (label - 1) * width, all.begin() + label * width);
  return bytes;
}

template <class E, class V>
bool are_rows_of(V const& ours, V const& whole, std::vector<Index> const& labels) {
  std::vector<Index> in_order(labels.size());
  std::iota(in_order.begin(), in_order.end(), 1);
  return bytes_of<E>(ours, in_order) == bytes_of<E>(whole, labels);
}

template <class E, class Statistics>
void expect_same_rows(Statistics const& ours, Statistics const& whole,
                      std::vector<Index> const& labels) {
  auto const same = [&](auto member) {
    return are_rows_of<E>(ours.*member, whole.*member, labels);
  };
  EXPECT_EQ(ours.area.size(), labels.size());
  EXPECT_TRUE(same(&Statistics::area) && same(&Statistics::first_index));
  EXPECT_TRUE(same(&Statistics::bbox_min) && same(&Statistics::bbox_max));
  EXPECT_TRUE(same(&Statistics::centroid) && same(&Statistics::spans));
  EXPECT_TRUE(same(&Statistics::wraps));
  EXPECT_TRUE(same(&Statistics::covariance) && same(&Statistics::axis_length));
}

template <class E, int Axes>
void compare(mpi::Communicator const& comm, Random& random, Shape const& shape) {
  E const exec;
  auto const options = random_options(random, Axes);
  double const density = random.one_of({0.15, 0.4, 0.6, 0.9});
  std::vector<std::int16_t> pixels(detail::product(shape));
  std::vector<float> heat(pixels.size());
  for (auto& pixel : pixels) pixel = random.uniform() < density ? random.one_of({1, 1, 2, -1}) : 0;
  // Holes that can be filled need one value round them.
  if (options.fill_holes && random.below(2) == 0) std::ranges::replace(pixels, -1, 1);
  for (auto& value : heat) value = static_cast<float>(random.uniform() * 100 - 30);
  bool const first_is_fastest = random.below(3) == 0;
  std::vector<Block> const all{{Shape(Axes), shape}}, own = own_blocks(comm, random, shape);
  auto const cut = [&]<class T>(std::vector<Block> const& blocks, std::vector<T> const& image) {
    return GhostedBlocks<T, E, Axes>(blocks, shape, image, first_is_fastest);
  };

  Components<E> whole;
  Index const count = whole.find(exec, cut(all, pixels).views[0], options);
  Buffer<int, E> const expected(std::ssize(pixels));
  if constexpr (Axes == 2) whole.paint(exec, expected.view(shape[0], shape[1]));
  if constexpr (Axes == 3) whole.paint(exec, expected.view(shape[0], shape[1], shape[2]));
  mpi::Decomposition const blocks(comm, shape, own);
  auto const labels = cut(own, std::vector(pixels.size(), -1));
  EXPECT_EQ(mpi::label(blocks, exec, cut(own, pixels).views, labels.views, options), count);
  EXPECT_TRUE(labels.are_parts_of(expected.host()));

  // An earlier image must leave no trace.
  mpi::Components<E> parts(blocks);
  parts.find(exec, cut(own, heat).views, {.threshold = 20.0, .periodic = {true, true}});
  parts.measure(exec);
  EXPECT_EQ(parts.find(exec, cut(own, pixels).views, options), count);
  EXPECT_EQ(ranks_of(comm).sum(parts.rows()), count);
  Buffer<Index, E> const of_rows(parts.rows());
  parts.labels(exec, of_rows.flat);
  expect_same_rows<E>(parts.measure(exec, {.moments = true}),
                      whole.measure(exec, {.moments = true}), of_rows.host());

  auto const all_heat = cut(all, heat), own_heat = cut(own, heat);
  std::vector<Buffer<double, E>> ours, theirs;
  for (int i = 0; i < 4; ++i) ours.emplace_back(parts.rows()), theirs.emplace_back(count);
  whole.intensity(exec, all_heat.views[0], theirs[0].flat, theirs[1].flat, theirs[2].flat);
  parts.intensity(exec, own_heat.views, ours[0].flat, ours[1].flat, ours[2].flat);
  whole.first_values(exec, all_heat.views[0], theirs[3].flat);
  parts.first_values(exec, own_heat.views, ours[3].flat);
  for (int i = 0; i < 4; ++i)
    EXPECT_TRUE(are_rows_of<E>(ours[i].flat, theirs[i].flat, of_rows.host()));
}

TYPED_TEST(LabelBlocks, LabelsAndStatisticsAreThoseOfOneRank) {
  auto const comm = world();
  for (int seed = 0; seed < cases(300); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Index const a = 1 + random.below(12), b = 1 + random.below(7);
    Index const c = random.one_of({1, 2, 9, 70, 300});
    if (seed % 2 == 0)
      compare<TypeParam, 2>(comm, random, seed % 8 == 0 ? Shape{c, a} : Shape{a, c});
    if (seed % 2 == 1) compare<TypeParam, 3>(comm, random, {a, b, c});
  }
}

std::string allocated;  // the names

TYPED_TEST(LabelBlocks, AKeptObjectAllocatesNothingFromStepToStep) {
  TypeParam const exec;
  auto const comm = world();
  Random random(5);
  Shape const shape{20, 21, 70};
  std::vector<std::uint8_t> pixels(detail::product(shape));
  auto const own = own_blocks(comm, random, shape);
  GhostedBlocks<int, TypeParam, 3> const labels(own, shape, std::vector(pixels.size(), 0), false);
  mpi::Components<TypeParam> parts({comm, shape, own});
  for (int step = 0; step < 12; ++step) {
    // The images come round again, so the memory has grown to fit after the first six.
    Random noise(step % 6);
    for (auto& pixel : pixels) pixel = noise.below(6) == 0;
    GhostedBlocks<std::uint8_t, TypeParam, 3> const image(own, shape, pixels, false);
    allocated.clear();
    Kokkos::Tools::Experimental::set_allocate_data_callback(
        [](Kokkos::Tools::SpaceHandle, char const* name, void const*, std::uint64_t bytes) {
          // Each launch of teams on CUDA reports an allocation of no bytes.
          if (bytes > 0) (allocated += name) += ' ';
        });
    parts.find(exec, image.views, {.connectivity = 6, .periodic = {true, true}, .min_size = 2});
    parts.paint(exec, labels.views);
    parts.measure(exec, {.moments = true});
    Kokkos::Tools::Experimental::set_allocate_data_callback(nullptr);
    int const total = ranks_of(comm).sum(int{!allocated.empty()});
    EXPECT_TRUE(step == 0 ? total > 0 : step < 6 || total == 0) << step << ": " << allocated;
  }
}

TYPED_TEST(LabelBlocks, SlabsHaveConsecutiveLabels) {
  TypeParam const exec;
  auto const comm = world();
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed);
    Index const planes = 1 + random.below(12), width = 9;
    std::vector<std::uint8_t> pixels(planes * width);
    for (auto& pixel : pixels) pixel = random.below(3);
    auto const own = own_part(comm, random, planes);
    Buffer<std::uint8_t, TypeParam> const image(pixels), slab(rows_of(pixels, own, width));
    Buffer<int, TypeParam> const expected(planes * width), labels(own.size() * width);
    Index const count = label(exec, image.view(planes, width), expected.view(planes, width));
    EXPECT_EQ(mpi::label(comm, exec, slab.view(own.size(), width), labels.view(own.size(), width)),
              count);
    EXPECT_EQ(labels.host(), rows_of(expected.host(), own, width));

    mpi::Components<TypeParam> parts(comm);
    parts.find(exec, slab.view(own.size(), width));
    EXPECT_EQ(parts.own_labels().begin, 1 + ranks_of(comm).exscan(parts.rows()));
    EXPECT_EQ(parts.own_labels().end, parts.own_labels().begin + parts.rows());
  }
}

TYPED_TEST(LabelBlocks, OverlapsAreThoseOfOneRank) {
  TypeParam const exec;
  auto const comm = world();
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed);
    Shape const shape{5, 6, 20};
    std::vector<int> before(600), after(600);
    for (int i = 0; i < 600; ++i) before[i] = random.below(4), after[i] = random.below(9);
    auto const own = own_blocks(comm, random, shape);
    GhostedBlocks<int, TypeParam, 3> const earlier(own, shape, before, false);
    GhostedBlocks<int, TypeParam, 3> const later(own, shape, after, true);
    EXPECT_EQ(
        mpi::overlaps(comm, exec, earlier.views, later.views),
        overlaps(exec, Buffer<int, TypeParam>(before).flat, Buffer<int, TypeParam>(after).flat));
  }
}

TEST(Decomposition, MustCoverEachCellOnce) {
  auto const comm = world();
  Index const rank = ranks_of(comm).rank(), size = ranks_of(comm).size();
  auto const refused = [&](char const* why, Shape const& shape, std::vector<Block> const& own) {
    return fails_with<DataError>(why, [&] { mpi::Decomposition(comm, shape, own); });
  };
  EXPECT_TRUE(refused("gap of 4 cells", {4, size + 1}, {{{0, rank}, {4, 1}}}));
  EXPECT_TRUE(refused("overlaps", {4, size}, {{{0, rank}, {3, 1}}, {{2, rank}, {1, 1}}}));
  EXPECT_TRUE(refused("does not lie in", {4, size}, {{{-1, rank}, {6, 1}}}));
  EXPECT_TRUE(refused("expected 2 of each", {4, size}, {{{0}, {4, 1}}}));
  if (size == 1) return;
  EXPECT_TRUE(fails_with<OptionError>("on rank 0 the grid is 4 x 0", [&] {
    mpi::Decomposition(comm, {4, rank}, {});
  }));
}

TYPED_TEST(LabelBlocks, SlabsAreRefusedOnACartesianGridThatIsCutAnotherWay) {
  int const size = ranks_of(world()).size();
  Buffer<int, TypeParam> const image(12), labels(12);
  auto const run = [&](std::array<int, 2> cuts) {
    MPI_Comm grid = MPI_COMM_NULL;
    MPI_Cart_create(MPI_COMM_WORLD, 2, cuts.data(), std::array{0, 0}.data(), 0, &grid);
    mpi::Communicator const comm(grid);
    MPI_Comm_free(&grid);
    return mpi::label(comm, TypeParam{}, image.view(3, 4), labels.view(3, 4));
  };
  EXPECT_EQ(run({size, 1}), 1);
  EXPECT_TRUE(size == 1 || fails_with<DataError>("Cartesian", [&] { run({1, size}); }));
}

TYPED_TEST(LabelBlocks, AnErrorOnOneRankIsThrownOnAll) {
  auto const comm = world();
  bool const is_last = ranks_of(comm).rank() == ranks_of(comm).size() - 1;
  Buffer<int, TypeParam> const image(12), labels(12);
  auto const run = [&](Index rows, LabelOptions const& options) {
    return mpi::label(comm, TypeParam{}, image.view(3, 4), labels.view(rows, 4), options);
  };
  EXPECT_TRUE(fails_with<DataError>("labels is 2 x 4", [&] { run(is_last ? 2 : 3, {}); }));
  EXPECT_TRUE(fails_with<OptionError>("fill_holes",
                                      [&] { run(3, {.fill_holes = true, .keep_values = true}); }));
  EXPECT_TRUE(ranks_of(comm).size() == 1 ||
              fails_with<OptionError>("on rank 0 connectivity is 4 and here connectivity is 8",
                                      [&] { run(3, {.connectivity = is_last ? 8 : 4}); }));
  EXPECT_EQ(run(3, {}), 1);
}

}  // namespace
}  // namespace kernos::test
