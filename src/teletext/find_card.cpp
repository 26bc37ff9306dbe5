// Finds a capture's layout by trying layouts on a sample of it. First the format of a line is
// found, by decoding all lines. Which of them hold packets then shows the layout of a field.
//
// The length of a line shows in the bytes themselves: with the right one, the mean over many lines
// keeps the profile of a line.
//
// A capture may begin within a line, as after `split`. Its packets then lie outside the start
// range, or a wrong length of line drifts across them and catches a few. Unless the packets start
// where the card's do, on lines with a clear profile, the lines are therefore tried from other
// bytes on too.

#include <algorithm>
#include <cmath>

#include "teletext/cards.hpp"

namespace kernos::detail::teletext {
namespace {

/// The decoder finds rates up to 2 % off.
constexpr double rate_step = 1.035;
/// Lines pass at a rate that is farther off too, but never with this mean confidence.
constexpr double sure_confidence = 150;
constexpr int profile_lines = 24;

struct Sample {
  std::span<std::uint8_t const> bytes;
  std::int64_t position;

  std::int64_t first_line(Card const& card) const {
    return (position - card.lead + card.line_bytes() - 1) / card.line_bytes();
  }
};

bool same_lines(Card const& a, Card const& b) {
  return a.line_length == b.line_length && a.type == b.type && a.standard == b.standard &&
         std::abs(a.sample_rate / b.sample_rate - 1) < 0.01;
}

Trial try_lines(Card const& card, Sample const& sample, DecodeTrial const& decode) {
  double const period = card.samples_in_bit();
  std::int64_t const skipped =
      card.lead + sample.first_line(card) * card.line_bytes() - sample.position;
  std::int64_t const lines = (std::ssize(sample.bytes) - skipped) / card.line_bytes();
  if (period < 1 || period >= 8 || card.line_start_end < 2 || lines < 1 ||
      card.line_length > std::min(4096.0, 1000 * period))
    return {card};
  auto bytes = sample.bytes.subspan(skipped, lines * card.line_bytes());
  std::vector<std::uint8_t> aligned;  // samples of two bytes may begin at an odd one
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % size_of(card.type) != 0) {
    aligned.assign(bytes.begin(), bytes.end());
    bytes = aligned;
  }
  Trial trial = decode(card, bytes);
  if (trial.summary.packets() < 2) trial.score = 0;
  return trial;
}

bool fits(Trial const& trial) {
  return trial.score > 0 && trial.summary.packets() > 4 * trial.summary.count(Verdict::no_fit);
}

bool is_sure(Trial const& trial) {
  return fits(trial) && trial.score > sure_confidence * trial.card.signalling().bytes *
                                          static_cast<double>(trial.summary.packets());
}

/// A signal that is no teletext lets a few lines pass in some layout.
bool is_rare(Trial const& trial) {
  return 2 * trial.summary.packets() <= trial.summary.count(Verdict::no_fit);
}

/// Each packet's line within its field, if the capture begins with the line `first` of one.
std::vector<int> lines_with_packets(Trial const& trial, int field_lines, Sample const& sample,
                                    int first = 0) {
  std::vector<int> lines;
  for (std::size_t i = 0; i < trial.verdicts.size(); ++i) {
    if (static_cast<Verdict>(trial.verdicts[i]) == Verdict::packet)
      lines.push_back(static_cast<int>((first + sample.first_line(trial.card) + i) % field_lines));
  }
  return lines;
}

/// Widens a card's used lines by a few, if the packets need it. Returns the log of how much
/// likelier their places are in that layout than anywhere, or -1 if it would lose some.
double fit_field_from(int first, Card& card, Trial const& trial, Sample const& sample) {
  int const most_used = card.used_lines() + (card.field_lines > 100 ? 6 : 0);
  for (int const line : lines_with_packets(trial, card.field_lines, sample, first)) {
    card.first_used = std::min(card.first_used, line);
    card.end_used = std::max(card.end_used, line + 1);
  }
  if (card.used_lines() > most_used) return -1;
  return static_cast<double>(trial.summary.packets()) *
         std::log(static_cast<double>(card.field_lines) / card.used_lines());
}

/// A capture that begins within a line may begin anywhere in a field too.
double fit_field(Card& card, Trial const& trial, Sample const& sample) {
  if (trial.card.lead == 0) return fit_field_from(0, card, trial, sample);
  double most = -1;
  for (int first = 0; first < card.field_lines; ++first) {
    Card widened = card;
    most = std::max(most, fit_field_from(first, widened, trial, sample));
  }
  return most;
}

/// Of the cards with the trial's lines, that whose field suits the packets best.
Card with_best_field(Trial const& trial, Sample const& sample) {
  constexpr double convincing = 3;
  Card best = trial.card;
  double most = fit_field(best, trial, sample);
  for (Card card : cards) {
    if (!same_lines(card, trial.card)) continue;
    double const evidence = fit_field(card, trial, sample);
    if (evidence < 0 || (most >= 0 && evidence < most + convincing)) continue;
    most = evidence;
    best = card;
  }
  best.lead = trial.card.lead;
  best.counts_frames &= best.lead == 0;
  if (most < 0 || best.lead > 0) {
    best.first_used = 0;
    best.end_used = best.field_lines;
  }
  bool const is_off = std::abs(trial.summary.sample_rate / best.sample_rate - 1) > 0.005;
  if (is_off) best.sample_rate = 100 * std::round(trial.summary.sample_rate / 100);
  best.content = trial.card.content;
  return with_widest_start(best);
}

double variance_of(auto const& values) {
  std::int64_t sum = 0, squares = 0;
  for (std::int64_t const value : values) {
    sum += value;
    squares += value * value;
  }
  auto const n = static_cast<double>(values.size());
  return static_cast<double>(squares) / n - std::pow(static_cast<double>(sum) / n, 2);
}

/// How much the mean of the bytes varies along a line, beyond chance, if lines have that length.
double profile_of(std::span<std::uint8_t const> bytes, int length, double variance) {
  auto const lines = static_cast<int>(std::min<std::size_t>(bytes.size() / length, profile_lines));
  std::vector<std::uint16_t> sums(length);
  for (int line = 0; line < lines; ++line)
    std::transform(sums.begin(), sums.end(), &bytes[static_cast<std::size_t>(line) * length],
                   sums.begin(), std::plus());
  return (variance_of(sums) / lines - variance) / (lines - 1);
}

/// The same, as a share of the variance. With the right length, a full service gives 0.05 to 0.25.
double clarity_of(std::span<std::uint8_t const> bytes, std::int64_t length) {
  if (length == 0 || std::ssize(bytes) < 2 * length) return 0;
  bytes = bytes.first(std::min(std::ssize(bytes), profile_lines * length));
  double const variance = variance_of(bytes);
  return profile_of(bytes, static_cast<int>(length), variance) / (variance + 1);
}

/// The shortest length whose lines have about as clear a profile as any, or 0.
int guess_line_bytes(std::span<std::uint8_t const> bytes) {
  constexpr int shortest = signalling_of(LineStandard::lines_525).bits();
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

/// Each rate at which a packet fills most of a line of that many bytes.
std::vector<Card> cards_for(int line_bytes, Card card) {
  std::vector<Card> found;
  Signalling const signalling = card.signalling();
  double const bits_in_line = signalling.bit_rate * 64e-6;
  card.counts_frames = false;
  for (auto const type : {ScalarType::u8, ScalarType::u16}) {
    auto const width = static_cast<int>(size_of(type));
    if (line_bytes == 0 || line_bytes % width != 0) continue;
    card.type = type;
    card.line_length = line_bytes / width;
    for (double bits = signalling.bits() + 4; bits < bits_in_line * rate_step; bits *= rate_step) {
      card.sample_rate = signalling.bit_rate * card.line_length / bits;
      found.push_back(card);
    }
  }
  return found;
}

std::vector<Card> cards_for(int line_bytes) {
  auto found = cards_for(line_bytes, cards[static_cast<int>(CaptureCard::bt8x8)]);
  for (Card const& card : cards_for(line_bytes, cards[static_cast<int>(CaptureCard::bt8x8_ntsc)]))
    found.push_back(card);
  return found;
}

std::vector<Card> at_other_rates(Card const& card) {
  std::vector<Card> found;
  for (int const steps : {1, -1, 2, -2})
    found.emplace_back(card).sample_rate *= std::pow(rate_step, steps);
  return found;
}

bool starts_as_usual(Trial const& trial) {
  return std::ranges::any_of(cards, [&](Card const& card) {
    return same_lines(card, trial.card) && trial.summary.mean_start >= card.line_start_begin &&
           trial.summary.mean_start < card.line_start_end;
  });
}

/// The best of the layouts, each from any byte on.
Trial with_best_lead(std::span<Card const> layouts, Sample const& sample,
                     DecodeTrial const& decode) {
  Trial best{};
  for (auto layout = layouts.begin(); layout != layouts.end(); ++layout) {
    auto const is_same = [&](Card const& other) { return same_lines(*layout, other); };
    if (std::any_of(layouts.begin(), layout, is_same)) continue;
    // The step is odd, so that samples of two bytes are tried from both.
    Card card = with_widest_start(*layout);
    for (card.lead = 0; card.lead < card.line_bytes();
         card.lead += std::max(card.line_start_end / 2, 1) | 1) {
      Trial trial = try_lines(card, sample, decode);
      if (trial.score > best.score && !is_rare(trial)) best = std::move(trial);
    }
  }
  if (best.score == 0) return best;
  // Move the packets away from both ends of the start range, since they wander on a tape.
  Trial centred{};
  for (double const share : {0.55, 0.35, 0.2}) {
    Card card = best.card;
    auto const samples = std::llround(best.summary.mean_start - share * card.line_start_end);
    card.lead += samples * static_cast<std::int64_t>(size_of(card.type)) + card.line_bytes();
    card.lead %= card.line_bytes();
    Trial trial = try_lines(card, sample, decode);
    if (trial.summary.packets() > centred.summary.packets()) centred = std::move(trial);
  }
  return centred;
}

/// A better trial that begins within a line, if there is reason to look and there is one.
/// `line_bytes` is guess_line_bytes(), if that is known.
Trial realigned(Trial best, std::optional<int> line_bytes, Sample const& sample,
                DecodeTrial const& decode) {
  auto const clarity = [&](Card const& card) {
    return clarity_of(sample.bytes, card.line_bytes());
  };
  Card const& clearest = *std::ranges::max_element(cards, {}, clarity);
  double const clear = std::max(clarity(clearest) / 2, 0.03);
  auto const is_sound = [&] { return fits(best) && clarity(best.card) > clear; };
  if (is_sound() && starts_as_usual(best)) return best;

  // A whole capture whose lines begin inside the run-in gains a little too, but should keep its
  // first line and its frame counter.
  bool const is_early = is_sound() && 2 * best.summary.mean_start < best.card.line_start_end;
  double const clear_gain = is_early ? 1.3 : 1.05;
  auto const consider = [&](std::vector<Card> const& layouts) {
    Trial moved = with_best_lead(layouts, sample, decode);
    if (moved.score > clear_gain * best.score) best = std::move(moved);
  };
  // A sparse service has no clear profile, so where a few packets were caught, any card may do.
  bool const tries_all = best.score > 0 && !is_sound();
  std::vector<Card> layouts{best.card};
  for (Card const& card : cards) {
    if (tries_all || card.line_bytes() == clearest.line_bytes()) layouts.push_back(card);
  }
  if (best.score > 0 && starts_as_usual(best))
    std::erase_if(layouts, [&](Card const& card) { return same_lines(card, best.card); });
  consider(layouts);
  if (!is_sound()) {
    // Trying each rate from each byte is slow, so the length must be far clearer than any card's.
    if (!line_bytes) line_bytes = guess_line_bytes(sample.bytes);
    if (clarity_of(sample.bytes, *line_bytes) > 2 * std::max(clarity(clearest), clear))
      consider(cards_for(*line_bytes));
  }
  if (best.card.lead > 0 && !is_sure(best)) consider(at_other_rates(best.card));
  return best;
}

}  // namespace

std::int64_t packets_with(Card const& card, std::span<std::uint8_t const> bytes,
                          std::int64_t position, DecodeTrial const& decode) {
  Sample const sample{bytes, position};
  Trial const trial = try_lines(card, sample, decode);
  std::int64_t packets = 0;
  for (int const line : lines_with_packets(trial, card.field_lines, sample))
    packets += line >= card.first_used && line < card.end_used ? 1 : 0;
  return packets;
}

Trial find_card(Card const& given, std::span<std::uint8_t const> bytes, std::int64_t position,
                DecodeTrial const& decode) {
  Sample const sample{bytes, position};
  Trial best{given};
  std::vector<Card> tried;
  // The first 34 bytes of a long packet pass for a short one, so 625 lines come first.
  auto const is_settled = [&] {
    return fits(best) && best.card.standard == LineStandard::lines_625;
  };
  auto const consider = [&](Card card) {
    if (std::ranges::any_of(tried, [&](Card const& other) { return same_lines(card, other); }))
      return;
    tried.push_back(card);
    for (Content const content : {Content::pages, Content::other_system}) {
      card.content = content;
      Trial trial = try_lines(with_widest_start(card), sample, decode);
      if (trial.score > best.score && (!is_rare(trial) || tried.size() == 1))
        best = std::move(trial);
      if (is_settled()) return;
    }
  };
  consider(given);
  for (auto const& card : cards) {
    if (!is_settled()) consider(card);
  }
  std::optional<int> line_bytes;
  if (!fits(best)) {
    line_bytes = guess_line_bytes(bytes);
    for (Card const& card : cards_for(*line_bytes)) {
      if (!is_settled() || !is_sure(best)) consider(card);
    }
  } else {
    for (Card const& card : at_other_rates(best.card)) {
      if (!is_sure(best)) consider(card);
    }
  }
  best = realigned(std::move(best), line_bytes, sample, decode);
  if (best.score > 0) best.card = with_best_field(best, sample);
  return best;
}

}  // namespace kernos::detail::teletext
