// The whole decoder is compared with a NumPy rendering in tests/cli/test_teletext.py.

#include <complex>

#include <kernos/teletext.hpp>

#include "support.hpp"
#include "teletext/chirp_z.hpp"
#include "teletext/codes.hpp"
#include "teletext/lines.hpp"

namespace kernos::test {

using Sample = detail::vbi::Complex<float>;

struct Rows {
  Sample* data;
  int width;

  KOKKOS_FUNCTION Sample operator()(Index line, int n) const { return data[line * width + n]; }
  KOKKOS_FUNCTION void operator()(Index line, int k, Sample y) const { data[line * width + k] = y; }
};

namespace {

KERNOS_TEST_SUITE(Teletext);

TYPED_TEST(Teletext, ChirpZEqualsTheDirectSum) {
  TypeParam const exec;
  Random random(1);
  constexpr Index lines = 17;
  for (auto const& [inputs, outputs, period, sign] : std::vector<std::array<int, 4>>{
           {2048, 1113, 2224, -1}, {1113, 3205, 3480, 1}, {7001, 1500, 7103, -1}}) {
    std::vector<Sample> x(lines * inputs);
    for (Sample& value : x)
      value = {static_cast<float>(random.uniform() - 0.5),
               static_cast<float>(random.uniform() - 0.5)};
    auto const in = detail::upload(exec, "test", x);
    auto const out = detail::allocate<Sample>(exec, "test", lines * outputs);
    detail::vbi::chirp_z(exec, "test",
                         detail::vbi::plan_chirp_z(exec, inputs, outputs, period, sign), lines,
                         Rows{in.data(), inputs}, Rows{out.data(), outputs});
    auto const y = detail::to_host(exec, out);
    for (Index i = 0; i < lines * outputs; i += 211) {
      std::complex<double> sum;
      for (Index n = 0; n < inputs; ++n) {
        Sample const value = x[i / outputs * inputs + n];
        sum += std::complex<double>(value.re, value.im) *
               std::polar(1.0, sign * 2 * detail::pi *
                                   static_cast<double>(n * (i % outputs) % period) / period);
      }
      ASSERT_LT(std::abs(sum - std::complex<double>(y[i].re, y[i].im)), 1e-4)
          << inputs << " inputs, output " << i;
    }
  }
}

TYPED_TEST(Teletext, SlicesACleanLine) {
  std::vector<std::uint8_t> sent{0x55, 0x55, 0x27};
  Random random(2);
  while (sent.size() < 45) {
    auto const low = static_cast<std::uint8_t>(random.one_of({0x20, 0x41, 0x65, 0x74, 0x6F}));
    sent.push_back(low | (detail::popcount(low) % 2 == 0 ? 0x80 : 0));
  }
  std::vector<float> samples(2 * 2048L, 30);  // the second line stays blank
  for (int i = 0; i < 2048; ++i) {
    for (int tap = -2; tap <= 2; ++tap) {
      auto const bit = static_cast<int>(std::floor((i + tap - 100) * (6937500 / 35468950.0)));
      if (bit >= 0 && bit < 360 && (sent[bit / 8] >> bit % 8 & 1) != 0) samples[i] += 34;
    }
  }
  Buffer<float, TypeParam> const lines(samples);
  Buffer<std::uint8_t, TypeParam> const packets(2 * 42L), found(2);
  EXPECT_EQ(
      teletext::deconvolve_compatible(TypeParam{}, lines.view(2, 2048), {}, packets.view(2, 42),
                                      found.flat, {.mode = teletext::Mode::slice}),
      1);
  sent.erase(sent.begin(), sent.begin() + 3);
  sent.resize(2 * 42L);
  EXPECT_EQ(packets.host(), sent);
  EXPECT_EQ(found.host(), (std::vector<std::uint8_t>{1, 0}));

  EXPECT_TRUE(fails_with<DataError>("the hamming table has 0 patterns", [&] {
    teletext::deconvolve_compatible(TypeParam{}, lines.view(2, 2048), {}, packets.view(2, 42),
                                    found.flat);
  }));
  EXPECT_TRUE(fails_with<DataError>("a line has 704 samples", [&] {
    teletext::deconvolve_compatible(TypeParam{}, lines.view(2, 704), {}, packets.view(2, 42),
                                    found.flat);
  }));
}

TEST(LineGeometry, FollowsFromTheCard) {
  auto const lengths = [](Index samples, teletext::DeconvolveOptions const& options) {
    auto const g = detail::vbi::line_geometry(samples, options);
    return std::array{g.padded - g.samples, g.stretched, g.resampled, g.start_begin, g.start_end};
  };
  EXPECT_EQ(lengths(2048, {}), (std::array{176, 3480, 3205, 93, 204}));
  EXPECT_EQ(lengths(1135, {17730000, 160, 190}), (std::array{47, 3700, 3553, 500, 595}));
  EXPECT_EQ(lengths(1440, {27000000, 0, 20}), (std::array{0, 2960, 2960, 0, 42}));
}

TEST(Hamming, CorrectsOneBitAndGivesUpOnTwo) {
  using detail::vbi::hamming_decode;
  for (int value = 0; value < 16; ++value) {
    auto const word = detail::vbi::hamming_encode(value);
    for (int bit = 0; bit < 8; ++bit) EXPECT_EQ(hamming_decode(word ^ 1 << bit), value);
    EXPECT_EQ(hamming_decode(word ^ 3), 15);
  }
}

}  // namespace
}  // namespace kernos::test
