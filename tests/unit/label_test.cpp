#include <array>

#include <kernos/label.hpp>

#include "support.hpp"

namespace kernos::test {
namespace {

KERNOS_TEST_SUITE(Label);

using Extents = std::array<Index, 3>;

/// The definition: a flood fill from each new pixel in scan order.
template <class T>
std::vector<int> flood_fill(std::vector<T> const& image, Extents const& n, int reach,
                            LabelMode mode, T background) {
  std::vector<int> labels(image.size());
  int count = 0;
  for (Index seed = 0; seed < std::ssize(image); ++seed) {
    if (image[seed] == background || labels[seed] != 0) continue;
    labels[seed] = ++count;
    for (std::vector<Index> open{seed}; !open.empty();) {
      Index const at = open.back();
      open.pop_back();
      for (int step = 0; step < 27; ++step) {
        int const dz = step / 9 - 1, dy = step / 3 % 3 - 1, dx = step % 3 - 1;
        Index const z = at / n[2] / n[1] + dz, y = at / n[2] % n[1] + dy, x = at % n[2] + dx;
        if (dz * dz + dy * dy + dx * dx > reach || z < 0 || z >= n[0] || y < 0 || y >= n[1] ||
            x < 0 || x >= n[2])
          continue;
        Index const next = (z * n[1] + y) * n[2] + x;
        if (labels[next] != 0 || image[next] == background ||
            (mode == LabelMode::multi && image[next] != image[at]))
          continue;
        labels[next] = count;
        open.push_back(next);
      }
    }
  }
  return labels;
}

template <class E, class T>
void check_noise(Random& random, Extents const& n, int connectivity) {
  int const values = 2 + random.below(3), grain = random.one_of({1, 1, 2, 9});
  double const density = random.one_of({0.1, 0.45, 0.6, 0.95});
  std::vector<T> image(n[0] * n[1] * n[2]);
  for (std::size_t i = 0; i < image.size(); ++i) {
    bool const repeats = i > 0 && random.below(grain) > 0;
    image[i] = repeats ? image[i - 1]
                       : static_cast<T>(random.uniform() < density ? 1 + random.below(values) : 0);
  }
  auto const mode = random.one_of({LabelMode::multi, LabelMode::binary});
  int const background = random.one_of({0, 0, 1});
  int const reach = connectivity <= 6 ? 1 : connectivity <= 18 ? 2 : 3;
  auto const expected = flood_fill(image, n, reach, mode, static_cast<T>(background));

  Buffer<T, E> const pixels(image);
  Buffer<int, E> const labels(std::ssize(image));
  LabelOptions const options{connectivity, mode, background};
  auto const count =
      connectivity == 4 || connectivity == 8
          ? label(E{}, pixels.view(n[1], n[2]), labels.view(n[1], n[2]), options)
          : label(E{}, pixels.view(n[0], n[1], n[2]), labels.view(n[0], n[1], n[2]), options);
  ASSERT_TRUE(labels.host() == expected)
      << n[0] << " x " << n[1] << " x " << n[2] << ", connectivity " << connectivity;
  EXPECT_EQ(count, *std::max_element(expected.begin(), expected.end()));
}

TYPED_TEST(Label, EqualsFloodFillOnNoise) {
  Random random(1);
  for (int trial = 0; trial < 400; ++trial) {
    int const connectivity = random.one_of({4, 8, 6, 18, 26});
    bool const flat = connectivity == 4 || connectivity == 8;
    Extents const n{flat ? 1 : 1 + random.below(7), 1 + random.below(flat ? 60 : 12),
                    random.one_of({1, 2, 17, 63, 64, 65, 128, 200})};
    random.one_of<void (*)(Random&, Extents const&, int)>(
        {check_noise<TypeParam, std::uint8_t>, check_noise<TypeParam, std::int16_t>,
         check_noise<TypeParam, std::uint32_t>, check_noise<TypeParam, std::int64_t>,
         check_noise<TypeParam, float>, check_noise<TypeParam, double>})(random, n, connectivity);
  }
}

TYPED_TEST(Label, EqualsFloodFillAcrossManyChunks) {
  Random random(2);
  check_noise<TypeParam, std::uint8_t>(random, {1, 2100, 2001},
                                       4);  // large enough to bypass the cache
  for (int const connectivity : {4, 8})
    check_noise<TypeParam, std::uint8_t>(random, {1, 5, 60000}, connectivity);
  for (int const connectivity : {6, 18, 26})
    check_noise<TypeParam, std::uint16_t>(random, {30, 90, 130}, connectivity);
}

TYPED_TEST(Label, NumbersInLogicalOrderInAnyLayout) {
  Buffer<std::uint8_t, TypeParam> const image(transposed<std::uint8_t>({0, 0, 1, 1, 0, 0}, 2));
  Buffer<std::int64_t, TypeParam> const labels(6);
  EXPECT_EQ(label(TypeParam{}, image.left_view(2, 3), labels.left_view(2, 3)), 2);
  EXPECT_EQ(labels.host(), transposed<std::int64_t>({0, 0, 1, 2, 0, 0}, 2));
}

TYPED_TEST(Label, ComparesTheBackgroundInTheImagesType) {
  Buffer<int, TypeParam> const labels(3);
  auto const labelled = [&]<class T>(std::vector<T> const& row,
                                     decltype(LabelOptions::background) background) {
    label(TypeParam{}, Buffer<T, TypeParam>(row).view(1, 3), labels.view(1, 3),
          {.background = background});
    return labels.host();
  };
  constexpr auto top = ~std::uint64_t{0};
  EXPECT_EQ(labelled(std::vector{top, top - 1, top}, top), (std::vector{0, 1, 0}));
  EXPECT_EQ(labelled(std::vector<std::uint8_t>{255, 0, 255}, -1), (std::vector{1, 2, 3}));
  EXPECT_EQ(labelled(std::vector<std::int8_t>{-1, 0, -1}, -1.0), (std::vector{0, 1, 0}));
  EXPECT_EQ(labelled(std::vector{0.1F, 0.0F, -0.0F}, 0.1), (std::vector{0, 1, 1}));
  EXPECT_EQ(labelled(std::vector{1.0, detail::not_a_number, 1.0}, detail::not_a_number),
            (std::vector{1, 0, 2}));
}

TYPED_TEST(Label, RefusesBadArguments) {
  Buffer<int, TypeParam> const image(6), labels(6);
  EXPECT_EQ(label(TypeParam{}, image.view(0, 6), labels.view(0, 6)), 0);
  EXPECT_TRUE(fails_with<DataError>("labels is 3 x 2; expected 2 x 3", [&] {
    label(TypeParam{}, image.view(2, 3), labels.view(3, 2));
  }));
  EXPECT_TRUE(fails_with<DataError>("expected 2 or 3 axes",
                                    [&] { label(TypeParam{}, image.flat, labels.flat); }));
  EXPECT_TRUE(fails_with<OptionError>(
      "connectivity is 6", [&] { label(TypeParam{}, image.view(2, 3), labels.view(2, 3), {6}); }));
}

}  // namespace
}  // namespace kernos::test
