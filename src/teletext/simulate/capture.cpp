#include "teletext/simulate/capture.hpp"

#include <cstring>

#include "core/options.hpp"
#include "teletext/simulate/service.hpp"
#include "teletext/training.hpp"

namespace kernos::detail::teletext {
namespace {

constexpr char const* call = "kernos::teletext::simulate";

/// In the order of TapeQuality.
constexpr std::array<Tape, 4> tapes{{
    // blur, sharpening, echo, squeeze, noise, jitter, dropouts, rate_error
    {0.2, 0, 0, 0, 3, 0.02, 0, 0},
    {0.65, 0.35, 0, 0.1, 5, 0.08, 0, 0},
    {0.8, 0.35, 0.1, 0.15, 10, 0.12, 0.05, 300},
    {0.9, 0.3, 0.15, 0.2, 13, 0.15, 0.15, 600},
}};

Tape tape_of(SimulateOptions const& options) {
  check_ranges(call, options);
  Tape tape = tapes.at(static_cast<std::size_t>(options.tape));
  tape.blur = options.blur.value_or(tape.blur);
  tape.noise = options.noise.value_or(tape.noise);
  tape.dropouts = options.dropouts.value_or(tape.dropouts);
  tape.rate_error = options.rate_error.value_or(tape.rate_error);
  tape.flutter = options.flutter;
  return tape;
}

/// The middle of the start range.
double first_sample(Card const& card) {
  double const rate = card.signalling().bit_rate;
  require_in_range(call, {.name = "sample_rate", .least = rate, .most = 8 * rate},
                   card.sample_rate);
  double const start = (card.line_start_begin + card.line_start_end) / 2.0;
  double const end = start + card.signalling().bits() * card.samples_in_bit();
  require<OptionError>(end <= card.line_length, "a packet would end at sample ", std::lround(end),
                       ", but a line has ", card.line_length);
  return start;
}

}  // namespace

Simulator::Simulator(Card const& card, SimulateOptions const& options, std::string packets)
    : card_(card),
      active_(options.active_lines.value_or(std::max(card.used_lines() - 2, 1))),
      recorder_(tape_of(options), card.sample_rate, first_sample(card), options.seed,
                card.signalling()) {
  require_in_range(
      call, {.name = "active_lines", .least = 0, .most = static_cast<double>(card.used_lines())},
      active_);
  if (options.training_tape) {
    source_ = [signal = TrainingSignal(), number = std::int64_t{0}](double) mutable {
      return signal.packet(number++);
    };
  } else if (packets.empty()) {
    source_ = [service = Service(options.pages, options.seed)](double seconds) mutable {
      return service.next(seconds);
    };
  } else {
    source_ = [given = std::move(packets), at = std::size_t{0}](double) mutable {
      Bytes packet{};
      if (at < given.size()) std::memcpy(packet.data(), &given[at], packet_size);
      at += packet_size;
      return packet;
    };
  }
}

Bytes Simulator::next() {
  std::int64_t const field = line_ / card_.field_lines;
  std::int64_t const used = line_++ % card_.field_lines - card_.first_used;
  if (used < 0 || used >= active_) return {};
  Bytes packet = source_(static_cast<double>(field) / fields_a_second(card_.standard));
  std::fill(packet.begin() + card_.signalling().bytes, packet.end(), 0);
  return packet;
}

void Simulator::record(std::int64_t line, Bytes const& packet, std::uint8_t* samples) const {
  std::vector<float> levels(card_.line_length);
  // Of the lines without a packet, a field's last used one and those after it show a picture.
  recorder_.record(line, packet == Bytes{} ? nullptr : packet.data(),
                   line % card_.field_lines >= card_.end_used - 1 ? Recorder::Filler::picture
                                                                  : Recorder::Filler::black,
                   levels);
  for (float const level : levels) {
    auto const sample = static_cast<int>(std::clamp(level, 0.0F, 255.0F) * 256 + 128);
    if (card_.type == ScalarType::u16) *samples++ = static_cast<std::uint8_t>(sample);
    *samples++ = static_cast<std::uint8_t>(sample >> 8);
  }
  std::int64_t const frame_lines = 2L * card_.field_lines;
  auto const frame = static_cast<std::uint32_t>(line / frame_lines);
  if (card_.counts_frames && (line + 1) % frame_lines == 0)
    std::memcpy(samples - sizeof frame, &frame, sizeof frame);
}

}  // namespace kernos::detail::teletext
