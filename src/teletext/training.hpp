#pragma once

// Models and tables from decoded lines, and the known signal of a training tape.

#include <optional>
#include <span>

#include "teletext/pages/transmission.hpp"

namespace kernos::detail::teletext {

/// A training tape cuts its packets from a cycle that holds every run of 24 bits.
class TrainingSignal {
 public:
  TrainingSignal();

  Bytes packet(std::int64_t number) const { return packet_at(65521 * number % cycle_bytes); }
  /// The packet that was sent, if the decoded one shows which.
  std::optional<Bytes> identify(std::uint8_t const* decoded) const;

 private:
  static constexpr std::int64_t cycle_bytes = 1 << 21;

  Bytes packet_at(std::int64_t offset) const;

  std::vector<std::uint8_t> cycle_;
};

/// The tables that a model predicts, with the windows of vhs-teletext's VHS set.
Tables tables_of(ChannelModel const& model);

class Trainer {
 public:
  Trainer();

  /// `levels` [line_bits] may have any scale.
  void add(std::span<float const> levels, std::uint8_t const* packet);

  /// Adds each of a decoder's lines that has a packet. With a training signal, the packet that was
  /// sent replaces the decoded one, and a line that shows none is left out.
  void add_lines(std::span<float const> levels, std::span<std::uint8_t const> packets,
                 std::span<std::uint8_t const> verdicts,
                 std::optional<TrainingSignal> const& signal);
  std::int64_t lines() const { return lines_; }
  ChannelModel model() const;
  /// Each pattern is the mean of the levels seen for it, and the model's where few were seen.
  Tables tables() const;

 private:
  struct Seen {
    double count = 0;
    std::array<double, 24> sums{};
  };

  std::int64_t lines_ = 0;
  std::array<double, 256> counts_{}, sums_{};        // by the window of bits round a level
  std::array<std::vector<std::int32_t>, 3> row_of_;  // by Code, and by the bits of its window
  std::array<std::vector<Seen>, 3> seen_;
};

}  // namespace kernos::detail::teletext
