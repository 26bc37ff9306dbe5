#include "cli/jobs/teletext/decoder.hpp"

#include <future>

#include <kernos/teletext.hpp>

#include "cli/app/compute.hpp"
#include "cli/app/staging.hpp"
#include "teletext/codes.hpp"

namespace kernos::cli {
namespace {

using detail::Index;
using detail::row_major_ref;
using teletext::segment_lines;

template <class E>
class Decoder {
 public:
  Decoder(E const& exec, Run& run, DecoderSetup const& setup)
      : exec_(exec), run_(run), setup_(setup) {
    auto options = setup.options;
    options.sample_rate = setup.card.sample_rate;
    options.line_start_begin = setup.card.line_start_begin;
    options.line_start_end = setup.card.line_start_end;
    engine_ = run.timed(Phase::compute, [&] {
      return detail::teletext::make_engine(exec, setup.card.line_length, options, setup.tables,
                                           setup.uncoded);
    });
  }

  /// `lines` is in the memory of E.
  void decode(void const* lines, Index n, Decoded& result) const {
    compute_on(exec_, run_, [&](Device<E>& device) {
      auto const output = [&](auto& values, detail::Shape const& shape, bool wanted = true) {
        values.resize(wanted ? n * (shape.size() > 1 ? shape[1] : 1) : 0);
        return wanted ? device.out(row_major_ref(values.data(), shape)) : io::ArrayRef{};
      };
      result.summary = detail::teletext::deconvolve(
          exec_, *engine_, row_major_ref(lines, setup_.card.type, {n, setup_.card.line_length}),
          {output(result.packets, {n, packet_size}), output(result.verdicts, {n}),
           output(result.confidence, {n, packet_size}, setup_.with_confidence),
           output(result.levels, {n, detail::teletext::line_bits}, setup_.with_levels)});
    });
  }

 private:
  E exec_;
  Run& run_;
  DecoderSetup const& setup_;
  std::shared_ptr<detail::teletext::Engine<E>> engine_;
};

/// Whole segments: enough to fill the processors, within 64 MB.
template <class E>
Index batch_lines(E const& exec, io::Card const& card, Index total) {
  Index const most = detail::max<Index>((64 << 20) / card.line_bytes() / segment_lines, 1);
  Index const lines =
      segment_lines *
      (detail::is_gpu<E> ? most : detail::clamp<Index>(exec.concurrency() / 2, 1, most));
  return total > 0 ? detail::min(lines, detail::round_up(total, segment_lines)) : lines;
}

/// Gives rank 0 the batches of all ranks as one, which goes on from `done`.
void join_batches(Ranks& ranks, Decoded& own, io::CaptureReader::Place& done) {
  for (auto* const list : {&own.packets, &own.verdicts, &own.confidence})
    *list = ranks.gather(std::move(*list));
  auto const parts =
      ranks.gather(std::vector(own.summary.lines == decltype(own.summary.lines){} ? 0 : 1,
                               std::pair(own.summary, own.place)));
  own.summary = {};
  for (auto const& [summary, place] : parts) add_summary(own.summary, summary), done.append(place);
  own.place = done;
}

template <class E>
void stream(E const& exec, Run& run, DecoderSetup const& setup, io::CaptureReader& reader,
            std::function<void(Decoded const&)> const& use) {
  Decoder<E> const decoder(exec, run, setup);
  Ranks& ranks = run.ranks();
  auto done = reader.place;
  Index const total = reader.total(), bytes = setup.card.line_bytes();
  Index const batch =
      ranks.min(batch_lines(exec, setup.card, Share{0, ranks.size()}.of(total).size()));
  Index next_line = done.lines + ranks.rank() * batch;
  detail::Staging<E> const staging(exec, batch * bytes);
  // A segment at a time, so that one is copied while the next is read.
  auto const fill = [&](int buffer) {
    reader.place = {std::exchange(next_line, next_line + ranks.size() * batch)};
    Index count = 0;
    for (Index n = segment_lines; n == segment_lines && count < batch; count += n) {
      n = reader.read(staging.entry(buffer) + count * bytes, segment_lines);
      staging.send(buffer, count * bytes, (count + n) * bytes);
    }
    staging.wait();
    return count;
  };

  Decoded result;
  auto next = std::async(std::launch::async, fill, 0);
  for (int buffer = 0; next.valid(); buffer = 1 - buffer) {
    Index const count = run.timed(Phase::read, [&] { return next.get(); });
    result.place = reader.place;
    if (ranks.min(count) == batch) next = std::async(std::launch::async, fill, 1 - buffer);
    if (ranks.max(count) == 0) break;
    decoder.decode(staging.data(buffer), count, result);
    join_batches(ranks, result, done);
    use(result);
    run.progress().update("lines", result.place.lines, total);
  }
  reader.place = done;
}

}  // namespace

void decode_capture(Run& run, DecoderSetup const& setup, io::InputStream& in,
                    io::CaptureReader& reader, std::function<void(Decoded const&)> const& use) {
  with_backend(run.backend(), [&](auto const& exec) { stream(exec, run, setup, reader, use); });
  io::require_in(in.name(), reader.place.lines > 0 || !run.leads(),
                 "has no whole line to read in its ", in.position(), " bytes; expected lines of ",
                 setup.card.line_bytes(), " bytes from a ", setup.card.name, " card");
  if (Index const leftover = run.ranks().max(reader.leftover()); leftover > 0) {
    run.progress().warn(concat(in.name(), ": the last ", leftover,
                               " bytes are not a whole line, and were ignored"));
  }
}

Decoded decode_lines(Run& run, DecoderSetup const& setup, std::span<std::uint8_t const> lines) {
  Decoded result;
  with_backend(run.backend(), [&]<class E>(E const& exec) {
    auto const copy = detail::upload(exec, "kernos::input", lines.data(), std::ssize(lines));
    Decoder<E>(exec, run, setup)
        .decode(copy.data(), std::ssize(lines) / setup.card.line_bytes(), result);
  });
  return result;
}

}  // namespace kernos::cli
