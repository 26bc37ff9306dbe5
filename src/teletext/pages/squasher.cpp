// Squashing: from a stream of packets to one clean copy of each version of each page. add()
// assembles the transmissions, spools them to a temporary file and indexes them by page. finish()
// learns a model of the text and its errors from a sample, votes on one page at a time, and last
// drops the misaddressed pages.

#include <map>

#include "core/options.hpp"
#include "teletext/pages/select.hpp"
#include "teletext/pages/spool.hpp"
#include "teletext/pages/vote_packet.hpp"

namespace kernos {
namespace detail::teletext {

struct SquashState {
  using UsePage = std::function<void(Page const&)>;
  using UsePacket = std::function<void(std::span<std::uint8_t const>)>;

  /// More copies than this add nothing to a vote, so they are taken in parts.
  static constexpr std::size_t most_copies = 1000;

  struct Entry {
    std::int64_t first, position;
    std::uint32_t count;
    bool doubtful;
  };

  explicit SquashState(SquashOptions const& given)
      : options(given),
        assembler(
            given.selection, given.compatible, [this](Transmission&& closed) { store(closed); },
            [this](Received const& packet) { store_non_page(packet); }) {}

  void store(Transmission const& transmission) {
    if (transmission.packets.size() < 2) return;
    auto& entries = index[transmission.key];
    if (entries.empty()) order.push_back(transmission.key);
    entries.push_back({pages.size(), transmission.position,
                       static_cast<std::uint32_t>(transmission.packets.size()),
                       transmission.doubtful});
    pages.append(transmission.packets);
  }

  void store_non_page(Received const& packet) {
    if (!options.selection.pages.empty() || !options.selection.subcodes.empty()) return;
    Address const address = address_of(packet.bytes.data());
    if (address.row > 29) return data.append({&packet, 1});
    auto& copies = magazine_rows[{address.magazine, address.designation}];
    if (copies.size() < most_copies) copies.push_back(packet);
  }

  std::vector<Transmission> load(PageKey const& key, std::span<Entry const> entries) const {
    std::vector<Transmission> copies;
    for (Entry const& entry : entries)
      copies.push_back({key, entry.position, entry.doubtful, pages.read(entry.first, entry.count)});
    return copies;
  }

  /// Votes on a sample of the pages, learns from the outcome, and does so again.
  TextModel learn_text() const {
    constexpr std::size_t sample_pages = 200, sample_copies = 12, rounds = 3;
    auto const repeated = [](auto const& page) { return page.second.size() >= 3; };
    std::size_t const step = std::ranges::count_if(index, repeated) / sample_pages + 1;
    std::vector<std::vector<Transmission>> sample;
    std::size_t passed = 0;
    for (auto const& page : index) {
      std::span const entries(page.second);
      std::size_t const count = std::min(entries.size(), sample_copies);
      if (repeated(page) && passed++ % step == 0)
        sample.push_back(
            load(page.first, entries.subspan(passed % (entries.size() - count + 1), count)));
    }
    TextModel model;
    for (std::size_t round = 0; round < rounds; ++round) {
      TextCounts counts;
      for (auto const& copies : sample) count_text(copies, model, counts);
      model = TextModel(counts);
    }
    return model;
  }

  void write_compatible(UsePage const& use) const {
    for (PageKey const& key : order) {
      if (std::ssize(index.at(key)) < options.min_copies) continue;
      for (auto const& page : vote_compatible(load(key, index.at(key)), options)) use(page);
    }
  }

  void write_pages(UsePage const& use, TextModel const& model) const {
    std::vector<Page> all;
    for (auto const& [key, entries] : index) {
      if (std::ssize(entries) < options.min_copies) continue;
      std::size_t const n = entries.size(),
                        parts = 1 + n / std::max<std::size_t>(most_copies, 2L * options.min_copies);
      std::vector<Page> versions;
      for (std::size_t part = 0; part < parts; ++part) {
        std::span const some(entries.begin() + part * n / parts,
                             entries.begin() + (part + 1) * n / parts);
        add_versions(load(key, some), model, options.min_copies, versions);
      }
      std::ranges::move(versions, std::back_inserter(all));
    }
    drop_misaddressed(all);
    for (auto const& page : all) use(page);
  }

  /// Row 29 serves a whole magazine, and is voted on. Rows 30 and 31 are data, and pass as they
  /// are.
  void write_non_page(UsePacket const& use, TextModel const& model) const {
    for (auto const& [place, packets] : magazine_rows) {
      std::vector<Received const*> copies;
      for (Received const& packet : packets) copies.push_back(&packet);
      auto const voted = vote_packet(copies, {place.first, 29, place.second}, model);
      if (voted.support >= options.min_copies) use(voted.bytes);
    }
    constexpr std::int64_t block = 4096;
    for (std::int64_t first = 0; first < data.size(); first += block) {
      for (Received const& packet : data.read(first, std::min(block, data.size() - first)))
        use(packet.bytes);
    }
  }

  SquashOptions options;
  Assembler assembler;
  Spool pages, data;
  std::map<PageKey, std::vector<Entry>> index;
  std::vector<PageKey> order;  // in which their first transmissions closed
  std::map<std::pair<int, int>, std::vector<Received>> magazine_rows;
};

}  // namespace detail::teletext

namespace teletext {
namespace {

using detail::require;
constexpr char const* call = "kernos::teletext::Squasher";

}  // namespace

Squasher::Squasher(SquashOptions const& options) {
  detail::check_ranges(call, options);
  require<OptionError>(options.compatible || (options.threshold == -1 && !options.ignore_empty),
                       call,
                       ": threshold and ignore_empty are for compatible mode; the default keeps "
                       "versions apart by itself");
  state_ = std::make_unique<detail::teletext::SquashState>(options);
}

Squasher::Squasher(Squasher&&) noexcept = default;
Squasher& Squasher::operator=(Squasher&&) noexcept = default;
Squasher::~Squasher() = default;

void Squasher::add(std::span<std::uint8_t const> packets,
                   std::span<std::uint8_t const> confidence) {
  require<Error>(state_ != nullptr, call, ": the stream has ended");
  require<DataError>(packets.size() % packet_size == 0, call, ": packets has ", packets.size(),
                     " bytes; expected a multiple of 42");
  require<DataError>(confidence.empty() || confidence.size() == packets.size(), call,
                     ": confidence has ", confidence.size(), " bytes; expected none, or ",
                     packets.size());
  state_->assembler.add(packets, confidence);
}

void Squasher::finish(std::function<void(Page const&)> const& use_page,
                      std::function<void(std::span<std::uint8_t const>)> const& use_packet) {
  require<Error>(state_ != nullptr, call, ": the stream has ended");
  auto const state = std::move(state_);
  state->assembler.finish();
  if (state->options.compatible) return state->write_compatible(use_page);
  auto const model = state->learn_text();
  state->write_pages(use_page, model);
  if (use_packet) state->write_non_page(use_packet, model);
}

}  // namespace teletext
}  // namespace kernos
