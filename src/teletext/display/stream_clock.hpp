#pragma once

// The time at each place in a stream. One that has a record for each line of a capture keeps time
// by itself. Any other has lost its pauses, and only the clock in its headers tells the time.

#include <bitset>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace kernos::detail::teletext {

struct StreamTimes {
  std::function<double(std::int64_t)> seconds_at;  // of a place, from the start
  std::string source;  // such as "by the headers' clock" or "at 800 lines a second"
};

class StreamClock {
 public:
  /// Takes whole packets.
  void add(std::span<std::uint8_t const> packets);

  /// Goes by `lines_a_second` if that is known. Otherwise a stream with empty packets has the usual
  /// rate of its line standard, unless the headers' clock shows another. Gives nothing if it has
  /// neither empty packets nor a running clock. The packets were the lines first, first + step, ...
  std::optional<StreamTimes> times(std::optional<double> lines_a_second, std::int64_t first = 0,
                                   std::int64_t step = 1) const;

 private:
  struct Reading {
    std::int64_t position;
    int seconds;
  };

  /// The lines in a field of most cards, and of some for 525 lines.
  static constexpr int usual_field = 16, short_field = 12;

  void note(Reading const& reading);
  double usual_rate() const;
  bool contradicts(double rate) const;
  double seconds_by_clock(std::int64_t position) const;

  std::int64_t position_ = 0, empty_packets_ = 0, short_packets_ = 0;
  std::bitset<usual_field + 1> recent_;  // which of the last lines had a packet
  // The lines that differ in that from the line one field earlier.
  std::int64_t changes_if_usual_ = 0, changes_if_short_ = 0;
  std::optional<Reading> shown_, doubtful_;  // with the time of day
  std::vector<Reading> ticks_;               // with the seconds since the first reading
};

}  // namespace kernos::detail::teletext
