#pragma once

// Which of the voted versions are real pages.

#include "teletext/pages/voting.hpp"

namespace kernos::detail::teletext {

/// Adds the versions of one page and subcode that these transmissions show.
void add_versions(std::span<Transmission const> transmissions, TextModel const& model,
                  int min_copies, std::vector<Page>& pages);

/// Adds the rows of these transmissions of one page, and their votes.
void count_text(std::span<Transmission const> transmissions, TextModel const& model,
                TextCounts& counts);

/// Removes the pages that only repeat a far commoner one under a slightly wrong number.
void drop_misaddressed(std::vector<Page>& pages);

}  // namespace kernos::detail::teletext
