#pragma once

// Decodes a capture batch by batch, while the next batch is read and copied. Includes no Kokkos.

#include "cli/jobs/teletext/job.hpp"
#include "teletext/summary.hpp"

namespace kernos::cli {

struct DecoderSetup {
  io::Card card;
  teletext::DeconvolveOptions options{};  // the card has the rate and the start range
  teletext::Tables const* tables = nullptr;
  bool with_confidence = false, with_levels = false, uncoded = false;
};

struct Decoded {
  std::vector<std::uint8_t> packets, verdicts, confidence;
  std::vector<float> levels;
  teletext::Summary summary;
  io::CaptureReader::Place place;  // of the reader, after these lines

  bool has_packet(std::size_t line) const {
    return verdicts[line] == static_cast<int>(teletext::Verdict::packet);
  }
};

/// Calls use() for each batch, in order. Warns of a partial line, and throws if there is no line.
/// Ranks take batches in turn; then all call use(), and rank 0 has what they found.
void decode_capture(Run& run, DecoderSetup const& setup, io::InputStream& in,
                    io::CaptureReader& reader, std::function<void(Decoded const&)> const& use);

/// Lines in host memory.
Decoded decode_lines(Run& run, DecoderSetup const& setup, std::span<std::uint8_t const> lines);

using detail::teletext::add_summary;

/// Such as "20 blank, 3 without a preamble, 0 that fit no packet".
std::string describe_rejections(teletext::Summary const& summary);

/// Why a capture gave few or no packets, and the options that suit a sample of it.
std::string diagnose(Run& run, io::InputStream& in, io::Card const& card,
                     teletext::Summary const& summary);

}  // namespace kernos::cli
