#pragma once

#include <cstdint>
#include <vector>

namespace kernos::teletext {

/// Bytes in a packet, without the run-in and framing code.
inline constexpr int packet_size = 42;

/// Patterns of bit levels, each labelled with the byte that it stands for: the content of a .dat
/// file.
struct PatternSet {
  int width = 0;
  int start = 0, end = 0;              ///< the window that counts
  std::vector<std::uint8_t> patterns;  ///< [labels.size(), width]
  std::vector<std::uint8_t> labels;
};

/// The three sets that compatible mode matches against; each is 24 wide.
struct Tables {
  PatternSet hamming, parity, full;
};

}  // namespace kernos::teletext
