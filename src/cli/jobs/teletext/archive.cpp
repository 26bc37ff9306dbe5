// From captures to a site for each recording. Each capture is decoded into a scratch file, and cut
// where the service or the date changes. The stretches of one service and date are then squashed
// together, wherever they lie.

#include <cerrno>
#include <cstring>

#include <fmt/format.h>

#include "cli/jobs/teletext/decoder.hpp"
#include "cli/jobs/teletext/page_files.hpp"
#include "io/base/scratch_file.hpp"
#include "io/teletext/subtitles.hpp"

namespace kernos::cli {
namespace {

using Bytes = std::span<std::uint8_t const>;

/// The packets of one input, which wait in the output's folder.
class Tape {
 public:
  Tape(std::string name, io::Path const& folder)
      : name_(std::move(name)), folder_(folder), packets_(folder), confidence_(folder) {}

  void add(Bytes packets, Bytes confidence) {
    bool const written =
        packets_.append(std::as_bytes(packets)) && confidence_.append(std::as_bytes(confidence));
    io::require_in(folder_, written, "a scratch file cannot be written: ", std::strerror(errno));
    if (!lines_a_second) clock_.add(packets);
  }

  void finish() { times = clock_.times(lines_a_second); }
  std::string const& name() const { return name_; }

  void read(teletext::Recording const& stretch, UsePackets const& use) const {
    constexpr std::int64_t block = 4096;
    for (std::int64_t first = stretch.begin; first < stretch.end; first += block) {
      std::vector<std::uint8_t> packets(std::min(block, stretch.end - first) * packet_size);
      std::vector<std::uint8_t> confidence(confidence_.size() > 0 ? packets.size() : 0);
      packets_.read(first * packet_size, std::as_writable_bytes(std::span(packets)));
      confidence_.read(first * packet_size, std::as_writable_bytes(std::span(confidence)));
      use(packets, confidence);
    }
  }

  io::ArchiveEntry::Source describe(teletext::Recording const& stretch) const {
    auto const time = [&](std::int64_t place) {
      if (!times) return concat("packet ", place);
      auto const seconds = static_cast<std::int64_t>(times->seconds_at(place));
      return fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    };
    return {io::Path(name_).filename().string(), time(stretch.begin) + " to " + time(stretch.end)};
  }

  std::optional<double> lines_a_second;  // of a capture
  std::optional<runtime::StreamTimes> times;

 private:
  std::string name_;
  io::Path folder_;
  io::ScratchFile packets_, confidence_;
  runtime::StreamClock clock_;
};

struct Stretch : teletext::Recording {
  Tape const* tape;
};

/// Its stretches, in order.
using Service = std::vector<Stretch>;

class Archive : public Command {
 public:
  About about() const override {
    return {"teletext archive", "Make a site and editors' files for each recording on a tape",
            "kernos teletext archive tape.vbi -o archive"};
  }

  void declare(Options& options) override {
    options.input("captures", captures_, ".vbi or .tbc files, or their .flac; or .t42 or .t42c")
        .positional()
        .taking(Option::Many::together)
        .required();
    options.output(output_, "The folder").required().placeholder = "DIR";
    options.table(display_);
    options
        .add("min_copies", squash_.min_copies,
             "Leave out pages seen less often; -1 chooses by the recording's errors and length")
        .with_letter('d');
    declare_card(options, card_);
  }

  void execute(Run& run) override {
    detail::check_ranges("kernos::teletext::SquashOptions", squash_);
    io::Path const index_file = io::Path(output_) / io::site_index_file;
    std::error_code missing;
    bool const is_there = is_regular_file(index_file, missing);
    io::require_in(index_file, !is_there || run.settings().force,
                   "already exists; give --force to add to that archive");
    PageFolder top(run, output_);
    top.file(io::site_index_file);
    io::ArchiveIndex index(output_);
    auto const names = names_in(captures_);
    for (auto const& name : names) check_input(name);
    for (auto const& name : names) add_tape(run, name);

    std::int64_t recordings = 0, pages = 0, subtitles = 0;
    for (Service const& service : services_) {
      auto const entry = write_service(run, service, index);
      if (entry.pages == 0) continue;
      index.add(entry);
      ++recordings;
      pages += entry.pages;
      subtitles += entry.subtitles;
    }
    require<DataError>(recordings > 0, "no teletext page was found");
    index.write(top.writer());
    run.count("recordings", recordings);
    run.count("pages", pages);
    run.count("subtitles", subtitles);
    std::int64_t const earlier = index.size() - recordings;
    run.summarise(
        concat(counted(recordings, "recording"), " with ", counted(pages, "page"), " and ",
               counted(subtitles, "subtitle"),
               earlier > 0 ? concat(", beside ", counted(earlier, "earlier recording")) : "",
               count_left_out(run, left_out_, strays_), "; open ", index_file.string()));
  }

 private:
  /// So that a wrong name does not end the run after hours. A pipe can be opened only once.
  static void check_input(std::string const& name) {
    std::error_code missing;
    if (is_other(io::Path(name), missing)) return;
    io::names_packets(name) ? void(io::open_input(name)) : void(io::open_capture(name));
  }

  void add_tape(Run& run, std::string const& name) {
    Tape& tape = tapes_.emplace_back(name, output_);
    teletext::RecordingFinder finder(display_);
    auto const add = [&](Bytes packets, Bytes confidence) {
      tape.add(packets, confidence);
      finder.add(packets);
    };
    if (io::names_packets(name)) {
      read_packets(run, name, add);
    } else {
      decode(run, name, tape, add);
    }
    tape.finish();
    for (auto const& found : run.timed(Phase::compute, [&] { return finder.finish(); })) {
      auto const same = std::ranges::find_if(services_, [&](Service const& service) {
        Stretch const& first = service.front();
        return first.title == found.title && first.date == found.date &&
               first.network == found.network;
      });
      (same != services_.end() ? *same : services_.emplace_back()).push_back({found, &tape});
    }
  }

  void decode(Run& run, std::string const& name, Tape& tape, UsePackets const& use) const {
    DecoderSetup setup{.card = io::card_for(name, card_), .with_confidence = true};
    io::InputStream in = io::open_capture(name);
    auto const found = find_layout(run, in, setup.card);
    tape.lines_a_second = setup.card.lines_a_second();
    std::int64_t const first_end = (setup.card.first_used + 1) * setup.card.line_bytes();
    if (std::ssize(in.peek(0, first_end)) < first_end)
      return run.progress().warn(concat(in.name(), ": has no whole line, and was skipped"));
    io::CaptureReader reader(in, setup.card, {});
    teletext::Summary summary;
    decode_capture(run, setup, in, reader, [&](Decoded const& batch) {
      summary.add(batch.summary);
      with_gaps_filled(batch, [&](Bytes packets, Bytes, Bytes trust) { use(packets, trust); });
    });
    if (auto const text = diagnose(run, in, setup.card, summary, found); !text.empty())
      run.progress().warn(concat(in.name(), ": ", text));
  }

  io::PagesByNumber squash(Run& run, Service const& service,
                           teletext::SquashSummary& summary) const {
    auto squasher = make_squasher(run, squash_);
    for (Stretch const& stretch : service) {
      stretch.tape->read(stretch,
                         [&](Bytes packets, Bytes trust) { squasher.add(packets, trust); });
      squasher.cut();
    }
    io::PagesByNumber pages;
    summary =
        squasher.finish([&](teletext::Page const& page) { pages[page.number].push_back(page); });
    return pages;
  }

  /// Writes the packets as they came, and the subtitles with the times of their tape. Returns the
  /// number of those.
  std::int64_t write_streams(Run& run, Service const& service, PageFolder& folder,
                             io::Site& site) const {
    auto const& file = folder.file(site.files.emplace_back("stream.t42")).file();
    std::ofstream out(file.path(), std::ios::binary);
    std::int64_t count = 0;
    for (std::size_t i = 0; i < service.size(); ++i) {
      Stretch const& stretch = service[i];
      teletext::SubtitleReader reader({}, display_);
      stretch.tape->read(stretch, [&](Bytes packets, Bytes) {
        out.write(reinterpret_cast<char const*>(packets.data()), std::ssize(packets));
        reader.add(packets);
      });
      io::require_in(file.target(), out.flush().good(),
                     "cannot be written: ", std::strerror(errno));
      for (auto const& [page, subtitles] : by_page(reader.finish())) {
        auto const& times = stretch.tape->times;
        if (!times) {
          run.progress().warn(fmt::format("{}: page {:X} gets no .srt file: {}",
                                          stretch.tape->name(), page, untimed_stream));
          continue;
        }
        site.files.push_back(
            fmt::format("subtitles-{:X}{}.srt", page, i > 0 ? concat("-", i + 1) : ""));
        folder.writer()(site.files.back(), io::srt_of(subtitles, [&](std::int64_t place) {
                          return times->seconds_at(stretch.begin + place);
                        }));
        count += std::ssize(subtitles);
      }
    }
    return count;
  }

  /// Nothing is written if it has no pages.
  io::ArchiveEntry write_service(Run& run, Service const& service, io::ArchiveIndex const& index) {
    teletext::SquashSummary summary;
    auto const pages = run.timed(Phase::compute, [&] { return squash(run, service, summary); });
    left_out_ += std::ssize(summary.left_out);
    strays_ += summary.stray_packets;
    Stretch const& first = service.front();
    io::ArchiveEntry entry{.title = first.title,
                           .date = first.date,
                           .pages = std::ssize(pages),
                           .left_out = std::ssize(summary.left_out)};
    if (pages.empty()) return entry;
    for (Stretch const& stretch : service) entry.sources.push_back(stretch.tape->describe(stretch));
    entry.folder = index.folder_for(entry);
    io::Path const path = io::Path(output_) / entry.folder;
    run.timed(Phase::write, [&] {
      PageFolder folder(run, path);
      io::Site site{pages, display_,
                    entry.shown_title() + (first.date.empty() ? "" : ", " + first.date), true};
      write_pages(folder.file(site.files.emplace_back("pages.t42")), PageFormat::t42,
                  all_versions(pages), display_);
      folder.writer()(site.files.emplace_back("left_out.csv"), io::csv_of(summary.left_out));
      entry.subtitles = write_streams(run, service, folder, site);
      PageFolder(run, path / "tti").add_pages(PageFormat::tti, pages, display_);
      io::write_site(site, folder.writer());
    });
    return entry;
  }

  std::string captures_, output_;
  teletext::DisplayOptions display_;
  teletext::SquashOptions squash_;
  teletext::CaptureOptions card_;
  std::list<Tape> tapes_;
  std::vector<Service> services_;
  std::int64_t left_out_ = 0, strays_ = 0;
};

}  // namespace

std::unique_ptr<Command> teletext_archive_command() { return std::make_unique<Archive>(); }

}  // namespace kernos::cli
