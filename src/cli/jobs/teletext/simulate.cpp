#include "cli/jobs/teletext/job.hpp"
#include "io/base/parallel.hpp"

namespace kernos::cli {
namespace {

class Simulate : public Command {
 public:
  About about() const override {
    return {"teletext simulate", "Make a capture whose packets are known",
            "kernos teletext simulate -o tape.vbi --sent sent.t42 --tape worn --frames 250"};
  }

  void declare(Options& options) override {
    options.output(output_, "FILE.vbi or FILE.tbc (default: standard output)");
    options.add("sent", sent_, "A .t42 for what each used line holds, with zeros for none")
        .placeholder = "FILE";
    options.add("frames", frames_,
                "There are 25 in a second (default: 100, or as many as --packets fills)");
    options.input("packets", packets_, "Send this .t42, and no made-up service");
    options.table(options_);
    declare_card(options, card_, false);
  }

  void execute(Run& run) override {
    auto const card = runtime::card_of(card_);
    require<OptionError>(frames_.value_or(1) >= 1 && frames_.value_or(1) <= 10000000,
                         "--frames is ", frames_.value_or(1), "; expected 1 to 10000000");
    require<OptionError>(packets_.empty() || !options_.training_tape,
                         "--packets cannot go with --training-tape");
    auto const given =
        run.timed(Phase::read, [&] { return packets_.empty() ? "" : io::read_file(packets_); });
    io::require_in(packets_,
                   packets_.empty() || (!given.empty() && given.size() % packet_size == 0), "has ",
                   given.size(), " bytes; expected whole packets of 42");
    runtime::Simulator simulator(card, options_, given);
    std::int64_t const in_frame = std::max<std::int64_t>(simulator.active_lines(), 2);
    if (!frames_ && !given.empty())
      frames_ = (std::ssize(given) / packet_size + in_frame - 1) / in_frame;
    ByteOutput out(run, output_, {".vbi", ".tbc"});
    std::optional<ByteOutput> sent;
    if (!sent_.empty()) sent.emplace(run, sent_, std::vector<std::string>{".t42"}, "--sent");

    std::int64_t const frames = frames_.value_or(100), frame_lines = 2L * card.field_lines;
    out.require_room(concat(frames, " frames"),
                     static_cast<double>(frames * frame_lines * card.line_bytes()));
    std::int64_t const block = std::max<std::int64_t>(1024 / frame_lines, 1);
    for (std::int64_t first = 0; first < frames; first += block) {
      std::vector<std::array<std::uint8_t, packet_size>> packets(std::min(block, frames - first) *
                                                                 frame_lines);
      for (std::size_t i = 0; i < packets.size(); ++i) {
        auto const line = static_cast<int>(i % card.field_lines);
        packets[i] = simulator.next();
        if (sent && line >= card.first_used && line < card.end_used) sent->write(packets[i]);
      }
      std::vector<std::uint8_t> bytes(packets.size() * card.line_bytes());
      run.timed(Phase::compute, [&] {
        io::in_parallel(std::ssize(packets), run.file_threads(), [&](std::int64_t i) {
          simulator.record(first * frame_lines + i, packets[i], &bytes[i * card.line_bytes()]);
        });
      });
      run.timed(Phase::write, [&] { out.write(bytes); });
      run.progress().update("frames", first, frames);
    }
    out.flush();
    if (sent) sent->flush();
    run.count("lines", 2 * frames * card.used_lines());
    run.summarise(concat(counted(frames, "frame"), " of ",
                         io::to_string(run.options().values().at("tape")), " tape, as a ",
                         card.name, " card would capture them"));
  }

 private:
  std::string output_, sent_, packets_;
  std::optional<std::int64_t> frames_;
  runtime::SimulateOptions options_;
  teletext::CaptureOptions card_;
};

}  // namespace

std::unique_ptr<Command> teletext_simulate_command() { return std::make_unique<Simulate>(); }

}  // namespace kernos::cli
