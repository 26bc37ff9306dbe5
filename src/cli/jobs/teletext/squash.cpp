#include "cli/jobs/teletext/job.hpp"
#include "io/teletext/page_text.hpp"

namespace kernos::cli {
namespace {

class Squash : public Command {
 public:
  About about() const override {
    return {"teletext squash", "Vote among the repeats of each page",
            "kernos teletext squash tape.t42 -o pages.t42"};
  }

  void declare(Options& options) override {
    input_.declare(options);
    options.output(output_, "FILE.t42 (default: standard output)");
    options.add("left_out", left_out_, "A .csv that lists the pages and versions left out")
        .written();
    selection_.declare(options);
    options.table(options_);
    options.at("min_copies").with_letter('d');
    options.at("threshold").with_letter('t');
    options.at("ignore_empty").with_letter('i');
  }

  void execute(Run& run) override {
    options_.selection = selection_.selection();
    auto squasher = make_squasher(run, options_);
    auto const* const list =
        left_out_.empty() ? nullptr : &run.output(left_out_, {".csv"}, "--left-out");
    ByteOutput out(run, output_, {".t42"});
    auto const packets = input_.read(
        run, [&](auto bytes, auto confidence) { squasher.add(bytes, confidence); },
        options_.compatible);

    std::int64_t pages = 0, passed = 0, failed = 0;
    auto const write = [&](std::span<std::uint8_t const> bytes) {
      run.timed(Phase::write, [&] { out.write(bytes); });
    };
    auto const write_page = [&](teletext::Page const& page) {
      ++pages;
      passed += page.crc == teletext::Crc::passed ? 1 : 0;
      failed += page.crc == teletext::Crc::failed ? 1 : 0;
      write(page.packets);
    };
    auto const summary =
        run.timed(Phase::compute, [&] { return squasher.finish(write_page, write); });
    if (list != nullptr) list->file().write(io::csv_of(summary.left_out));
    out.flush();
    if (pages == 0)
      run.progress().warn(concat("no page was seen ", counted(summary.min_copies, "time"), " in ",
                                 counted(packets, "packet"), "; see --min-copies"));
    run.count("pages", pages);
    run.count("error_rate", summary.error_rate);
    run.count("crc_passed", passed);
    run.count("crc_failed", failed);
    run.summarise(concat(counted(pages, "page"), " from ", counted(packets, "packet"), "; ",
                         counted(passed, "passes its", "pass their"), " CRC and ",
                         counted(failed, "fails", "fail"), " it",
                         count_left_out(run, std::ssize(summary.left_out), summary.stray_packets)));
  }

 private:
  PacketInput input_;
  std::string output_, left_out_;
  SelectionOptions selection_;
  teletext::SquashOptions options_;
};

}  // namespace

std::unique_ptr<Command> teletext_squash_command() { return std::make_unique<Squash>(); }

}  // namespace kernos::cli
