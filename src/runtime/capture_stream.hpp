#pragma once

// Decodes a capture batch by batch, while the next batch is read and copied.

#include <future>

#include "core/ranks/ranks.hpp"
#include "io/teletext/capture.hpp"
#include "runtime/teletext.hpp"

namespace kernos::runtime {

struct DecoderSetup {
  Card card;
  teletext::DeconvolveOptions options{};  // the card has the rate and the start range
  teletext::Tables const* tables = nullptr;
  bool with_confidence = false, with_levels = false, uncoded = false;
};

/// In host memory.
struct Decoded {
  std::vector<std::uint8_t> packets, verdicts, confidence;
  std::vector<float> levels;
  teletext::Summary summary;
  io::CaptureReader::Place place;  // of the reader, after these lines
};

/// Ranks take the batches in turn. All of it is collective, and rank 0 gets what all have found.
class CaptureStream {
 public:
  CaptureStream(Backend const& backend, detail::Ranks& ranks, DecoderSetup const& setup,
                io::CaptureReader& reader);

  /// Waits for the next batch, and returns whether there is one. The reader may be used after the
  /// last.
  bool read();
  void decode();
  Decoded const& batch() const { return batch_; }

 private:
  std::int64_t fill(int buffer);

  Backend const& backend_;
  detail::Ranks& ranks_;
  DecoderSetup setup_;
  io::CaptureReader& reader_;
  std::unique_ptr<Deconvolver> deconvolver_;
  io::CaptureReader::Place done_;
  std::int64_t batch_lines_, next_line_, lines_ = 0;
  std::unique_ptr<detail::Staging> staging_;
  int buffer_ = 1;
  Decoded batch_;
  std::future<std::int64_t> next_;  // last, so that its thread ends before what it uses
};

/// The layout in which a sample of the capture decodes best; see detail::teletext::find_card.
Trial find_card(Backend const& backend, io::InputStream& in, Card const& given);

}  // namespace kernos::runtime
