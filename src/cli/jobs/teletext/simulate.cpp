#include <cmath>
#include <cstring>

#include "cli/jobs/teletext/job.hpp"
#include "io/base/parallel.hpp"
#include "teletext/simulate/recorder.hpp"
#include "teletext/simulate/service.hpp"
#include "teletext/training.hpp"

namespace kernos::cli {
namespace {

constexpr double fields_per_second = 50;

constexpr std::array<std::pair<char const*, detail::teletext::Tape>, 4> tapes{{
    {"clean",
     {.blur = 0.2,
      .sharpening = 0,
      .echo = 0,
      .squeeze = 0,
      .noise = 3,
      .jitter = 0.02,
      .dropouts = 0,
      .rate_error = 0}},
    {"good",
     {.blur = 0.65,
      .sharpening = 0.35,
      .echo = 0,
      .squeeze = 0.1,
      .noise = 5,
      .jitter = 0.08,
      .dropouts = 0,
      .rate_error = 0}},
    {"worn",
     {.blur = 0.8,
      .sharpening = 0.35,
      .echo = 0.1,
      .squeeze = 0.15,
      .noise = 10,
      .jitter = 0.12,
      .dropouts = 0.05,
      .rate_error = 300}},
    {"poor",
     {.blur = 0.9,
      .sharpening = 0.3,
      .echo = 0.15,
      .squeeze = 0.2,
      .noise = 13,
      .jitter = 0.15,
      .dropouts = 0.15,
      .rate_error = 600}},
}};

class Simulate : public Command {
 public:
  About about() const override {
    return {"teletext simulate", "Make a capture whose packets are known",
            "kernos teletext simulate -o tape.vbi --sent sent.t42 --tape worn --frames 250"};
  }

  void declare(Options& options) override {
    std::vector<std::pair<std::string, std::size_t>> kinds;
    kinds.reserve(tapes.size());
    for (std::size_t i = 0; i < tapes.size(); ++i) kinds.emplace_back(tapes[i].first, i);
    options.output(output_, "FILE.vbi or FILE.tbc (default: standard output)");
    options.add("sent", sent_, "A .t42 for what each used line holds, with zeros for none")
        .placeholder = "FILE";
    options.add("frames", frames_,
                "There are 25 in a second (default: 100, or as many as --packets fills)");
    options.add("seed", seed_, "For the pages and the noise");
    options.add("pages", pages_, "How many pages the made-up service has, from 3 to 240");
    options.input("packets", packets_, "Send this .t42 instead");
    options.flag("training_tape", training_tape_, "Send the training signal instead");
    options.add("active_lines", active_lines_,
                "The lines of a field that hold packets (default: all but two)");
    options.choice("tape", tape_, kinds, "The recording, which the next options change");
    options.add("blur", blur_, "The standard deviation of a bit's smear, in bits");
    options.add("noise", noise_, "In levels, of which a bit has 130");
    options.add("dropouts", dropouts_, "The share of the lines that have one");
    options.add("rate_error", rate_error_, "How much longer the bits are, in parts per million");
    card_options_.declare(options);
  }

  void execute(Run& run) override {
    card_ = card_options_.card();
    int const active = active_lines_.value_or(std::max(card_.used_lines() - 2, 1));
    within("--active-lines", active, 0, card_.used_lines());
    within("--pages", pages_, 3, 240);
    within("--frames", frames_.value_or(1), 1, 10000000);
    require<OptionError>(packets_.empty() || !training_tape_,
                         "--packets cannot go with --training-tape");
    detail::teletext::Recorder const recorder(tape(), card_.sample_rate, first_sample(), seed_);
    ByteOutput out(run, output_, {".vbi", ".tbc"});
    std::optional<ByteOutput> sent;
    if (!sent_.empty()) sent.emplace(run, sent_, std::vector<std::string>{".t42"}, "--sent");

    auto const next_packet = source(run, active);
    std::int64_t const frames = frames_.value_or(100), frame_lines = 2L * card_.field_lines;
    out.require_room(concat(frames, " frames"),
                     static_cast<double>(frames * frame_lines * card_.line_bytes()));
    std::int64_t const block = std::max<std::int64_t>(1024 / frame_lines, 1);
    for (std::int64_t first = 0; first < frames; first += block) {
      std::vector<detail::teletext::Bytes> packets(std::min(block, frames - first) * frame_lines);
      for (std::size_t i = 0; i < packets.size(); ++i) {
        auto const line = static_cast<int>(i % card_.field_lines) - card_.first_used;
        std::int64_t const field = 2 * first + static_cast<std::int64_t>(i / card_.field_lines);
        if (line >= 0 && line < active)
          packets[i] = next_packet(static_cast<double>(field) / fields_per_second);
        if (sent && line >= 0 && line < card_.used_lines()) sent->write(packets[i]);
      }
      auto const bytes = run.timed(
          Phase::compute, [&] { return record(run, recorder, first * frame_lines, packets); });
      run.timed(Phase::write, [&] { out.write(bytes); });
      run.progress().update("frames", first, frames);
    }
    out.flush();
    if (sent) sent->flush();
    run.count("lines", 2 * frames * card_.used_lines());
    run.summarise(concat(frames, " frames of ", tapes[tape_].first, " tape, as a ", card_.name,
                         " card would capture them"));
  }

 private:
  template <class T>
  static T within(char const* flag, T value, double low, double high) {
    require<OptionError>(value >= low && value <= high, flag, " is ", value, "; expected ", low,
                         " to ", high);
    return value;
  }

  detail::teletext::Tape tape() const {
    detail::teletext::Tape tape = tapes.at(tape_).second;
    tape.blur = within("--blur", blur_.value_or(tape.blur), 0.05, 2);
    tape.noise = within("--noise", noise_.value_or(tape.noise), 0, 200);
    tape.dropouts = within("--dropouts", dropouts_.value_or(tape.dropouts), 0, 1);
    tape.rate_error =
        within("--rate-error", rate_error_.value_or(tape.rate_error), -100000, 100000);
    return tape;
  }

  /// The middle of the start range.
  double first_sample() const {
    within("--sample-rate", card_.sample_rate, detail::teletext::bit_rate,
           8 * detail::teletext::bit_rate);
    double const start = (card_.line_start_begin + card_.line_start_end) / 2.0;
    double const end =
        start + detail::teletext::packet_bits * card_.sample_rate / detail::teletext::bit_rate;
    require<OptionError>(end <= card_.line_length, "a packet would end at sample ",
                         std::lround(end), ", but a line has ", card_.line_length);
    return start;
  }

  /// Gives the packet for each active line in turn, from the time.
  std::function<detail::teletext::Bytes(double)> source(Run& run, int active) {
    if (training_tape_)
      return [signal = detail::teletext::TrainingSignal(),
              number = std::int64_t{0}](double) mutable { return signal.packet(number++); };
    if (packets_.empty())
      return [service = detail::teletext::Service(pages_, seed_)](double seconds) mutable {
        return service.next(seconds);
      };
    auto given = run.timed(Phase::read, [&] { return io::read_file(packets_); });
    io::require_in(packets_, !given.empty() && given.size() % packet_size == 0, "has ",
                   given.size(), " bytes; expected whole packets of 42");
    std::int64_t const in_frame = 2L * std::max(active, 1);
    frames_ = frames_.value_or((std::ssize(given) / packet_size + in_frame - 1) / in_frame);
    return [given = std::move(given), at = std::size_t{0}](double) mutable {
      detail::teletext::Bytes packet{};
      if (at < given.size()) std::memcpy(packet.data(), &given[at], packet_size);
      at += packet_size;
      return packet;
    };
  }

  /// Of the lines without a packet, a field's last used one and those after it show a picture.
  std::vector<std::uint8_t> record(Run const& run, detail::teletext::Recorder const& recorder,
                                   std::int64_t first_line,
                                   std::vector<detail::teletext::Bytes> const& packets) const {
    std::vector<std::uint8_t> bytes(packets.size() * card_.line_bytes());
    auto const width = static_cast<int>(detail::size_of(card_.type));
    io::in_parallel(std::ssize(packets), run.file_threads(), [&](std::int64_t i) {
      std::vector<float> levels(card_.line_length);
      recorder.record(
          first_line + i, packets[i] == detail::teletext::Bytes{} ? nullptr : packets[i].data(),
          i % card_.field_lines >= card_.end_used - 1 ? detail::teletext::Recorder::Filler::picture
                                                      : detail::teletext::Recorder::Filler::black,
          levels);
      std::uint8_t* at = &bytes[i * card_.line_bytes()];
      for (float const level : levels) {
        auto const sample = static_cast<int>(std::clamp(level, 0.0F, 255.0F) * 256 + 128);
        if (width == 2) *at++ = static_cast<std::uint8_t>(sample);
        *at++ = static_cast<std::uint8_t>(sample >> 8);
      }
      auto const frame = static_cast<std::uint32_t>((first_line + i) / (2L * card_.field_lines));
      if (card_.counts_frames && (i + 1) % (2L * card_.field_lines) == 0)
        std::memcpy(at - sizeof frame, &frame, sizeof frame);
    });
    return bytes;
  }

  std::string output_, sent_, packets_;
  std::optional<std::int64_t> frames_;
  std::optional<int> active_lines_;
  std::uint64_t seed_ = 0;
  int pages_ = 12;
  bool training_tape_ = false;
  std::size_t tape_ = 1;
  std::optional<double> blur_, noise_, dropouts_, rate_error_;
  CardOptions card_options_;
  io::Card card_{};
};

}  // namespace

std::unique_ptr<Command> teletext_simulate_command() { return std::make_unique<Simulate>(); }

}  // namespace kernos::cli
