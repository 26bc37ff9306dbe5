#include "cli/jobs/teletext/job.hpp"

#include <cerrno>
#include <cstring>
#include <iostream>

#include <unistd.h>

#include <kernos/io.hpp>

#include "io/base/parallel.hpp"
#include "io/teletext/tti.hpp"

namespace kernos::cli {
namespace {

int parse_hex(std::string const& text, char const* flag, int most) {
  auto const digits = std::string_view(text).substr(io::lower_case(text).starts_with("0x") ? 2 : 0);
  int value = -1;
  auto const [end, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
  require<OptionError>(error == std::errc() && end == digits.end() && value >= 0 && value <= most,
                       flag, " is '", text, "'; expected a hexadecimal number up to ", std::hex,
                       std::uppercase, most);
  return value;
}

}  // namespace

void declare_card(Options& options, teletext::CaptureOptions& card, bool is_found) {
  options.table(card);
  options.at("card").with_letter('c');
  if (is_found)
    options.at("card").help += " (default: found from the capture, or bt8x8 with those options)";
  options.at("field_range").as_pair("BEGIN,END");
  options.at("line_start_range").as_pair("BEGIN,END");
}

void SliceOptions::declare(Options& options, std::string const& unit) {
  options.add("start", start_, "The first " + unit + " to read, from 0");
  options.add("stop", stop_, "The " + unit + " to stop before");
  options.add("step", step_, "Read every Nth " + unit);
  options.add("limit", limit_, "Read at most N " + unit + "s");
}

io::Slice SliceOptions::slice() const {
  auto const checked = [](char const* flag, std::optional<std::int64_t> given, std::int64_t least) {
    std::int64_t const value = given.value_or(io::Slice::endless);
    require<OptionError>(value >= least, flag, " is ", value, "; expected ", least, " or more");
    return std::min(value, io::Slice::endless);
  };
  return {checked("--start", start_, 0), checked("--stop", stop_, start_ + 1),
          checked("--step", step_, 1), checked("--limit", limit_, 1)};
}

int parse_page_number(std::string const& text, char const* flag) {
  int const number = parse_hex(text, flag, 0x8FF);
  return number < 0x100 ? number + 0x800 : number;
}

void SelectionOptions::declare(Options& options) {
  options.table(numbers_);
  options.rebind("pages", pages_).named("page").with_letter('p').repeatable().shown_as("HEX,...");
  options.rebind("subcodes", subcodes_)
      .named("subcode")
      .with_letter('s')
      .repeatable()
      .shown_as("HEX,...");
  options.at("magazines").named("magazine").with_letter('m').repeatable();
  options.at("rows").named("row").with_letter('r').repeatable();
}

teletext::Selection SelectionOptions::selection() const {
  auto const words = [](std::string const& list) {
    return list.empty() ? std::vector<std::string>() : io::split(list, ",");
  };
  teletext::Selection selection = numbers_;
  for (auto const& word : words(pages_))
    selection.pages.push_back(parse_page_number(word, "--page"));
  for (auto const& word : words(subcodes_))
    selection.subcodes.push_back(parse_hex(word, "--subcode", 0x3F7F));
  detail::check_ranges("kernos::teletext::Selection", selection);
  return selection;
}

void PacketInput::declare(Options& options) {
  options
      .input("packets", file_,
             "A .t42, .t42c or .tti file, or a folder of .tti (default: standard input)")
      .positional();
  slice_.declare(options, "packet");
  options.add("wst", wst_, "Records have 43 bytes, and those that begin with 0 are empty");
}

std::int64_t PacketInput::read(Run& run, UsePackets const& use, bool as_is) const {
  require<OptionError>(!file_.empty() || isatty(STDIN_FILENO) == 0,
                       "expected a file of packets, or a pipe");
  std::int64_t const count = read_packets(run, file_, use, slice_.slice(), {wst_, as_is});
  run.count("packets_read", count);
  return count;
}

bool holds_edited_pages(std::string const& file) {
  std::error_code missing;
  return io::is_tti(file) || is_directory(io::Path(file), missing);
}

std::int64_t read_packets(Run& run, std::string const& file, UsePackets const& use,
                          io::Slice const& slice, io::PacketFormat format) {
  if (holds_edited_pages(file)) {
    require<OptionError>(!format.wst && slice.count(io::Slice::endless) == io::Slice::endless,
                         "--wst and slices are for a stream of packets, not for .tti");
    run.also_reads(io::tti_files(file));
    std::int64_t count = 0;
    for (auto const& page : run.timed(Phase::read, [&] { return io::load_tti(file); })) {
      use(page.magazine_packet, {});
      use(page.packets, {});
      count += std::ssize(page.packets) / packet_size;
    }
    return count;
  }
  io::InputStream in(file);
  io::PacketReader reader(in, slice, format);
  std::vector<std::uint8_t> packets, confidence;
  while (run.timed(Phase::read, [&] { return reader.read(packets, confidence); })) {
    run.timed(Phase::compute, [&] { use(packets, confidence); });
    run.progress().update("packets", reader.count(), reader.total());
  }
  if (reader.slips() > 0) {
    run.progress().warn(concat(in.name(), ": bytes are missing or extra in ",
                               counted(reader.slips(), "place"),
                               "; the packets that follow were found again"));
  }
  if (reader.leftover() > 0) {
    run.progress().warn(concat(in.name(), ": the last ", reader.leftover(),
                               " bytes are not a whole packet, and were ignored"));
  }
  return reader.count();
}

teletext::Squasher make_squasher(Run const& run, teletext::SquashOptions const& options) {
  return teletext::Squasher(options, [threads = run.file_threads()](auto count, auto const& work) {
    io::in_parallel(count, threads, work);
  });
}

std::string count_left_out(Run& run, std::int64_t pages, std::int64_t stray_packets) {
  run.count("left_out", pages);
  run.count("stray_packets", stray_packets);
  if (pages + stray_packets == 0) return {};
  return concat("; left out: ", counted(pages, "page or version", "pages or versions"), ", and ",
                counted(stray_packets, "stray packet"));
}

ByteOutput::ByteOutput(Run& run, std::string const& name,
                       std::vector<std::string> const& extensions, char const* flag)
    : name_(name.empty() ? "standard output" : name), out_(name.empty() ? std::cout : file_) {
  require<OptionError>(!name.empty() || !run.leads() || isatty(STDOUT_FILENO) == 0,
                       "the output is not text; give -o FILE", extensions.front(), ", or a pipe");
  if (name.empty()) return;
  output_ = &run.output(name, extensions, flag);
  if (run.leads()) file_.open(pending_path(), std::ios::binary);
}

void ByteOutput::require_room(std::string const& what, double bytes) const {
  if (output_ != nullptr) output_->require_room(what, bytes);
}

void ByteOutput::write(std::span<std::uint8_t const> bytes) {
  out_.write(reinterpret_cast<char const*>(bytes.data()), std::ssize(bytes));
  check();
}

void ByteOutput::flush() {
  out_.flush();
  check();
}

void ByteOutput::check() const {
  if (!out_.good()) throw FileError(concat(name_, ": cannot be written: ", std::strerror(errno)));
}

}  // namespace kernos::cli
