#pragma once

// The parts of a Screen that need no painting.

#include <kernos/teletext_display.hpp>

#include "teletext/pages/transmission.hpp"

namespace kernos::detail::teletext {

/// As Screen::character_set, and it throws as screen_of does.
int character_set_of(Page const& page, DisplayOptions const& options);

/// As Screen::links, from the packet X/27/0.
std::array<int, 6> links_in(Bytes const& packet);

}  // namespace kernos::detail::teletext
