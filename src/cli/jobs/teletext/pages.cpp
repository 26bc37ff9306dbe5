#include <iostream>

#include <fmt/format.h>
#include <unistd.h>

#include <kernos/io.hpp>

#include "cli/jobs/teletext/page_files.hpp"
#include "io/teletext/subtitles.hpp"
#include "io/teletext/tti.hpp"

namespace kernos::cli {
namespace {

class Pages : public Command {
 public:
  About about() const override {
    return {"teletext pages", "List pages, show one, or write them as a site, files or subtitles",
            "kernos teletext pages tape.t42 -o site"};
  }

  void declare(Options& options) override {
    input_.declare(options);
    options.output(output_, "A folder; FILE.tti, .txt, .png or .t42; or FILE.srt for subtitles")
        .placeholder = "PATH";
    options.choice("format", format_, page_formats, "What a folder gets for each page");
    options.add("show", show_, "Print this page").placeholder = "HEX";
    options.add("links", links_, "Print the address at which edit.tf opens each page");
    selection_.declare(options);
    options.table(display_);
    options.add("min_copies", min_copies_, "Leave out pages seen less often").with_letter('d');
    options.add(
        "squash", squash_,
        "Vote among the transmissions of a page; the output of `teletext squash` needs no vote");
    options.add("lines_per_second", lines_per_second_,
                "For subtitles: the used lines in a second of the capture (default: found from the "
                "stream)");
  }

  void execute(Run& run) override {
    auto selection = selection_.selection();
    require<OptionError>((show_.empty() && !links_) || output_.empty(),
                         show_.empty() ? "--links prints addresses" : "--show prints a page",
                         ", so it cannot go with -o");
    require<OptionError>(
        !run.options().given("format") || names_folder(),
        "--format is for a folder that -o names; a file's extension gives its own");
    if (!names_folder() && io::extension_of(output_) == ".srt")
      return write_subtitles(run, selection.pages);
    if (!show_.empty()) selection.pages = {parse_page_number(show_, "--show")};
    PageFolder folder(run, output_);
    bool const is_site = names_folder() && format_ == PageFormat::html;
    if (is_site) folder.file(io::site_index_file);
    auto const* const file = output_.empty() || names_folder() ? nullptr : &single_file(run);

    auto const pages = gather(run, selection);
    require<DataError>(!pages.empty(),
                       show_.empty() ? "no page was found" : "page " + show_ + " was not found");
    run.timed(Phase::write, [&] {
      if (file != nullptr) return write_pages(*file, format_, all_versions(pages), display_);
      output_.empty() ? print(pages) : folder.add_pages(format_, pages, display_);
    });
    run.count("pages", std::ssize(pages));
    run.summarise(
        concat(counted(pages.size(), "page"), losses_,
               format_ == PageFormat::tti ? count_lost_rows(run, pages) : "",
               is_site ? "; open " + (io::Path(output_) / io::site_index_file).string() : ""));
  }

 private:
  bool names_folder() const {
    std::error_code missing;
    return !output_.empty() && (io::extension_of(output_).empty() || output_.ends_with('/') ||
                                is_directory(io::Path(output_), missing));
  }

  Output const& single_file(Run& run) {
    auto const names = io::split(page_formats, "|");
    auto const extension = io::extension_of(output_);
    auto const found = std::find(names.begin() + 1, names.end(), extension.substr(1));
    require<OptionError>(found != names.end(), "--output is '", output_,
                         "'; expected a name that ends in .tti, .txt, .png, .t42 or .srt, or for a "
                         "folder in /");
    format_ = static_cast<PageFormat>(found - names.begin());
    return run.output(output_, {extension});
  }

  /// An editor's pages have no errors to vote on.
  io::PagesByNumber gather(Run& run, teletext::Selection const& selection) {
    io::PagesByNumber pages;
    auto const keep = [&](teletext::Page const& page) { pages[page.number].push_back(page); };
    if (squash_ && !holds_edited_pages(input_.file())) {
      auto squasher = make_squasher(run, {.min_copies = min_copies_, .selection = selection});
      input_.read(run, [&](auto packets, auto confidence) { squasher.add(packets, confidence); });
      auto const summary = run.timed(Phase::compute, [&] { return squasher.finish(keep); });
      losses_ = count_left_out(run, std::ssize(summary.left_out), summary.stray_packets);
    } else {
      auto reader =
          runtime::page_reader(selection, [&](auto const& page, auto const&) { keep(page); });
      input_.read(run, [&](auto packets, auto confidence) { reader.add(packets, confidence); });
      reader.finish();
      losses_ = count_left_out(run, 0, reader.strays());
    }
    return pages;
  }

  static std::string count_lost_rows(Run& run, io::PagesByNumber const& pages) {
    std::int64_t rows = 0;
    for (auto const& [number, versions] : pages) {
      for (auto const& page : versions) rows += io::rows_left_out_of_tti(page);
    }
    run.count("rows_left_out", rows);
    if (rows == 0) return {};
    return concat("; .tti cannot hold ", counted(rows, "row"), " of data, which .t42 keeps");
  }

  void print(io::PagesByNumber const& pages) const {
    if (show_.empty())
      std::cout << "page  subcode  copies  CRC     " << (links_ ? "link\n" : "title\n");
    for (auto const& [number, versions] : pages) {
      for (auto const& page : versions) {
        auto const link = links_ ? io::editor_link(page, display_) : "";
        if (show_.empty()) {
          std::cout << fmt::format("{:X}   {:04X}     {:>6}  {:<6}  {}\n", number, page.subcode,
                                   page.copies, io::to_string(page.crc),
                                   links_ ? link : io::title_of(screen_of(page, display_)));
        } else {
          std::cout << io::shown_text(page, display_, isatty(STDOUT_FILENO) != 0) << link
                    << (links_ ? "\n" : "");
        }
      }
    }
  }

  /// Of several, page 888 or else the fullest.
  static int chosen_page(Run& run, SubtitlesByPage const& pages) {
    auto const rank = [](auto const& page) {
      return std::pair(page.first == 0x888, page.second.size());
    };
    int const chosen = std::ranges::max_element(pages, {}, rank)->first;
    std::string others;
    for (auto const& page : pages)
      others += page.first != chosen ? fmt::format(" {:X}", page.first) : "";
    if (!others.empty())
      run.progress().warn(fmt::format("these are the subtitles of page {:X}; -p gives those of:{}",
                                      chosen, others));
    return chosen;
  }

  void write_subtitles(Run& run, std::vector<int> const& wanted) const {
    require<OptionError>(wanted.size() <= 1, "subtitles come from one page, but --page names ",
                         wanted.size());
    double const rate = lines_per_second_.value_or(1);
    require<OptionError>(rate >= 1 && rate <= 1e6, "--lines-per-second is ", rate,
                         "; expected 1 to 1000000");
    auto const& output = run.output(output_, {".srt"});
    teletext::SubtitleReader reader(wanted, display_);
    runtime::StreamClock clock;
    input_.read(run, [&](auto packets, auto) {
      reader.add(packets);
      clock.add(packets);
    });
    auto const pages = by_page(reader.finish());
    require<DataError>(!pages.empty(),
                       wanted.empty() ? "no page has subtitles; -p follows any page"
                                      : fmt::format("page {:X} shows no text", wanted.front()));
    auto const times = clock.times(lines_per_second_, input_.slice().start, input_.slice().step);
    require<DataError>(times.has_value(), untimed_stream,
                       "; or if every line held a packet, give --lines-per-second");
    int const page = chosen_page(run, pages);
    output.file().write(io::srt_of(pages.at(page), times->seconds_at));
    run.count("subtitles", std::ssize(pages.at(page)));
    run.summarise(fmt::format("{} from page {:X}, timed {}",
                              counted(pages.at(page).size(), "subtitle"), page, times->source));
  }

  PacketInput input_;
  std::string output_, show_, losses_;
  PageFormat format_ = PageFormat::html;
  SelectionOptions selection_;
  teletext::DisplayOptions display_;
  int min_copies_ = 1;
  bool squash_ = true, links_ = false;
  std::optional<double> lines_per_second_;
};

}  // namespace

std::unique_ptr<Command> teletext_pages_command() { return std::make_unique<Pages>(); }

}  // namespace kernos::cli
