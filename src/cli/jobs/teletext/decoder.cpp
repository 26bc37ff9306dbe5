#include "cli/jobs/teletext/decoder.hpp"

#include <cmath>

#include <fmt/format.h>

namespace kernos::cli {
namespace {

using runtime::bit_rate;
using runtime::packet_bits;
using runtime::Trial;
using teletext::Verdict;

std::string options_for(Trial const& trial) {
  io::Card const& card = trial.card;
  io::Card const& base =
      *std::ranges::find(runtime::cards, std::string_view(card.name), &io::Card::name);
  auto text = fmt::format("--card {}", card.name);
  if (card.line_length != base.line_length)
    text += fmt::format(" --line-length {}", card.line_length);
  if (card.type != base.type)
    text += fmt::format(" --sample-bits {}", 8 * detail::size_of(card.type));
  if (card.field_lines != base.field_lines || card.used_lines() != base.used_lines())
    text += fmt::format(" --field-lines {} --field-range {},{}", card.field_lines, card.first_used,
                        card.end_used);
  double const period = trial.summary.sample_rate / bit_rate, start = trial.summary.mean_start;
  double const latest = card.line_length - packet_bits * period + 30;
  return text + fmt::format(" --line-start-range {:.0f},{:.0f} --sample-rate {:.0f}",
                            std::max(start - 6 * period, 0.0),
                            std::max(std::min(start + 6 * period, latest), 4.0),
                            100 * std::round(trial.summary.sample_rate / 100));
}

}  // namespace

void decode_capture(Run& run, DecoderSetup const& setup, io::InputStream& in,
                    io::CaptureReader& reader, std::function<void(Decoded const&)> const& use) {
  auto const& backend = run.backend();
  std::int64_t const total = reader.total();
  std::optional<runtime::CaptureStream> stream;
  run.timed(Phase::compute, [&] { stream.emplace(backend, run.ranks(), setup, reader); });
  while (run.timed(Phase::read, [&] { return stream->read(); })) {
    run.timed(Phase::compute, [&] { stream->decode(); });
    use(stream->batch());
    run.progress().update("lines", stream->batch().place.lines, total);
  }
  if (run.leads()) io::require_lines(in, setup.card, reader.place.lines);
  if (std::int64_t const leftover = run.ranks().max(reader.leftover()); leftover > 0)
    run.progress().warn(concat(in.name(), ": the last ", leftover,
                               " bytes are not a whole line, and were ignored"));
}

std::string describe_rejections(teletext::Summary const& summary) {
  return fmt::format("{} blank, {} without a preamble, {} that fit no packet",
                     summary.count(Verdict::blank), summary.count(Verdict::no_preamble),
                     summary.count(Verdict::no_fit));
}

std::string diagnose(Run& run, io::InputStream& in, io::Card const& card,
                     teletext::Summary const& summary) {
  auto const text = fmt::format(
      "{} teletext as {} with the start range {},{} at {:.0f} Hz (lines: {}). ",
      summary.packets() == 0 ? "no line holds" : "few lines hold", card.name, card.line_start_begin,
      card.line_start_end, card.sample_rate, describe_rejections(summary));
  Trial const best =
      run.timed(Phase::compute, [&] { return runtime::find_card(run.backend(), in, card); });
  if (best.score == 0)
    return text + "No other card, start range or sample rate finds any in a sample of it";
  return text + fmt::format("The default decoder finds {} packets in a sample of it with: {}",
                            best.summary.packets(), options_for(best));
}

}  // namespace kernos::cli
