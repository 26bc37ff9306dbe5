#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include <kernos/detail/option.hpp>

namespace kernos::teletext {

/// Bytes in a packet, without the run-in and framing code.
inline constexpr int packet_size = 42;

/// Bytes in a packet of 525-line teletext. Zeros follow them, up to `packet_size`.
inline constexpr int short_packet_size = 34;

/// Lines are decoded in segments of this many, each by itself.
inline constexpr std::int64_t segment_lines = 4096;

/// Patterns of bit levels, each labelled with the byte that it stands for: the content of a .dat
/// file.
struct PatternSet {
  int width = 0;                       ///< The levels in a pattern.
  int start = 0,                       ///< The first level that counts.
      end = 0;                         ///< The level after the last that counts.
  std::vector<std::uint8_t> patterns;  ///< [labels.size(), width]
  std::vector<std::uint8_t> labels;    ///< The byte that each pattern stands for.
};

/// The three sets that compatible mode matches against; each is 24 wide.
struct Tables {
  PatternSet hamming,  ///< For bytes with a Hamming code.
      parity,          ///< For bytes of odd parity.
      full;            ///< For any byte.
};

/// How a recorder smears bits. With x(k) = 1 or -1 for the bit sent k places later, a bit's level
/// on a scale of 0 to 255 is constant + the sum over k from -4 of single x(k),
/// adjacent x(k) x(k + 1) and apart x(k) x(k + 2). The defaults are those of a VHS recorder.
struct ChannelModel {
  double constant = 130.8;  ///< The mean level.
  /// The weights of single bits.
  std::array<double, 8> single{-1.3, 3.6, -8.3, 12.9, 53.7, 20.3, -8.8, -3.0};
  /// The weights of the products of adjacent bits.
  std::array<double, 7> adjacent{-0.5, -0.1, 2.5, -6.4, 2.9, 2.7, -1.5};
  /// The weights of the products of bits that lie two places apart.
  std::array<double, 6> apart{-1.1, 4.5, -0.8, -7.4, 1.3, 0.7};
};

/// How levels become bits.
enum class Mode {
  deconvolve,  ///< Undoes the smearing of a tape.
  slice,       ///< Thresholds each bit, as vhs-teletext does. It suits clean signals.
};

/// The lines of the television picture.
enum class LineStandard { lines_625, lines_525 };

/// The options of a Deconvolver. The defaults describe a bt8x8 card.
struct DeconvolveOptions {
  KERNOS_OPTION(double, sample_rate, 35468950, "In Hz");
  KERNOS_OPTION(int, line_start_begin, 60, "The first sample at which the run-in may start");
  KERNOS_OPTION(int, line_start_end, 130, "The sample before which it starts");
  KERNOS_OPTION(Mode, mode, Mode::deconvolve,
                "For tape; or threshold a clean signal, as vhs-teletext does",
                .choices = "deconvolve|slice");
  KERNOS_OPTION(bool, eight_bit, false,
                "Rows 1 to 25 hold any bytes, not only those of odd parity");
  KERNOS_OPTION(int, extra_roll, 0,
                "With tables, or in slicing: eighths of a bit to add to each start", .least = -64,
                .most = 64);
  KERNOS_OPTION(LineStandard, standard, LineStandard::lines_625,
                "The lines of the picture, which set the bit rate and a packet's length",
                .choices = "625|525");
  ChannelModel model{};  ///< The model that the default decoder starts from.
};

/// The layouts of capture files that have a name. The last four hold 525-line video.
enum class CaptureCard {
  bt8x8,
  cx88,
  tbc,
  tbc_vbi,
  saa7131,
  bt8x8_ntsc,
  tbc_ntsc,
  tbc_vbi_ntsc,
  cx23885_ntsc
};

/// The layout of a capture file, which has no header: a card's, and any changes to it.
struct CaptureOptions {
  KERNOS_OPTION(CaptureCard, card, CaptureCard::bt8x8,
                "The capture's layout, which the next options change",
                .choices =
                    "bt8x8|cx88|tbc|tbc-vbi|saa7131|bt8x8-ntsc|tbc-ntsc|tbc-vbi-ntsc|"
                    "cx23885-ntsc");
  KERNOS_OPTION(std::optional<double>, sample_rate, {}, "In Hz");
  KERNOS_OPTION(double, sample_rate_adjust, 0, "Hz to add to the rate");
  KERNOS_OPTION(std::optional<int>, line_length, {}, "The samples in a line", .least = 1,
                .most = 4096);
  KERNOS_OPTION(std::optional<int>, sample_bits, {}, "8, or 16 for little-endian samples");
  KERNOS_OPTION(std::optional<int>, field_lines, {}, "The lines in a field", .least = 1,
                .most = 1024);
  KERNOS_OPTION(std::vector<int>, field_range, {}, "The lines of a field that are used");
  KERNOS_OPTION(std::vector<int>, line_start_range, {}, "The samples in which the run-in starts");
};

/// What became of a line.
enum class Verdict : std::uint8_t {
  packet,       ///< It holds a packet.
  blank,        ///< Nothing rises in the start range.
  no_preamble,  ///< Something does, but it is not the start of a packet.
  no_fit,       ///< What follows is not teletext, or is too damaged.
};

/// What became of the lines of a call. Its means are 0 if there were no packets.
struct Summary {
  std::array<std::int64_t, 4> lines{};  ///< The number of lines with each Verdict.
  double mean_start = 0,                ///< The mean sample at which the packets start.
      sample_rate = 0;  ///< The rate in Hz that their bits imply; only from the default decoder.

  /// Returns the number of lines with that verdict.
  std::int64_t count(Verdict verdict) const { return lines[static_cast<std::size_t>(verdict)]; }
  /// Returns the number of lines that hold a packet.
  std::int64_t packets() const { return count(Verdict::packet); }

  /// Takes in the summary of more lines.
  void add(Summary const& part) {
    for (std::size_t i = 0; i < lines.size(); ++i) lines[i] += part.lines[i];
    if (part.packets() == 0) return;
    double const share = static_cast<double>(part.packets()) / static_cast<double>(packets());
    mean_start += share * (part.mean_start - mean_start);
    sample_rate += share * (part.sample_rate - sample_rate);
  }
};

}  // namespace kernos::teletext

namespace kernos::detail::teletext {

using namespace kernos::teletext;

/// What a capture's lines hold. Those of a training tape may have any bytes. The other system,
/// which is NABTS on 525 lines and Antiope on 625, is decoded only to recognise it.
enum class Content { pages, training, other_system };

}  // namespace kernos::detail::teletext
