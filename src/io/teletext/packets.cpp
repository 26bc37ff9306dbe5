#include "io/teletext/packets.hpp"

#include "teletext/codes.hpp"

namespace kernos::io {
namespace {

using teletext::packet_size;
using Bytes = std::span<std::uint8_t const>;

constexpr std::string_view magic = "kernos t42c\n";
constexpr std::uint8_t version = 1;

/// A place in a stream is judged by that many packets, which lie among at most that many records.
constexpr int witnesses = 32, look_ahead = 1024;

constexpr char const* to_decode =
    "; `kernos teletext archive` or `deconvolve` recovers the packets of a capture";

bool has_at(Bytes bytes, std::size_t place, std::string_view text) {
  return bytes.size() >= place + text.size() &&
         std::ranges::equal(bytes.subspan(place, text.size()), text, {}, {},
                            [](char c) { return static_cast<std::uint8_t>(c); });
}

bool is_empty(Bytes record, int record_bytes) {
  return record[0] == 0 &&
         (record_bytes == packet_size + 1 ||
          std::ranges::all_of(record.first(packet_size), [](auto byte) { return byte == 0; }));
}

/// One in 256 pairs of random bytes passes.
bool has_address(Bytes record) {
  return detail::teletext::is_hamming_codeword(record[0]) &&
         detail::teletext::is_hamming_codeword(record[1]);
}

/// How many of the first packets have an address, counted until more than `most_without` have none.
int count_addresses(Bytes bytes, int record_bytes, int most_without) {
  int with = 0, without = 0;
  for (int i = 0; i < look_ahead && std::ssize(bytes) >= record_bytes &&
                  with + without < witnesses && without <= most_without;
       ++i, bytes = bytes.subspan(record_bytes)) {
    if (!is_empty(bytes, record_bytes)) ++(has_address(bytes) ? with : without);
  }
  return with;
}

/// The byte of the first record at which packets begin, if they clearly do at only one.
std::optional<int> start_of_packets(Bytes bytes, int record_bytes) {
  std::optional<int> best;
  int most = witnesses * 3 / 4;
  for (int start = 0; start < record_bytes && start < std::ssize(bytes); ++start) {
    int const count = count_addresses(bytes.subspan(start), record_bytes, witnesses / 4);
    if (count >= most) best = count > most ? std::optional(start) : std::nullopt;
    most = std::max(most, count);
  }
  return best;
}

bool names_capture(Path const& file) {
  auto const extension = extension_of(file);
  return extension == ".vbi" || extension == ".tbc" || extension == ".flac";
}

}  // namespace

bool names_packets(Path const& file) {
  return extension_of(file) == ".t42" || extension_of(file) == ".t42c";
}

bool holds_packets(InputStream& in) {
  auto const head = in.peek(0, std::int64_t{look_ahead} * packet_size);
  return names_packets(in.name()) || has_at(head, 0, magic) ||
         start_of_packets(head, packet_size) == 0;
}

void refuse_containers(InputStream& in) {
  struct Container {
    std::size_t place;
    std::string_view mark;
    char const* kind;
  };
  constexpr char const* video =
      "a video, which has no samples of the blanking lines; expected a .vbi or .tbc capture";
  constexpr std::array<Container, 7> containers{{
      {0, "\x1F\x8B\x08", "compressed with gzip; unpack it, or pipe it in with `gzip -dc`"},
      {0, "\x28\xB5\x2F\xFD", "compressed with zstd; unpack it, or pipe it in with `zstd -dc`"},
      {0, "\xFD\x37zXZ", "compressed with xz; unpack it, or pipe it in with `xz -dc`"},
      {0, "PK\x03\x04", "a zip file; unpack it"},
      {0, "\x1A\x45\xDF\xA3", video},
      {4, "ftyp", video},
      {8, "AVI LIST", video},
  }};
  auto const head = in.peek(0, 16);
  for (auto const& [place, mark, kind] : containers)
    require_in(in.name(), !has_at(head, place, mark), "is ", kind);
}

std::vector<std::uint8_t> confidence_header() {
  std::vector<std::uint8_t> header(2L * packet_size);
  *std::ranges::copy(magic, header.begin()).out = version;
  return header;
}

PacketReader::PacketReader(InputStream& in, Slice const& slice, PacketFormat format)
    : in_(in), slice_(slice), format_(format), record_bytes_(packet_size + (format.wst ? 1 : 0)) {
  refuse_containers(in);
  require_in(in.name(), !names_capture(in.name()), "is a capture, not packets", to_decode);
  read_more(2L * packet_size);
  if (waiting_.size() <= magic.size() || !has_at(waiting_, 0, magic)) return;
  require_in(in.name(), waiting_[magic.size()] == version, "has version ",
             int{waiting_[magic.size()]}, " of the .t42c format; this Kernos reads up to version ",
             int{version});
  record_bytes_ = 2 * packet_size;
  waiting_.clear();
}

std::int64_t PacketReader::total() const {
  return slice_.count(in_.size().value_or(0) / record_bytes_ - (has_confidence() ? 1 : 0));
}

void PacketReader::read_more(std::int64_t bytes) {
  auto const had = std::ssize(waiting_);
  waiting_.resize(had + bytes);
  waiting_.resize(had + in_.read(&waiting_[had], bytes));
}

/// Counts the record that the bytes begin with. If it is none, returns how far off the next one is.
std::int64_t PacketReader::find_next(Bytes bytes) {
  if (format_.as_is || is_empty(bytes, record_bytes_)) return 0;
  run_ = has_address(bytes) ? run_ + 1 : 0;
  longest_run_ = std::max(longest_run_, run_);
  ++(run_ > 0 ? addressed_ : unaddressed_);
  if (run_ > 0 || count_addresses(bytes, record_bytes_, witnesses) > witnesses / 4) return 0;
  return start_of_packets(bytes, record_bytes_).value_or(0);
}

bool PacketReader::read(std::vector<std::uint8_t>& packets, std::vector<std::uint8_t>& confidence) {
  packets.clear();
  confidence.clear();
  std::int64_t const wanted = slice_.count(Slice::endless);
  while (packets.empty() && count_ < wanted) {
    read_more(4096L * record_bytes_);
    std::int64_t const least = std::int64_t{in_.ended() ? 1 : look_ahead} * record_bytes_;
    Bytes rest = waiting_;
    while (std::ssize(rest) >= least && count_ < wanted) {
      if (std::int64_t const skipped = find_next(rest); skipped > 0) {
        rest = rest.subspan(skipped);
        ++slips_;
        continue;
      }
      auto const record = rest.begin();
      rest = rest.subspan(record_bytes_);
      if (records_++ != slice_.at(count_)) continue;
      ++count_;
      packets.insert(packets.end(), record, record + packet_size);
      if (has_confidence())
        confidence.insert(confidence.end(), record + packet_size, record + record_bytes_);
      if (record_bytes_ == packet_size + 1 && *record == 0)
        std::fill(packets.end() - packet_size, packets.end(), 0);
    }
    waiting_.erase(waiting_.begin(), waiting_.end() - std::ssize(rest));
    if (in_.ended()) break;
  }
  if (!packets.empty()) return true;
  // A capture gives up to 1 in 60 by chance, and the slicer on a worn tape 1 in 13.
  bool const has_few = unaddressed_ > 24 * addressed_ + witnesses && longest_run_ < witnesses / 2;
  require_in(in_.name(), !has_few, "does not hold packets, since ", unaddressed_, " of ",
             addressed_ + unaddressed_, " have no valid address", to_decode);
  return false;
}

}  // namespace kernos::io
