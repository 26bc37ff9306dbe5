#pragma once

#include <algorithm>

#include <kernos/types/teletext.hpp>

namespace kernos::detail::teletext {

inline void add_summary(Summary& total, Summary const& part) {
  for (std::size_t i = 0; i < total.lines.size(); ++i) total.lines[i] += part.lines[i];
  double const share = static_cast<double>(part.packets()) /
                       static_cast<double>(std::max<std::int64_t>(total.packets(), 1));
  total.mean_start += share * (part.mean_start - total.mean_start);
  total.sample_rate += share * (part.sample_rate - total.sample_rate);
}

}  // namespace kernos::detail::teletext
