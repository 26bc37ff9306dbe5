#include <cerrno>
#include <cstring>
#include <iostream>

#include <kernos/io.hpp>
#include <kernos/teletext.hpp>

#include "cli/checkpoint.hpp"
#include "cli/compute.hpp"
#include "io/capture.hpp"

namespace kernos::cli {
namespace {

using teletext::packet_size;

class Deconvolve : public Command {
 public:
  About about() const override {
    return {"teletext deconvolve", "Recover teletext packets from a capture of video tape",
            "kernos teletext deconvolve tape.vbi -o tape.t42 --compatible --tables vhs", true};
  }

  void declare(Options& options) override {
    std::vector<std::pair<std::string, std::size_t>> cards;
    for (std::size_t i = 0; i < io::cards.size(); ++i) cards.emplace_back(io::cards[i].name, i);
    options.input("capture", capture_, "A .vbi or .tbc file (default: standard input)")
        .positional();
    options.output(output_, "FILE.t42 (default: standard output)");
    options.choice("card", card_, cards, "The capture's layout").with_letter('c');
    options
        .choice("mode", options_.mode,
                {{"deconvolve", teletext::Mode::deconvolve}, {"slice", teletext::Mode::slice}},
                "Match patterns, for tape; or threshold, for a clean signal")
        .with_letter('M');
    options.flag("compatible", compatible_, "Give the bytes that vhs-teletext gives");
    options.input("tables", tables_, "The folder of its hamming.dat, parity.dat and full.dat")
        .placeholder = "DIR";
    options.flag("keep_empty", keep_empty_, "Write 42 zeros for a line without a packet")
        .with_letter('k');
    options.flag("eight_bit", options_.eight_bit,
                 "Rows 1 to 25 hold any bytes, not only those of odd parity");
  }

  void execute(Run& run) override {
    bool const matching = options_.mode == teletext::Mode::deconvolve;
    require<OptionError>(
        !matching || (compatible_ && !tables_.empty()),
        "deconvolving needs --compatible and --tables DIR, with vhs-teletext's tables");
    require<OptionError>(!capture_.empty() || run.settings().checkpoint.empty(),
                         "--checkpoint needs a capture file, not standard input");
    io::Card const& card = io::cards.at(card_);
    options_.sample_rate = card.sample_rate;
    options_.line_start_begin = card.line_start_begin;
    options_.line_start_end = card.line_start_end;

    std::ofstream out_file;
    if (!output_.empty())
      out_file.open(run.output(output_, {".t42"}).file().path(), std::ios::binary);
    out_ = output_.empty() ? &std::cout : &out_file;
    Checkpoint checkpoint(run);
    auto in_file = capture_.empty() ? std::ifstream() : io::open_input(capture_);
    io::CaptureReader reader(capture_.empty() ? std::cin : in_file, card);
    auto const tables = run.timed(
        Phase::read, [&] { return matching ? io::load_tables(tables_) : teletext::Tables{}; });
    checkpoint.resume([&](io::Hdf5 const& state) {
      lines_ = static_cast<std::int64_t>(state.number("lines"));
      found_ = static_cast<std::int64_t>(state.number("found"));
      written_ = state.read_vector<std::uint8_t>("packets");
      reader.seek(lines_);
      emit(written_);
    });

    decode(run, reader, tables, checkpoint);
    auto const name = capture_.empty() ? "standard input" : capture_;
    io::require_in(name, lines_ > 0, "has no whole line; expected lines of ", card.line_bytes(),
                   " bytes from a ", card.name, " card");
    if (reader.leftover() > 0)
      run.progress().warn(concat(name, ": the last ", reader.leftover(),
                                 " bytes are not a whole line, and were ignored"));
    if (found_ == 0)
      run.progress().warn(
          concat(name, ": no line holds teletext; is it from a ", card.name, " card? See --card"));
    run.count("lines", lines_);
    run.count("packets", found_);
    run.summarise(concat(found_, " packets from ", lines_, " lines"));
  }

 private:
  void decode(Run& run, io::CaptureReader& reader, teletext::Tables const& tables,
              Checkpoint& checkpoint) {
    io::Card const& card = io::cards.at(card_);
    std::int64_t const total =
        std::filesystem::is_regular_file(capture_)
            ? card.lines_in(static_cast<std::int64_t>(std::filesystem::file_size(capture_)))
            : 0;
    std::int64_t const batch =
        run.backend() == "serial" || run.backend() == "openmp" ? 8192 : 65536;
    io::Array const lines(card.type, {batch, card.line_length});
    while (std::int64_t const n = run.timed(Phase::read, [&] { return reader.read(lines); })) {
      std::vector<std::uint8_t> packets(n * packet_size), found(n);
      compute(run, [&](auto& device) {
        found_ += detail::deconvolve_compatible(
            device.exec,
            device.in(detail::row_major_ref(lines.data(), card.type, {n, card.line_length})),
            tables, device.out(detail::row_major_ref(packets.data(), {n, packet_size})),
            device.out(detail::row_major_ref(found.data(), {n})), options_);
      });
      lines_ += n;
      if (!keep_empty_) drop_empty(packets, found);
      run.timed(Phase::write, [&] { emit(packets); });
      if (checkpoint.enabled()) written_.insert(written_.end(), packets.begin(), packets.end());
      checkpoint.offer([&](io::Hdf5 const& state) {
        state.set("lines", lines_);
        state.set("found", found_);
        state.write("packets", written_);
      });
      run.progress().update("lines", lines_, total);
    }
  }

  static void drop_empty(std::vector<std::uint8_t>& packets,
                         std::vector<std::uint8_t> const& found) {
    std::size_t kept = 0;
    for (std::size_t line = 0; line < found.size(); ++line) {
      if (found[line] != 0)
        std::memmove(&packets[kept++ * packet_size], &packets[line * packet_size], packet_size);
    }
    packets.resize(kept * packet_size);
  }

  void emit(std::vector<std::uint8_t> const& packets) const {
    bool const written =
        out_->write(reinterpret_cast<char const*>(packets.data()), std::ssize(packets))
            .flush()
            .good();
    io::require_in(output_.empty() ? "standard output" : output_, written,
                   "cannot be written: ", std::strerror(errno));
  }

  std::string capture_, output_, tables_;
  std::size_t card_ = 0;
  bool compatible_ = false, keep_empty_ = false;
  teletext::DeconvolveOptions options_;

  std::ostream* out_ = nullptr;
  std::int64_t lines_ = 0, found_ = 0;
  std::vector<std::uint8_t> written_;  // kept only for checkpoints
};

}  // namespace

std::unique_ptr<Command> teletext_deconvolve_command() { return std::make_unique<Deconvolve>(); }

}  // namespace kernos::cli
