#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace kernos::teletext {

/// Bytes in a packet, without the run-in and framing code.
inline constexpr int packet_size = 42;

/// Lines are decoded in segments of this many, each by itself.
inline constexpr std::int64_t segment_lines = 4096;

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

/// How a recorder smears bits. With x(k) = 1 or -1 for the bit sent k places later, a bit's level
/// on a scale of 0 to 255 is constant + the sum over k from -4 of single x(k),
/// adjacent x(k) x(k + 1) and apart x(k) x(k + 2). The defaults are those of a VHS recorder.
struct ChannelModel {
  double constant = 130.8;
  std::array<double, 8> single{-1.3, 3.6, -8.3, 12.9, 53.7, 20.3, -8.8, -3.0};
  std::array<double, 7> adjacent{-0.5, -0.1, 2.5, -6.4, 2.9, 2.7, -1.5};
  std::array<double, 6> apart{-1.1, 4.5, -0.8, -7.4, 1.3, 0.7};
};

enum class Mode {
  deconvolve,  ///< for tape
  slice,       ///< threshold each bit, as vhs-teletext does: for clean signals
};

/// The defaults describe a bt8x8 card.
struct DeconvolveOptions {
  double sample_rate = 35468950;  ///< Hz
  /// The samples [begin, end) in which the run-in starts.
  int line_start_begin = 60, line_start_end = 130;
  Mode mode = Mode::deconvolve;
  bool eight_bit = false;  ///< rows 1 to 25 hold any bytes, not only those of odd parity
  int extra_roll = 0;      ///< eighths of a bit to add to each start, with tables or in slicing
  ChannelModel model{};    ///< where the adaptive decoder starts from
};

/// What became of a line.
enum class Verdict : std::uint8_t {
  packet,
  blank,        ///< nothing rises in the start range
  no_preamble,  ///< something does, but it is not the start of a packet
  no_fit,       ///< what follows is not teletext, or is too damaged
};

struct Summary {
  std::array<std::int64_t, 4> lines{};  ///< by Verdict
  /// Over the packets, or 0 without any: the sample at which they start, and the sample rate in Hz
  /// that their bits imply. Only the adaptive decoder measures the rate.
  double mean_start = 0, sample_rate = 0;

  std::int64_t count(Verdict verdict) const { return lines[static_cast<std::size_t>(verdict)]; }
  std::int64_t packets() const { return count(Verdict::packet); }
};

}  // namespace kernos::teletext

namespace kernos::detail::teletext {
using namespace kernos::teletext;
}
