#include <iostream>

#include <fmt/format.h>
#include <unistd.h>

#include "cli/jobs/teletext/job.hpp"
#include "io/teletext/page_html.hpp"
#include "io/teletext/subtitles.hpp"

namespace kernos::cli {
namespace {

class Pages : public Command {
 public:
  About about() const override {
    return {"teletext pages", "List pages, show one, or write them as HTML or subtitles",
            "kernos teletext pages tape.t42 -o site"};
  }

  void declare(Options& options) override {
    input_.declare(options);
    options
        .output(output_,
                "A folder for HTML, or FILE.srt for subtitles (page 888, unless -p names one)")
        .placeholder = "PATH";
    options.add("show", show_, "Print this page").placeholder = "HEX";
    selection_.declare(options);
    options.add("min_copies", min_copies_, "Leave out pages seen less often").with_letter('d');
    options.add(
        "squash", squash_,
        "Vote among the transmissions of a page; the output of `teletext squash` needs no vote");
    options.add("lines_per_second", lines_per_second_,
                "For subtitles: the used lines in a second of the capture");
  }

  void execute(Run& run) override {
    auto selection = selection_.selection();
    require<OptionError>(show_.empty() || output_.empty(),
                         "--show prints a page, so it cannot go with -o");
    if (io::extension_of(output_) == ".srt") return write_subtitles(run, selection);
    if (!show_.empty()) selection.pages = {parse_page_number(show_, "--show")};
    auto const* const index =
        output_.empty() ? nullptr : &run.output_in_folder(output_, io::html_index_file);
    auto const pages = gather(run, selection);
    require<DataError>(!pages.empty(),
                       show_.empty() ? "no page was found" : "page " + show_ + " was not found");
    run.timed(Phase::write,
              [&] { index != nullptr ? write_html(run, pages, *index) : print(pages); });
    run.count("pages", std::ssize(pages));
    run.summarise(concat(pages.size(), pages.size() == 1 ? " page" : " pages",
                         index != nullptr ? "; open " + index->location().file.string() : ""));
  }

 private:
  io::PagesByNumber gather(Run& run, teletext::Selection const& selection) const {
    io::PagesByNumber pages;
    auto const keep = [&](teletext::Page const& page) { pages[page.number].push_back(page); };
    if (squash_) {
      teletext::Squasher squasher({.min_copies = min_copies_, .selection = selection});
      input_.read(run, [&](auto packets, auto confidence) { squasher.add(packets, confidence); });
      run.timed(Phase::compute, [&] { squasher.finish(keep); });
    } else {
      each_transmission(run, selection, [&](runtime::SentPage const& sent) { keep(sent.page); });
    }
    return pages;
  }

  /// Returns the number of packets, and of the empty ones among them.
  std::pair<std::int64_t, std::int64_t> each_transmission(
      Run& run, teletext::Selection const& selection,
      std::function<void(runtime::SentPage const&)> const& use) const {
    auto assembler = runtime::page_reader(selection, use);
    std::int64_t empty = 0;
    auto const count = input_.read(run, [&](auto packets, auto confidence) {
      assembler.add(packets, confidence);
      for (std::size_t at = 0; at < packets.size(); at += packet_size)
        empty += packets[at] == 0 && packets[at + 1] == 0 ? 1 : 0;
    });
    assembler.finish();
    return {count, empty};
  }

  void print(io::PagesByNumber const& pages) const {
    if (show_.empty()) std::cout << "page  subcode  copies  CRC     title\n";
    for (auto const& [number, versions] : pages) {
      for (auto const& page : versions) {
        if (show_.empty()) {
          std::cout << fmt::format("{:X}   {:04X}     {:>6}  {:<6}  {}\n", number, page.subcode,
                                   page.copies, io::to_string(page.crc), io::title_of(page));
        } else {
          std::cout << fmt::format("Page {:X}, subcode {:04X}; copies: {}; CRC: {}\n", number,
                                   page.subcode, page.copies, io::to_string(page.crc))
                    << io::terminal_text(io::screen_of(page.packets), isatty(STDOUT_FILENO) != 0);
        }
      }
    }
  }

  void write_html(Run& run, io::PagesByNumber const& pages, Output const& index) const {
    auto const add = [&](std::string const& name, std::string const& text) {
      run.output_in_folder(output_, name).file().write(text);
    };
    add(io::html_style_file, io::html_style());
    for (auto const& entry : pages)
      add(io::html_file_of(entry.first), io::html_page(pages, entry.first));
    index.file().write(io::html_index(pages));
  }

  /// A packet's place in the stream gives its time.
  void write_subtitles(Run& run, teletext::Selection selection) const {
    if (selection.pages.empty()) selection.pages = {0x888};
    require<OptionError>(selection.pages.size() == 1,
                         "subtitles come from one page, but --page names ", selection.pages.size());
    require<OptionError>(lines_per_second_ >= 1 && lines_per_second_ <= 1e6,
                         "--lines-per-second is ", lines_per_second_, "; expected 1 to 1000000");
    auto const& output = run.output(output_, {".srt"});
    auto const time_of = [&](std::int64_t packet) {
      return static_cast<double>(input_.slice().at(packet)) / lines_per_second_;
    };
    io::Subtitles subtitles;
    auto const [packets, empty] =
        each_transmission(run, selection, [&](runtime::SentPage const& sent) {
          subtitles.show(time_of(sent.position), io::screen_of(sent.page.packets), sent.erases);
        });
    output.file().write(subtitles.finish(time_of(packets)));
    require<DataError>(subtitles.count() > 0,
                       fmt::format("page {:X} shows no text", selection.pages.front()));
    if (empty == 0)
      run.progress().warn(
          "the stream has no empty packets; unless every line held one, the times need `deconvolve "
          "-k`");
    run.count("subtitles", std::int64_t{subtitles.count()});
    run.summarise(concat(subtitles.count(), " subtitles"));
  }

  PacketInput input_;
  std::string output_, show_;
  SelectionOptions selection_;
  int min_copies_ = 1;
  bool squash_ = true;
  double lines_per_second_ = 800;
};

}  // namespace

std::unique_ptr<Command> teletext_pages_command() { return std::make_unique<Pages>(); }

}  // namespace kernos::cli
