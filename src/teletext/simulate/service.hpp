#pragma once

// A made-up teletext service: a cycle of pages in three magazines at once, with page CRCs, a page
// whose figures change, subtitles on page 888, and rows 26 and 30.

#include <deque>

#include "teletext/pages/transmission.hpp"

namespace kernos::detail::teletext {

class Service {
 public:
  Service(int pages, std::uint64_t seed) : pages_(pages), seed_(seed) {}

  /// The packet for a line that is sent at that time.
  Bytes next(double seconds);

 private:
  struct Magazine {
    int number;
    std::int64_t sent = 0;  // pages
    std::deque<Bytes> queue{};
  };

  Slots next_page(Magazine& magazine, double seconds);

  int pages_;
  std::uint64_t seed_;
  std::array<Magazine, 3> magazines_{{{1}, {2}, {8}}};
  std::int64_t turn_ = 0, subtitles_ = 0, service_data_packets_ = 0;
};

}  // namespace kernos::detail::teletext
