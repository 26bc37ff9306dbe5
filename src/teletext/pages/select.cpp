// Chooses which voted versions to output. The page CRC is the strongest evidence: copies that pass
// it form a candidate of their own, and candidates that state the CRC of one that passes are merged
// into it. A page is dropped as misaddressed if it repeats one with a similar number and at least
// three times the copies.

#include "teletext/pages/select.hpp"

#include <map>
#include <string>
#include <utility>

#include "core/check.hpp"
#include "teletext/pages/vote_packet.hpp"

namespace kernos::detail::teletext {
namespace {

/// A misaddressed page has at most this share of the copies of the page that it repeats.
constexpr double misaddressed_share = 1.0 / 3;

struct Candidate {
  Slots slots;
  std::int64_t copies, position;
  Crc crc;

  Candidate(Slots const& voted, Copies const& from)
      : slots(voted),
        copies(std::ssize(from)),
        position(from[0]->source->position),
        crc(check_crc(voted)) {}

  int stated_crc() const {
    auto const& links = slots[crc_slot];
    return links ? (*links)[40] << 8 | (*links)[41] : -1;
  }
};

Slots slots_of(Page const& page) {
  Slots slots;
  for (std::size_t at = 0; at < page.packets.size(); at += packet_size)
    std::copy_n(&page.packets[at], packet_size,
                slots[slot_of(address_of(&page.packets[at]))].emplace().begin());
  return slots;
}

/// A copy that passes its own CRC is a version, however seldom it comes. The other copies are voted
/// on, unless the outcome fails where some copy has passed.
void add_candidates(Version const& version, TextModel const& model, Slots const* pooled,
                    std::vector<Candidate>& found) {
  Candidate whole(vote(version, model, pooled), version.copies);
  std::map<std::uint16_t, Copies> proven;
  for (Copy const* const copy : version.copies) {
    Slots const own = slots_of(*copy->source);
    if (check_crc(own) == Crc::passed &&
        (whole.crc != Crc::passed || crc_of(own) != whole.stated_crc()))
      proven[crc_of(own)].push_back(copy);
  }
  for (auto const& [crc, copies] : proven) {
    found.emplace_back(vote({copies, {}}, model), copies);
    whole.copies -= std::ssize(copies);
  }
  if (whole.copies > 0 && (whole.crc == Crc::passed || proven.empty())) {
    found.push_back(whole);
  } else {
    found.back().copies += whole.copies;
  }
}

/// Versions that state the CRC of one that passes differ from it only by noise.
void merge_damaged(std::vector<Candidate>& found) {
  for (Candidate& valid : found) {
    for (Candidate& other : found) {
      if (&other == &valid || valid.crc != Crc::passed || valid.copies == 0 ||
          other.stated_crc() != valid.stated_crc())
        continue;
      // The CRC leaves out the rows after 25.
      if (other.crc == Crc::passed &&
          !std::equal(&other.slots[26], other.slots.end(), &valid.slots[26]))
        continue;
      valid.position = std::min(valid.position, other.position);
      valid.copies += std::exchange(other.copies, 0);
    }
  }
}

bool shows_own_number(Page const& page) {
  std::string text;
  for (int byte = header_text; byte < header_clock; ++byte)
    text += static_cast<char>(page.packets[byte] & 0x7F);
  return text.find(concat(std::hex, std::uppercase, page.number)) != std::string::npos;
}

bool repeats(Page const& suspect, Page const& real) {
  if (suspect.number != real.number && shows_own_number(suspect)) return false;
  Slots const own = slots_of(suspect), other = slots_of(real);
  if (suspect.crc == Crc::passed && real.crc == Crc::passed) return crc_of(own) == crc_of(other);
  Similarity similarity;
  for (int row = 1; row <= last_text_row; ++row) {
    auto const &a = own[row], &b = other[row];
    if (a && b) similarity.add(*a, *b);
  }
  return similarity.same > 0 && similarity.dissimilarity() < 0.12;
}

}  // namespace

void add_versions(std::span<Transmission const> transmissions, TextModel const& model,
                  int min_copies, std::vector<Page>& pages) {
  std::vector<Copy> const copies(transmissions.begin(), transmissions.end());
  std::vector<Candidate> kept;
  for (Copies const& group : group_by_content(copies)) {
    bool const reliable = group.size() >= 3 || std::ranges::any_of(group, [](Copy const* copy) {
                            return !copy->source->doubtful;
                          });
    if (std::ssize(group) < min_copies || !reliable) continue;
    auto const versions = split_into_versions(group);
    auto const pooled =
        versions.size() > 1 ? std::optional(vote({group, {}}, model)) : std::nullopt;
    std::vector<Candidate> found;
    for (Version const& version : versions)
      add_candidates(version, model, pooled ? &*pooled : nullptr, found);
    merge_damaged(found);
    // A page that changes too often for any version to count still shows its commonest.
    Candidate const* const commonest = &*std::ranges::max_element(found, {}, &Candidate::copies);
    for (Candidate const& candidate : found) {
      if (candidate.copies >= std::max(min_copies, 1) || &candidate == commonest)
        kept.push_back(candidate);
    }
  }
  merge_damaged(kept);
  std::ranges::sort(kept, {}, &Candidate::position);

  std::size_t const earlier = pages.size();
  for (Candidate const& candidate : kept) {
    if (candidate.copies == 0) continue;
    Page page = page_of(transmissions[0].key, candidate.slots, candidate.copies);
    auto const same = std::find_if(pages.begin(), pages.begin() + earlier, [&](Page const& other) {
      return std::ranges::equal(std::span(page.packets).subspan(packet_size),
                                std::span(other.packets).subspan(packet_size));
    });
    if (same != pages.begin() + earlier) {
      same->copies += page.copies;
    } else if (page.packets.size() > packet_size) {
      pages.push_back(std::move(page));
    }
  }
}

void count_text(std::span<Transmission const> transmissions, TextModel const& model,
                TextCounts& counts) {
  std::vector<Copy> const copies(transmissions.begin(), transmissions.end());
  for (Copies const& group : group_by_content(copies)) {
    for (Version const& version : split_into_versions(group)) {
      for (int row = 1; row <= last_text_row; ++row) {
        auto packets = packets_in(version.copies, row);
        if (packets.size() < 3) continue;
        Bytes const voted = vote_packet(packets, {1, row, 0}, model).bytes;
        std::erase_if(packets, [&](Received const* packet) {
          return !Similarity(packet->bytes, voted).similar();
        });
        counts.add(voted, packets);
      }
    }
  }
}

void drop_misaddressed(std::vector<Page>& pages) {
  std::map<PageKey, double> copies;
  for (Page const& page : pages)
    copies[{page.number, page.subcode}] += static_cast<double>(page.copies);
  std::map<int, std::multimap<double, Page const*, std::greater<>>> by_number;
  for (Page const& page : pages)
    by_number[page.number].emplace(copies[{page.number, page.subcode}], &page);

  auto const is_misaddressed = [&](Page const& page) {
    double const needed = copies[{page.number, page.subcode}] / misaddressed_share;
    for (auto const& [number, others] : by_number) {
      int const change = number ^ page.number;
      if (((change & 0xF00) != 0) + ((change & 0xF0) != 0) + ((change & 0xF) != 0) > 2) continue;
      for (auto other = others.begin(); other != others.end() && other->first >= needed; ++other) {
        if (repeats(page, *other->second)) return true;
      }
    }
    return false;
  };
  std::vector<bool> misaddressed(pages.size());
  std::transform(pages.begin(), pages.end(), misaddressed.begin(), is_misaddressed);
  for (std::size_t i = 0; i < pages.size(); ++i) pages[i].copies *= misaddressed[i] ? 0 : 1;
  std::erase_if(pages, [](Page const& page) { return page.copies == 0; });
}

}  // namespace kernos::detail::teletext
