#include "runtime/capture_stream.hpp"

#include <utility>

namespace kernos::runtime {
namespace {

using detail::row_major_ref;
using teletext::packet_size;
using teletext::segment_lines;

std::unique_ptr<Deconvolver> deconvolver_for(Backend const& backend, DecoderSetup const& setup) {
  return make_deconvolver(backend, setup.card.line_length, for_card(setup.card, setup.options),
                          setup.tables, setup.uncoded);
}

/// `lines` is in the back end's memory.
void decode_lines(Backend const& backend, Deconvolver& deconvolver, DecoderSetup const& setup,
                  void const* lines, std::int64_t n, Decoded& result) {
  auto transfers = backend.transfers();
  auto const output = [&](auto& values, Shape const& shape, bool wanted = true) {
    values.resize(wanted ? detail::product(shape) : 0);
    return wanted ? transfers.out(row_major_ref(values.data(), shape)) : ArrayRef{};
  };
  result.summary = deconvolver.decode(
      row_major_ref(lines, setup.card.type, {n, setup.card.line_length}),
      output(result.packets, {n, packet_size}), output(result.verdicts, {n}),
      output(result.confidence, {n, packet_size}, setup.with_confidence),
      output(result.levels, {n, detail::teletext::line_bits}, setup.with_levels));
  transfers.fetch_outputs();
}

/// Whole segments: enough to fill the processors, within 64 MB.
std::int64_t batch_lines(Backend const& backend, Card const& card, std::int64_t total) {
  std::int64_t const most =
      std::max<std::int64_t>((64 << 20) / card.line_bytes() / segment_lines, 1);
  std::int64_t const segments = backend.place == Place::host
                                    ? std::clamp<std::int64_t>(backend.threads() / 2, 1, most)
                                    : most;
  return segment_lines *
         (total > 0 ? std::min(segments, (total - 1) / segment_lines + 1) : segments);
}

}  // namespace

CaptureStream::CaptureStream(Backend const& backend, detail::Ranks& ranks,
                             DecoderSetup const& setup, io::CaptureReader& reader)
    : backend_(backend),
      ranks_(ranks),
      setup_(setup),
      reader_(reader),
      deconvolver_(deconvolver_for(backend, setup)),
      done_(reader.place),
      batch_lines_(ranks.min(batch_lines(
          backend, setup.card, detail::Share{0, ranks.size()}.of(reader.total()).size()))),
      next_line_(done_.lines + ranks.rank() * batch_lines_),
      staging_(make_staging(backend, batch_lines_ * setup.card.line_bytes())),
      next_(std::async(std::launch::async, [this] { return fill(0); })) {}

/// A segment at a time, so that one is copied while the next is read.
std::int64_t CaptureStream::fill(int buffer) {
  std::int64_t const bytes = setup_.card.line_bytes();
  reader_.place = {std::exchange(next_line_, next_line_ + ranks_.size() * batch_lines_)};
  std::int64_t count = 0;
  for (std::int64_t n = segment_lines; n == segment_lines && count < batch_lines_; count += n) {
    n = reader_.read(staging_->entry(buffer) + count * bytes, segment_lines);
    staging_->send(buffer, count * bytes, (count + n) * bytes);
  }
  staging_->wait();
  return count;
}

bool CaptureStream::read() {
  if (next_.valid()) {
    lines_ = next_.get();
    buffer_ = 1 - buffer_;
    batch_.place = reader_.place;
    if (ranks_.min(lines_) == batch_lines_)
      next_ = std::async(std::launch::async, [this, buffer = 1 - buffer_] { return fill(buffer); });
    if (ranks_.max(lines_) > 0) return true;
  }
  reader_.place = done_;
  return false;
}

void CaptureStream::decode() {
  decode_lines(backend_, *deconvolver_, setup_, staging_->data(buffer_), lines_, batch_);
  for (auto* const list : {&batch_.packets, &batch_.verdicts, &batch_.confidence})
    *list = ranks_.gather(std::move(*list));
  auto const parts =
      ranks_.gather(std::vector(lines_ > 0 ? 1 : 0, std::pair(batch_.summary, batch_.place)));
  batch_.summary = {};
  for (auto const& [summary, place] : parts) {
    batch_.summary.add(summary);
    done_.append(place);
  }
  batch_.place = done_;
}

Trial find_card(Backend const& backend, io::InputStream& in, Card const& given) {
  auto const sample = in.sample();
  return detail::teletext::find_card(
      given, sample.bytes, sample.position, [&](Card const& card, auto lines) {
        DecoderSetup const setup{.card = card, .with_confidence = true};
        auto transfers = backend.transfers();
        Decoded decoded;
        decode_lines(backend, *deconvolver_for(backend, setup), setup,
                     transfers.in(row_major_ref(lines.data(), {std::ssize(lines)})).data,
                     std::ssize(lines) / card.line_bytes(), decoded);
        return Trial{card, decoded.summary,
                     std::accumulate(decoded.confidence.begin(), decoded.confidence.end(), 0.0)};
      });
}

}  // namespace kernos::runtime
