#include "teletext/display/stream_clock.hpp"

#include <cmath>
#include <utility>

#include "teletext/cards.hpp"
#include "teletext/pages/short_rows.hpp"

namespace kernos::detail::teletext {
namespace {

constexpr int day = 24 * 60 * 60;
/// A longer step is a cut in the tape. One magazine's clock may lag behind another's.
constexpr int longest_step = 60, longest_lag = 2;

/// The last eight columns have the hour, the minute and the second, with any signs between them.
std::optional<int> time_of_day(std::uint8_t const* header) {
  int seconds = 0;
  for (int byte = header_clock; byte < packet_size; byte += 3) {
    int const tens = (header[byte] & 0x7F) - '0', units = (header[byte + 1] & 0x7F) - '0';
    if (tens < 0 || tens > 5 || units < 0 || units > 9) return std::nullopt;
    seconds = 60 * seconds + 10 * tens + units;
  }
  return seconds < day ? std::optional(seconds) : std::nullopt;
}

}  // namespace

void StreamClock::add(std::span<std::uint8_t const> packets) {
  for (std::size_t at = 0; at < packets.size(); at += packet_size, ++position_) {
    Bytes packet;
    std::copy_n(&packets[at], packet_size, packet.begin());
    bool const is_empty = packet[0] == 0 && packet[1] == 0;
    empty_packets_ += is_empty ? 1 : 0;
    short_packets_ += !is_empty && is_short(packet) ? 1 : 0;
    (recent_ <<= 1)[0] = !is_empty;
    changes_if_usual_ += recent_[0] != recent_[usual_field] ? 1 : 0;
    changes_if_short_ += recent_[0] != recent_[short_field] ? 1 : 0;
    if (address_of(packet.data()).row != 0) continue;
    if (auto const seconds = time_of_day(packet.data())) note({position_, *seconds});
  }
}

/// Any step but one second may be misread, and waits for a header that bears it out.
void StreamClock::note(Reading const& reading) {
  auto const step = [](Reading const& from, Reading const& to) {
    return (to.seconds - from.seconds + day) % day;
  };
  if (!shown_) shown_ = reading;
  auto const tick = [&, &shown = *shown_](Reading const& next) {
    int const seconds = step(shown, next) <= longest_step ? step(shown, next) : 1;
    ticks_.push_back({next.position, (ticks_.empty() ? 0 : ticks_.back().seconds) + seconds});
    shown = next;
  };
  auto const earlier = std::exchange(doubtful_, std::nullopt);
  if (step(reading, *shown_) <= longest_lag) return;
  if (step(*shown_, reading) > 1 && earlier && step(*earlier, reading) <= longest_step)
    tick(*earlier);
  if (step(*shown_, reading) == 1) {
    tick(reading);
  } else if (step(*shown_, reading) > 1) {
    doubtful_ = reading;
  }
}

std::optional<StreamTimes> StreamClock::times(std::optional<double> lines_a_second,
                                              std::int64_t first, std::int64_t step) const {
  double const rate = lines_a_second.value_or(usual_rate());
  if (lines_a_second || (empty_packets_ > 0 && !contradicts(rate))) {
    return StreamTimes{
        [=](std::int64_t place) { return static_cast<double>(first + place * step) / rate; },
        concat("at ", rate, " lines a second")};
  }
  if (ticks_.size() < 2) return std::nullopt;
  return StreamTimes{[clock = *this](std::int64_t place) { return clock.seconds_by_clock(place); },
                     "by the headers' clock"};
}

/// A service uses the same lines in each field, so the empty packets show how long a field is.
double StreamClock::usual_rate() const {
  if (2 * short_packets_ <= position_ - empty_packets_)
    return usual_field * fields_a_second(LineStandard::lines_625);
  return (2 * changes_if_short_ < changes_if_usual_ ? short_field : usual_field) *
         fields_a_second(LineStandard::lines_525);
}

bool StreamClock::contradicts(double rate) const {
  constexpr std::size_t span = 5;  // of seconds, since a header may come well after a tick
  constexpr double tolerance = 0.04;
  std::vector<double> rates;
  for (std::size_t i = span; i < ticks_.size(); ++i)
    rates.push_back(static_cast<double>(ticks_[i].position - ticks_[i - span].position) /
                    (ticks_[i].seconds - ticks_[i - span].seconds));
  std::ranges::sort(rates);
  return !rates.empty() && std::abs(rates[rates.size() / 2] / rate - 1) > tolerance;
}

double StreamClock::seconds_by_clock(std::int64_t position) const {
  auto const by_line = [](Reading const& a, Reading const& b, std::int64_t place) {
    return a.seconds + static_cast<double>(place - a.position) * (b.seconds - a.seconds) /
                           static_cast<double>(b.position - a.position);
  };
  auto const next = std::ranges::upper_bound(ticks_, position, {}, &Reading::position);
  bool const is_outside = next == ticks_.begin() || next == ticks_.end();
  double const seconds = is_outside ? by_line(ticks_.front(), ticks_.back(), position)
                                    : by_line(next[-1], *next, position);
  return seconds - by_line(ticks_.front(), ticks_.back(), 0);
}

}  // namespace kernos::detail::teletext
