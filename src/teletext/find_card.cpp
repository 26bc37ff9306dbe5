// Finds a capture's layout by trying layouts on a sample of it. The length of a line shows in the
// bytes themselves: with the right one, the mean over many lines keeps the profile of a line.

#include <algorithm>
#include <cmath>

#include "teletext/cards.hpp"
#include "teletext/codes.hpp"

namespace kernos::detail::teletext {
namespace {

constexpr std::int64_t most_lines = 192;
/// A whole line of video lasts this many bits.
constexpr double bits_in_line = 444;
/// The decoder finds rates up to 2 % off.
constexpr double rate_step = 1.035;

Trial try_layout(Card card, std::span<std::uint8_t const> sample, std::int64_t position,
                 DecodeTrial const& decode) {
  double const room = card.line_length - packet_bits * card.sample_rate / bit_rate;
  if (card.sample_rate < bit_rate || card.sample_rate >= 8 * bit_rate || room < -8 ||
      card.line_length > std::min(4096.0, 1000 * card.sample_rate / bit_rate))
    return {card};
  card.line_start_begin = 0;
  card.line_start_end = static_cast<int>(room) + 16;

  std::vector<std::uint8_t> lines;
  std::int64_t const bytes = card.line_bytes();
  std::int64_t const first = card.lines_in(position + bytes - 1);
  for (std::int64_t used = first; used < first + most_lines; ++used) {
    std::int64_t const at = card.place_of(used) * bytes - position;
    if (at + bytes > std::ssize(sample)) break;
    lines.insert(lines.end(), sample.begin() + at, sample.begin() + at + bytes);
  }
  Trial trial = decode(card, lines);
  if (trial.summary.packets() < 2) trial.score = 0;
  return trial;
}

double variance_of(auto const& values) {
  std::int64_t sum = 0, squares = 0;
  for (std::int64_t const value : values) sum += value, squares += value * value;
  auto const n = static_cast<double>(values.size());
  return static_cast<double>(squares) / n - std::pow(static_cast<double>(sum) / n, 2);
}

/// How much the mean of the bytes varies along a line, beyond chance, if lines have that length.
double profile_of(std::span<std::uint8_t const> bytes, int length, double variance) {
  auto const lines = static_cast<int>(std::min<std::size_t>(bytes.size() / length, 24));
  std::vector<std::uint16_t> sums(length);
  for (int line = 0; line < lines; ++line)
    std::transform(sums.begin(), sums.end(), &bytes[static_cast<std::size_t>(line) * length],
                   sums.begin(), std::plus());
  return (variance_of(sums) / lines - variance) / (lines - 1);
}

/// The shortest length whose lines have about as clear a profile as any, or 0.
int guess_line_bytes(std::span<std::uint8_t const> bytes) {
  constexpr int shortest = packet_bits;
  auto const longest = static_cast<int>(std::min<std::size_t>(8192, bytes.size() / 12));
  if (longest < shortest) return 0;
  std::vector<double> profiles(longest + 1);
  double const variance = variance_of(bytes);
  for (int length = shortest; length <= longest; ++length)
    profiles[length] = profile_of(bytes, length, variance);
  auto const best = static_cast<int>(std::ranges::max_element(profiles) - profiles.begin());
  for (int parts = best / shortest; parts > 1; --parts) {
    if (best % parts == 0 && profiles[best / parts] >= 0.6 * profiles[best]) return best / parts;
  }
  return best;
}

}  // namespace

Trial find_card(Card const& given, std::span<std::uint8_t const> sample, std::int64_t position,
                DecodeTrial const& decode) {
  Trial best{given};
  auto const consider = [&](Card const& card, double handicap) {
    Trial trial = try_layout(card, sample, position, decode);
    // Cards of one geometry differ in where their packets start.
    double const start = trial.summary.mean_start;
    trial.score *=
        handicap * (start >= card.line_start_begin && start < card.line_start_end ? 1 : 0.8);
    if (trial.score > best.score) best = trial;
  };
  consider(given, 1);
  for (auto const& card : cards) consider(card, 0.95);
  int const line_bytes = guess_line_bytes(sample);
  for (auto const type : {ScalarType::u8, ScalarType::u16}) {
    auto const width = static_cast<int>(size_of(type));
    if (line_bytes == 0 || line_bytes % width != 0) continue;
    int const length = line_bytes / width;
    for (double bits = packet_bits + 4; bits < bits_in_line * rate_step; bits *= rate_step)
      consider({"bt8x8", bit_rate * length / bits, length, type, 16, 0, 16, 0, 0}, 0.8);
  }
  return best;
}

}  // namespace kernos::detail::teletext
