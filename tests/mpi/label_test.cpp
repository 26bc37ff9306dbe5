#include "parts.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(LabelSlabs);

LabelOptions random_options(Random& random, int rank) {
  LabelOptions options;
  if (rank == 3 && random.below(6) == 0) options.slice_axis = random.below(3);
  options.connectivity =
      rank == 2 || options.slice_axis ? random.one_of({4, 8}) : random.one_of({6, 18, 26});
  options.mode = random.one_of({LabelMode::multi, LabelMode::binary});
  if (options.mode == LabelMode::multi && random.below(5) == 0) options.tolerance = 1;
  for (int axis = 0; axis < rank && options.tolerance == 0; ++axis)
    options.periodic[axis] = random.below(3) == 0 && options.slice_axis != axis;
  options.min_size = random.one_of({0, 0, 2, 6});
  options.keep_largest = random.one_of({0, 0, 0, 1, 4});
  options.clear_border = random.below(5) == 0;
  return options;
}

template <class E, class V>
std::vector<std::byte> bytes_of(V const& view, detail::Interval rows) {
  auto const width = static_cast<Index>(view.size() * sizeof *view.data() /
                                        std::max<std::size_t>(view.extent(0), 1));
  std::vector<std::byte> bytes(rows.size() * width);
  detail::download(E{}, reinterpret_cast<std::byte const*>(view.data()) + rows.begin * width,
                   std::ssize(bytes), bytes.data());
  return bytes;
}

template <class E, class Statistics>
void expect_same_rows(Statistics const& ours, Statistics const& whole, detail::Interval rows) {
  auto const same = [&](auto member) {
    return bytes_of<E>(ours.*member, {0, rows.size()}) == bytes_of<E>(whole.*member, rows);
  };
  EXPECT_TRUE(same(&Statistics::area) && same(&Statistics::first_index));
  EXPECT_TRUE(same(&Statistics::bbox_min) && same(&Statistics::bbox_max));
  EXPECT_TRUE(same(&Statistics::centroid) && same(&Statistics::spans));
  EXPECT_TRUE(same(&Statistics::wraps));
  EXPECT_TRUE(same(&Statistics::covariance) && same(&Statistics::axis_length));
}

template <class E, class Shaped>
void compare(mpi::Communicator const& comm, Random& random, Index planes, Index plane, int rank,
             Shaped const& shaped) {
  E const exec;
  auto const options = random_options(random, rank);
  double const density = random.one_of({0.15, 0.4, 0.6, 0.9});
  std::vector<std::uint8_t> pixels(planes * plane);
  std::vector<float> heat(pixels.size());
  for (auto& pixel : pixels) pixel = random.uniform() < density ? random.one_of({1, 1, 2, 4}) : 0;
  for (auto& value : heat) value = static_cast<float>(random.uniform() * 100 - 30);
  auto const own = own_part(comm, random, planes);

  Buffer<std::uint8_t, E> const image(pixels), slab(rows_of(pixels, own, plane));
  Buffer<int, E> const expected(planes * plane), labels(own.size() * plane);
  Components<E> whole;
  Index const count = whole.find(exec, shaped(image, planes), options);
  whole.paint(exec, shaped(expected, planes));
  EXPECT_EQ(mpi::label(comm, exec, shaped(slab, own.size()), shaped(labels, own.size()), options),
            count);
  EXPECT_EQ(labels.host(), rows_of(expected.host(), own, plane));

  mpi::Components<E> parts(comm);
  parts.find(exec, shaped(slab, own.size()), options);
  detail::Interval const rows{parts.own_labels().begin - 1, parts.own_labels().end - 1};
  EXPECT_EQ(ranks_of(comm).sum(rows.size()), count);
  expect_same_rows<E>(parts.measure(exec, {.moments = true}),
                      whole.measure(exec, {.moments = true}), rows);

  Buffer<float, E> const all_heat(heat), own_heat(rows_of(heat, own, plane));
  std::vector<Buffer<double, E>> ours, theirs;
  for (int i = 0; i < 4; ++i) ours.emplace_back(rows.size()), theirs.emplace_back(count);
  whole.intensity(exec, shaped(all_heat, planes), theirs[0].flat, theirs[1].flat, theirs[2].flat);
  parts.intensity(exec, shaped(own_heat, own.size()), ours[0].flat, ours[1].flat, ours[2].flat);
  whole.first_values(exec, shaped(all_heat, planes), theirs[3].flat);
  parts.first_values(exec, shaped(own_heat, own.size()), ours[3].flat);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(ours[i].host(), rows_of(theirs[i].host(), rows));
}

TYPED_TEST(LabelSlabs, LabelsAndStatisticsAreThoseOfOneRank) {
  auto const comm = world();
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Index const a = 1 + random.below(12), b = 1 + random.below(7), c = random.one_of({1, 2, 9, 70});
    if (seed % 2 == 0) {
      compare<TypeParam>(comm, random, a, c, 2,
                         [&](auto const& buffer, Index n) { return buffer.view(n, c); });
    } else {
      compare<TypeParam>(comm, random, a, b * c, 3,
                         [&](auto const& buffer, Index n) { return buffer.view(n, b, c); });
    }
  }
}

TYPED_TEST(LabelSlabs, AnErrorOnOneRankIsThrownOnAll) {
  auto const comm = world();
  bool const is_last = ranks_of(comm).rank() == ranks_of(comm).size() - 1;
  Buffer<int, TypeParam> const image(12), labels(12);
  auto const run = [&](Index rows, LabelOptions const& options) {
    return mpi::label(comm, TypeParam{}, image.view(3, 4), labels.view(rows, 4), options);
  };
  EXPECT_TRUE(fails_with<DataError>("labels is 2 x 4", [&] { run(is_last ? 2 : 3, {}); }));
  EXPECT_TRUE(fails_with<OptionError>("fill_holes", [&] { run(3, {.fill_holes = is_last}); }));
  EXPECT_EQ(run(3, {}), 1);
}

}  // namespace
}  // namespace kernos::test
