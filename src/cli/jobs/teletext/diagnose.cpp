// What a run found, and what to try if that was little. The other cards, and then other line
// lengths and rates, are tried on a sample with the widest start range.

#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "cli/jobs/teletext/decoder.hpp"
#include "teletext/codes.hpp"

namespace kernos::cli {
namespace {

using detail::teletext::bit_rate;
using detail::teletext::packet_bits;
using teletext::Verdict;
using Sample = io::InputStream::Sample;

constexpr std::int64_t most_lines = 192;
/// A whole line of video lasts this many bits.
constexpr double bits_in_line = 444;
/// The decoder finds rates up to 2 % off.
constexpr double rate_step = 1.035;

struct Trial {
  io::Card card;
  teletext::Summary summary;
  double score = 0;  // the sum of the confidence, which a wrong rate lowers
};

Trial try_layout(Run& run, Sample const& sample, io::Card card) {
  Trial trial{card, {}};
  double const room = card.line_length - packet_bits * card.sample_rate / bit_rate;
  if (card.sample_rate < bit_rate || card.sample_rate >= 8 * bit_rate || room < -8 ||
      card.line_length > std::min(4096.0, 1000 * card.sample_rate / bit_rate))
    return trial;
  card.line_start_begin = 0;
  card.line_start_end = static_cast<int>(room) + 16;

  std::vector<std::uint8_t> lines;
  std::int64_t const bytes = card.line_bytes();
  std::int64_t const first = card.lines_in(sample.position + bytes - 1);
  for (std::int64_t used = first; used < first + most_lines; ++used) {
    std::int64_t const at = card.place_of(used) * bytes - sample.position;
    if (at + bytes > std::ssize(sample.bytes)) break;
    lines.insert(lines.end(), sample.bytes.begin() + at, sample.bytes.begin() + at + bytes);
  }
  auto const decoded = decode_lines(run, {.card = card, .with_confidence = true}, lines);
  trial.summary = decoded.summary;
  if (decoded.summary.packets() >= 2)
    trial.score = std::accumulate(decoded.confidence.begin(), decoded.confidence.end(), 0.0);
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

Trial best_layout(Run& run, Sample const& sample, io::Card const& given) {
  Trial best{given, {}};
  auto const consider = [&](io::Card const& card, double handicap) {
    Trial trial = try_layout(run, sample, card);
    // Cards of one geometry differ in where their packets start.
    double const start = trial.summary.mean_start;
    trial.score *=
        handicap * (start >= card.line_start_begin && start < card.line_start_end ? 1 : 0.8);
    if (trial.score > best.score) best = trial;
  };
  consider(given, 1);
  for (auto const& card : io::cards) consider(card, 0.95);
  int const line_bytes = guess_line_bytes(sample.bytes);
  for (auto const type : {io::ScalarType::u8, io::ScalarType::u16}) {
    auto const width = static_cast<int>(detail::size_of(type));
    if (line_bytes == 0 || line_bytes % width != 0) continue;
    int const length = line_bytes / width;
    for (double bits = packet_bits + 4; bits < bits_in_line * rate_step; bits *= rate_step)
      consider({"bt8x8", bit_rate * length / bits, length, type, 16, 0, 16, 0, 0}, 0.8);
  }
  return best;
}

std::string options_for(Trial const& trial) {
  io::Card const& card = trial.card;
  io::Card const& base =
      *std::ranges::find(io::cards, std::string_view(card.name), &io::Card::name);
  auto text = fmt::format("--card {}", card.name);
  if (card.line_length != base.line_length)
    text += fmt::format(" --line-length {}", card.line_length);
  if (card.type != base.type)
    text += fmt::format(" --sample-bits {}", 8 * detail::size_of(card.type));
  if (card.field_lines != base.field_lines || card.used_lines() != base.used_lines())
    text += fmt::format(" --field-lines {} --field-range {},{}", card.field_lines, card.first_used,
                        card.end_used);
  double const period = trial.summary.sample_rate / bit_rate, start = trial.summary.mean_start;
  double const latest = card.line_length - packet_bits * period + 30;
  return text + fmt::format(" --line-start-range {:.0f},{:.0f} --sample-rate {:.0f}",
                            std::max(start - 6 * period, 0.0),
                            std::max(std::min(start + 6 * period, latest), 4.0),
                            100 * std::round(trial.summary.sample_rate / 100));
}

}  // namespace

std::string describe_rejections(teletext::Summary const& summary) {
  return fmt::format("{} blank, {} without a preamble, {} that fit no packet",
                     summary.count(Verdict::blank), summary.count(Verdict::no_preamble),
                     summary.count(Verdict::no_fit));
}

std::string diagnose(Run& run, io::InputStream& in, io::Card const& card,
                     teletext::Summary const& summary) {
  auto const text = fmt::format(
      "{} teletext as {} with the start range {},{} at {:.0f} Hz (lines: {}). ",
      summary.packets() == 0 ? "no line holds" : "few lines hold", card.name, card.line_start_begin,
      card.line_start_end, card.sample_rate, describe_rejections(summary));
  Trial const best = best_layout(run, in.sample(), card);
  if (best.score == 0)
    return text + "No other card, start range or sample rate finds any in a sample of it";
  return text + fmt::format("The default decoder finds {} packets in a sample of it with: {}",
                            best.summary.packets(), options_for(best));
}

}  // namespace kernos::cli
