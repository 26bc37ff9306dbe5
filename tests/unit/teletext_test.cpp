// The commands are tested in tests/cli/test_teletext*.py.

#include <complex>

#include <kernos/teletext.hpp>

#include "support.hpp"
#include "teletext/compatible/front_end.hpp"
#include "teletext/simulate/recorder.hpp"
#include "teletext/simulate/service.hpp"
#include "teletext/training.hpp"

namespace kernos::test {
namespace {

using Bytes = std::vector<std::uint8_t>;
using teletext::Deconvolver;

KERNOS_TEST_SUITE(Teletext);

/// The line at 8 samples a bit, by the two DFTs that define it.
double resampled_by_definition(std::vector<std::complex<double>> const& spectrum,
                               detail::teletext::LineGeometry const& shape, int m) {
  double sum = 0;
  for (int k = 0; k < std::ssize(spectrum); ++k) {
    sum += (k == 0 || 2 * k == shape.padded ? 1 : 2) *
           (spectrum[k] * std::polar(1.0, 2 * detail::pi * k * m / shape.stretched)).real();
  }
  return sum / shape.padded;
}

TYPED_TEST(Teletext, ResamplingEqualsTheDirectDft) {
  TypeParam const exec;
  Random random(1);
  for (auto const& [samples, rate] : {std::pair{2048, 35468950.0},
                                      {1135, 17730000},
                                      {1440, 27000000},
                                      {704, 13500000},
                                      {2045, 37000000},
                                      {2560, 40000000}}) {
    auto const shape = detail::teletext::line_geometry(samples, {rate, 0, 8});
    Bytes line(samples);
    for (auto& sample : line) sample = random.below(256);
    Buffer<std::uint8_t, TypeParam> const given(line);
    Buffer<float, TypeParam> const levels(detail::teletext::line_bits), resampled(shape.pitch());
    auto const locks = detail::allocate<detail::teletext::LineLock>(exec, "test", 1);
    detail::teletext::run_front_end(exec, detail::teletext::plan_front_end(exec, shape), {},
                                    {detail::array_ref(given.view(1, samples)), 0, 1}, locks.data(),
                                    levels.flat.data(), resampled.flat.data());

    std::vector<std::complex<double>> spectrum(shape.padded / 2 + 1);
    for (int k = 0; k < std::ssize(spectrum); ++k) {
      for (int n = 0; n < samples; ++n)
        spectrum[k] += std::polar<double>(line[n], -2 * detail::pi * k * n / shape.padded);
    }
    auto const found = resampled.host();
    for (int m = 0; m < shape.resampled; m += m < 20 || m > shape.resampled - 80 ? 1 : 53)
      ASSERT_NEAR(found[m], resampled_by_definition(spectrum, shape, m), 1e-3)
          << m << " of " << samples;
  }
}

/// Two recordings, with a picture in every eighth line.
struct Tape {
  static constexpr Index count = teletext::segment_lines + 300, length = 1135;
  static constexpr teletext::DeconvolveOptions options{17734475, 160, 190};
  Bytes lines, sent;

  Tape() {
    detail::teletext::Service service(6, 1);
    detail::teletext::Recorder const good({0.6, 0.3, 0, 0.1, 5, 0.08, 0, 0}, options.sample_rate,
                                          175, 1),
        worn({0.8, 0.35, 0.1, 0.15, 8, 0.1, 0.02, 500}, options.sample_rate, 170, 2);
    std::vector<float> line(length);
    for (Index i = 0; i < count; ++i) {
      auto const packet =
          i % 8 == 7 ? detail::teletext::Bytes{} : service.next(static_cast<double>(i) / 800);
      (i < 3000 ? good : worn)
          .record(i, i % 8 == 7 ? nullptr : packet.data(),
                  detail::teletext::Recorder::Filler::picture, line);
      for (float const level : line)
        lines.push_back(static_cast<std::uint8_t>(std::clamp(level, 0.0F, 255.0F)));
      sent.insert(sent.end(), packet.begin(), packet.end());
    }
  }

  /// The packets, then their confidence.
  template <class E, class View>
  static std::pair<Bytes, Bytes> decode(Deconvolver<E>& decoder, View const& view) {
    auto const n = static_cast<Index>(view.extent(0));
    Buffer<std::uint8_t, E> const packets(n * 42), confidence(n * 42), verdicts(n);
    decoder.decode(E{}, view, packets.view(n, 42), verdicts.flat, confidence.view(n, 42));
    return {packets.host(), confidence.host()};
  }
};

TYPED_TEST(Teletext, TheResultIsTheSameOnEveryBackEndInAnyBatchesAndLayout) {
  static Tape const tape;
  using Host = Kokkos::DefaultHostExecutionSpace;
  static auto const whole = [] {
    Deconvolver decoder(Host{}, Tape::length, Tape::options);
    return Tape::decode(decoder,
                        Buffer<std::uint8_t, Host>(tape.lines).view(Tape::count, Tape::length));
  }();
  std::array<double, 2> bytes{}, confidence{};  // of the right ones, and of the wrong ones
  for (std::size_t i = 0; i < tape.sent.size(); ++i) {
    bool const wrong = whole.first[i] != tape.sent[i];
    ASSERT_FALSE(wrong && i / 42 % 8 == 7) << "a false packet in line " << i / 42;
    ++bytes[wrong], confidence[wrong] += whole.second[i];
  }
  EXPECT_GT(bytes[1], 0);
  EXPECT_LT(bytes[1], 0.002 * bytes[0]);
  EXPECT_LT(confidence[1] / bytes[1], 0.3 * confidence[0] / bytes[0]);

  Deconvolver decoder(TypeParam{}, Tape::length, Tape::options);
  constexpr Index cut = teletext::segment_lines, rest = Tape::count - cut;
  auto pieces =
      Tape::decode(decoder, Buffer<std::uint8_t, TypeParam>(tape.lines).view(cut, Tape::length));
  std::vector<float> const tail(tape.lines.begin() + cut * Tape::length, tape.lines.end());
  auto const last = Tape::decode(
      decoder, Buffer<float, TypeParam>(transposed(tail, rest)).left_view(rest, Tape::length));
  pieces.first.insert(pieces.first.end(), last.first.begin(), last.first.end());
  pieces.second.insert(pieces.second.end(), last.second.begin(), last.second.end());
  EXPECT_TRUE(pieces == whole);
  EXPECT_TRUE(
      Tape::decode(decoder, Buffer<float, TypeParam>(0).view(0, Tape::length)).first.empty());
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
  Deconvolver slicer(TypeParam{}, 2048, {.mode = teletext::Mode::slice});
  EXPECT_EQ(slicer.decode(TypeParam{}, lines.view(2, 2048), packets.view(2, 42), found.flat).lines,
            (std::array<Index, 4>{1, 1, 0, 0}));
  sent.erase(sent.begin(), sent.begin() + 3);
  sent.resize(2 * 42L);
  EXPECT_EQ(packets.host(), sent);
  EXPECT_EQ(found.host(), (Bytes{0, 1}));

  EXPECT_TRUE(fails_with<OptionError>("only the adaptive decoder",
                                      [&] { Tape::decode(slicer, lines.view(2, 2048)); }));
  EXPECT_TRUE(fails_with<DataError>("lines is 2 x 704; expected 2 x 2048",
                                    [&] { Tape::decode(slicer, lines.view(2, 704)); }));
  EXPECT_TRUE(fails_with<DataError>("the hamming table has 0 patterns", [&] {
    return Deconvolver(TypeParam{}, 2048, teletext::Tables{});
  }));
  EXPECT_TRUE(fails_with<OptionError>("a line has 704 samples",
                                      [&] { return Deconvolver(TypeParam{}, 704); }));
}

/// The packets on a tape without faults, as a bt8x8 card samples it.
Bytes clean_lines(Bytes const& packets) {
  detail::teletext::Recorder const recorder({0.45, 0, 0, 0, 1, 0, 0, 0}, 35468950, 100, 1);
  Bytes lines;
  std::vector<float> line(2048);
  for (Index i = 0; 42 * i < std::ssize(packets); ++i) {
    recorder.record(i, &packets[42 * i], detail::teletext::Recorder::Filler::black, line);
    for (float const level : line) lines.push_back(static_cast<std::uint8_t>(level));
  }
  return lines;
}

struct Decoded {
  teletext::Summary summary;
  Bytes packets, verdicts;
};

template <class E>
Decoded decode(Bytes const& lines, teletext::DeconvolveOptions const& options) {
  Index const n = std::ssize(lines) / 2048;
  Buffer<std::uint8_t, E> const samples(lines), packets(n * 42), verdicts(n);
  auto const summary = Deconvolver(E{}, 2048, options)
                           .decode(E{}, samples.view(n, 2048), packets.view(n, 42), verdicts.flat);
  return {summary, packets.host(), verdicts.host()};
}

Bytes row_of_text() {
  Bytes packet(42);
  for (int i = 2; i < 42; ++i)
    packet[i] = detail::teletext::with_parity("A note to a teletext editor "[i % 28]);
  detail::teletext::write_address(packet.data(), 1, 5);
  return packet;
}

TYPED_TEST(Teletext, RowsMayHoldAnyBytesIfAsked) {
  Random random(3);
  Bytes sent(40 * 42L);
  for (auto& byte : sent) byte = random.below(256);
  for (Index i = 0; i < 40; ++i)
    detail::teletext::write_address(&sent[42 * i], 1, 1 + random.below(25));
  EXPECT_EQ(decode<TypeParam>(clean_lines(sent), {.eight_bit = true}).packets, sent);
}

TYPED_TEST(Teletext, TripletsAreCorrectedIfMostAreSound) {
  Random random(4);
  Bytes sent(28 * 42L), expected;
  for (Index i = 0; i < 28; ++i) {
    std::uint8_t* const packet = &sent[42 * i];
    detail::teletext::write_address(packet, 1, 26);
    packet[2] = detail::teletext::hamming_encode(0);
    for (int byte = 3; byte < 42; byte += 3)
      detail::teletext::write_triplet(packet + byte,
                                      detail::teletext::triplet_encode(random.below(1 << 18)));
    Bytes const sound(packet, packet + 42);
    Index const damaged = i % 14;
    for (Index triplet = 0; triplet < damaged; ++triplet) packet[4 + 3 * triplet] ^= 0x10;
    auto const* const outcome = damaged <= 6 ? sound.data() : packet;
    expected.insert(expected.end(), outcome, outcome + 42);
  }
  EXPECT_EQ(decode<TypeParam>(clean_lines(sent), {}).packets, expected);
}

TYPED_TEST(Teletext, ExtraRollMovesTheStartByEighthsOfABit) {
  auto const start = [](int roll) {
    return decode<TypeParam>(clean_lines(row_of_text()),
                             {.mode = teletext::Mode::slice, .extra_roll = roll})
        .summary.mean_start;
  };
  EXPECT_NEAR(start(3) - start(0), 3 * 35468950 / detail::teletext::bit_rate / 8, 1e-4);
}

TYPED_TEST(Teletext, ALaterBatchWritesItsOwnRows) {
  Index const blank = cases(detail::cpu_or_gpu<TypeParam>(8192, 65536)) + 1;
  Bytes lines(blank * 2048, 55);
  Bytes const sent = row_of_text(), last = clean_lines(sent);
  lines.insert(lines.end(), last.begin(), last.end());
  auto const found = decode<TypeParam>(lines, {.mode = teletext::Mode::slice});
  Bytes verdicts(blank, static_cast<std::uint8_t>(teletext::Verdict::blank));
  verdicts.push_back(static_cast<std::uint8_t>(teletext::Verdict::packet));
  EXPECT_TRUE(found.verdicts == verdicts);
  EXPECT_EQ(Bytes(found.packets.end() - 42, found.packets.end()), sent);
}

TEST(LineGeometry, FollowsFromTheCard) {
  auto const lengths = [](int samples, teletext::DeconvolveOptions const& options) {
    auto const g = detail::teletext::line_geometry(samples, options);
    return std::array{g.padded - g.samples, g.stretched, g.resampled, g.start_begin, g.start_end};
  };
  EXPECT_EQ(lengths(2048, {}), (std::array{176, 3480, 3205, 93, 204}));
  EXPECT_EQ(lengths(1135, {17730000, 160, 190}), (std::array{47, 3700, 3553, 500, 595}));
  EXPECT_EQ(lengths(1440, {27000000, 0, 20}), (std::array{0, 2960, 2960, 0, 42}));
}

TEST(Hamming, CorrectsOneBitAndGivesUpOnTwo) {
  using detail::teletext::hamming_decode;
  for (int value = 0; value < 16; ++value) {
    auto const word = detail::teletext::hamming_encode(value);
    for (int bit = 0; bit < 8; ++bit) EXPECT_EQ(hamming_decode(word ^ 1 << bit), value);
    EXPECT_EQ(hamming_decode(word ^ 3), 15);
  }
}

TEST(Hamming, TripletsCorrectOneBitAndGiveUpOnTwo) {
  EXPECT_EQ(detail::teletext::triplet_encode(0), 0x00808BU);
  EXPECT_EQ(detail::teletext::triplet_encode(0x3FFFF), 0xFF7F74U);
  EXPECT_EQ(detail::teletext::triplet_encode(0x12345), 0x24B42FU);
  for (int a = 0; a < 24; ++a) {
    EXPECT_EQ(detail::teletext::triplet_correct(0x24B42F ^ 1U << a), 0x24B42FU);
    for (int b = 0; b < a; ++b)
      EXPECT_EQ(detail::teletext::triplet_correct(0x24B42F ^ 1U << a ^ 1U << b), 0U);
  }
}

TEST(PageCrc, HasItsCheckValue) {
  std::uint16_t crc = 0;
  for (char const digit : std::string("123456789")) crc = detail::teletext::crc_step(crc, digit);
  EXPECT_EQ(crc, 0xCBD8);
}

TEST(TrainingSignal, IsTheLeastDeBruijnCycleAndKnowsItsPackets) {
  detail::teletext::TrainingSignal const signal;
  auto const first = signal.packet(0), second = signal.packet(1);
  EXPECT_EQ(Bytes(first.begin(), first.begin() + 10),
            (Bytes{0x18, 0, 0, 0, 1, 0, 0x80, 1, 0, 0x40}));
  EXPECT_EQ(Bytes(second.begin() + 28, second.end()),
            (Bytes{0x18, 0x07, 0xF0, 0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0xF8, 0xFF, 0xFF, 0x18}));
  auto damaged = second;
  damaged[5] ^= 0x33, damaged[30] ^= 0x10;
  EXPECT_EQ(signal.identify(damaged.data()), second);
  damaged[31] ^= 0xFF;
  EXPECT_FALSE(signal.identify(damaged.data()));
}

}  // namespace
}  // namespace kernos::test
