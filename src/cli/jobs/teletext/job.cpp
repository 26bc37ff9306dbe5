#include "cli/jobs/teletext/job.hpp"

#include <cerrno>
#include <cstring>
#include <iostream>

#include <unistd.h>

#include "teletext/pages/transmission.hpp"

namespace kernos::cli {
namespace {

int narrowed(std::int64_t value) {
  return static_cast<int>(std::clamp<std::int64_t>(value, -(1 << 30), 1 << 30));
}

void take_range(std::vector<std::int64_t> const& range, char const* flag, int& begin, int& end) {
  if (range.empty()) return;
  require<OptionError>(range.size() == 2, flag, " is ", io::to_string(Value(range)),
                       "; expected BEGIN,END");
  begin = narrowed(range[0]);
  end = narrowed(range[1]);
}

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

void CardOptions::declare(Options& options) {
  std::vector<std::pair<std::string, std::size_t>> cards;
  cards.reserve(io::cards.size());
  for (std::size_t i = 0; i < io::cards.size(); ++i) cards.emplace_back(io::cards[i].name, i);
  options.choice("card", card_, cards, "The capture's layout, which the next options change")
      .with_letter('c');
  options.add("sample_rate", sample_rate_, "In Hz");
  options.add("sample_rate_adjust", sample_rate_adjust_, "Hz to add to the rate");
  options.add("line_length", line_length_, "The samples in a line");
  options.add("sample_bits", sample_bits_, "8, or 16 for little-endian samples");
  options.add("field_lines", field_lines_, "The lines in a field");
  options.add("field_range", field_range_, "The lines of a field that are used")
      .as_pair("BEGIN,END");
  options.add("line_start_range", line_start_range_, "The samples in which the run-in starts")
      .as_pair("BEGIN,END");
}

io::Card CardOptions::card() const {
  io::Card card = io::cards.at(card_);
  card.sample_rate = sample_rate_.value_or(card.sample_rate) + sample_rate_adjust_;
  card.line_length = line_length_.value_or(card.line_length);
  if (sample_bits_) {
    require<OptionError>(*sample_bits_ == 8 || *sample_bits_ == 16, "--sample-bits is ",
                         *sample_bits_, "; expected 8 or 16");
    card.type = *sample_bits_ == 8 ? io::ScalarType::u8 : io::ScalarType::u16;
  }
  if (field_lines_ && *field_lines_ != card.field_lines) {
    card.field_lines = card.end_used = *field_lines_;
    card.first_used = 0;
  }
  take_range(field_range_, "--field-range", card.first_used, card.end_used);
  take_range(line_start_range_, "--line-start-range", card.line_start_begin, card.line_start_end);
  require<OptionError>(card.line_length >= 1 && card.line_length <= 4096, "--line-length is ",
                       card.line_length, "; expected 1 to 4096");
  require<OptionError>(card.field_lines >= 1 && card.field_lines <= 1024, "--field-lines is ",
                       card.field_lines, "; expected 1 to 1024");
  require<OptionError>(
      0 <= card.first_used && card.first_used < card.end_used && card.end_used <= card.field_lines,
      "--field-range is ", card.first_used, ",", card.end_used,
      "; expected 0 <= BEGIN < END <= ", card.field_lines);
  card.counts_frames &= card.line_bytes() == io::cards[card_].line_bytes() &&
                        card.field_lines == io::cards[card_].field_lines;
  return card;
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
  options.add("magazine", magazines_, "Keep these magazines, from 1 to 8")
      .with_letter('m')
      .repeatable();
  options.add("row", rows_, "Keep these rows, from 0 to 31").with_letter('r').repeatable();
  options.add("page", pages_, "Keep these pages, such as 100 or 8A0")
      .with_letter('p')
      .repeatable()
      .placeholder = "HEX,...";
  options.add("subcode", subcodes_, "Keep these subcodes")
      .with_letter('s')
      .repeatable()
      .placeholder = "HEX,...";
}

teletext::Selection SelectionOptions::selection() const {
  auto const words = [](std::string const& list) {
    return list.empty() ? std::vector<std::string>() : io::split(list, ",");
  };
  teletext::Selection selection;
  std::ranges::transform(magazines_, std::back_inserter(selection.magazines), narrowed);
  std::ranges::transform(rows_, std::back_inserter(selection.rows), narrowed);
  for (auto const& word : words(pages_))
    selection.pages.push_back(parse_page_number(word, "--page"));
  for (auto const& word : words(subcodes_))
    selection.subcodes.push_back(parse_hex(word, "--subcode", 0x3F7F));
  detail::teletext::check_selection(selection);
  return selection;
}

void PacketInput::declare(Options& options) {
  options.input("packets", file_, "A .t42 or .t42c file (default: standard input)").positional();
  slice_.declare(options, "packet");
  options.flag("wst", wst_, "Records have 43 bytes, and those that begin with 0 are empty");
}

std::int64_t PacketInput::read(Run& run, Use const& use) const {
  require<OptionError>(!file_.empty() || isatty(STDIN_FILENO) == 0,
                       "expected a file of packets, or a pipe");
  io::InputStream in(file_);
  io::PacketReader reader(in, slice_.slice(), wst_);
  std::vector<std::uint8_t> packets, confidence;
  while (run.timed(Phase::read, [&] { return reader.read(packets, confidence); })) {
    run.timed(Phase::compute, [&] { use(packets, confidence); });
    run.progress().update("packets", reader.count(), reader.total());
  }
  if (reader.leftover() > 0) {
    run.progress().warn(concat(in.name(), ": the last ", reader.leftover(),
                               " bytes are not a whole packet, and were ignored"));
  }
  run.count("packets_read", reader.count());
  return reader.count();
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
