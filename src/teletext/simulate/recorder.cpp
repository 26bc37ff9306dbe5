// Simulates a line as a sum of one pulse for each 1 bit. The pulse is a rectangle blurred by a
// Gaussian, with sharpening and an echo. Timing jitter, compression of the bright levels, noise and
// dropouts are added. The random numbers are keyed by the line's number, so lines can be made in
// any order.

#include "teletext/simulate/recorder.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/random.hpp"
#include "teletext/codes.hpp"

namespace kernos::detail::teletext {
namespace {

constexpr int pulse_reach = 8, pulse_steps = 64;  // in bits, and in each bit
constexpr float black = 55, swing = 130;

class LineRandom {
 public:
  LineRandom(std::uint64_t seed, std::int64_t line) : seed_(seed), line_(line) {}

  double uniform() { return uniform_of(philox(seed_, counter_++, line_).low); }

  /// Nearly normal: the sum of 16 bytes.
  double normal() {
    auto const [low, high] = philox(seed_, counter_++, line_);
    int sum = 0;
    for (int shift = 0; shift < 64; shift += 8)
      sum += static_cast<int>((low >> shift & 255) + (high >> shift & 255));
    return (sum - 16 * 127.5) / 295.6;
  }

 private:
  std::uint64_t seed_, line_, counter_ = 0;
};

double smeared_bit(double time, double blur) {
  return (std::erf((time + 0.5) / (blur * std::numbers::sqrt2)) -
          std::erf((time - 0.5) / (blur * std::numbers::sqrt2))) /
         2;
}

/// Adds noise that is smooth over `width` samples.
void add_noise(LineRandom& rng, double level, double width, std::span<float> line) {
  double before = 0, after = rng.normal(), phase = 1;
  for (float& sample : line) {
    if ((phase += 1 / width) >= 1) {
      phase -= std::floor(phase);
      before = after;
      after = rng.normal();
    }
    sample += static_cast<float>(level * 1.22 * (before + phase * (after - before)));
  }
}

void add_picture(LineRandom& rng, double start, double period, std::span<float> line) {
  auto const size = static_cast<int>(line.size());
  auto const picture = line.subspan(std::clamp(static_cast<int>(start), 0, size));
  std::ranges::fill(picture, 0.5F);
  add_noise(rng, 0.3, period * (2 + 20 * rng.uniform()), picture);
}

void add_dropout(LineRandom& rng, double period, std::span<float> line) {
  auto const size = static_cast<int>(line.size());
  auto const begin = static_cast<int>(size * rng.uniform());
  int const end = std::min(size, begin + static_cast<int>(period * (4 + 24 * rng.uniform())));
  std::fill(line.begin() + begin, line.begin() + end, rng.uniform() < 0.5 ? 230.0F : 25.0F);
}

/// In sending order, from the start of the preamble.
bool bit_of(std::uint8_t const* packet, int n) {
  int const in_packet = n - preamble_bits;
  return ((in_packet < 0 ? preamble >> n : packet[in_packet / 8] >> in_packet % 8) & 1) != 0;
}

}  // namespace

Recorder::Recorder(Tape const& tape, double sample_rate, double start, std::uint64_t seed,
                   Signalling const& signalling)
    : tape_(tape),
      signalling_(signalling),
      period_(sample_rate / signalling.bit_rate * (1 + tape.rate_error * 1e-6)),
      start_(start),
      seed_(seed) {
  for (int i = 0; i <= 2 * pulse_reach * pulse_steps; ++i) {
    double const time = static_cast<double>(i) / pulse_steps - pulse_reach;
    double const level = smeared_bit(time, tape.blur) -
                         tape.sharpening * smeared_bit(time, 2 * tape.blur) +
                         tape.echo * smeared_bit(time - 2.6, tape.blur);
    pulse_.push_back(static_cast<float>(level / (1 - tape.sharpening + tape.echo)));
  }
}

void Recorder::add_pulses(std::uint8_t const* packet, double start, double period,
                          std::span<float> line) const {
  for (int n = 0; n < signalling_.bits(); ++n) {
    if (!bit_of(packet, n)) continue;
    double const first = start + (n + 0.5 - pulse_reach) * period;
    for (int i = std::max(0, static_cast<int>(std::ceil(first)));
         i < std::ssize(line) && i < first + 2 * pulse_reach * period; ++i)
      line[i] += pulse_[std::lround((i - first) / period * pulse_steps)];
  }
}

void Recorder::record(std::int64_t number, std::uint8_t const* packet, Filler filler,
                      std::span<float> line) const {
  LineRandom rng(seed_, number);
  std::ranges::fill(line, 0.0F);
  double const start = start_ + 2 * tape_.jitter * period_ * rng.normal();
  double const spread = std::hypot(tape_.jitter / packet_bits, tape_.flutter * 1e-6);
  double const period = period_ * (1 + spread * rng.normal());
  if (packet != nullptr) {
    add_pulses(packet, start, period, line);
  } else if (filler == Filler::picture) {
    add_picture(rng, start, period, line);
  }
  for (float& sample : line)
    sample = black + swing * sample * (1 - static_cast<float>(tape_.squeeze) * (sample - 1));
  add_noise(rng, tape_.noise, 0.7 * period, line);
  if (rng.uniform() < tape_.dropouts) add_dropout(rng, period, line);
}

}  // namespace kernos::detail::teletext
