#include "cli/jobs/teletext/decoder.hpp"

#include <fmt/format.h>

namespace kernos::cli {
namespace {

using runtime::Survey;
using teletext::Verdict;

std::string options_for(io::Card const& card) {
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
  text += fmt::format(" --line-start-range {},{} --sample-rate {:.0f}", card.line_start_begin,
                      card.line_start_end, card.sample_rate);
  if (card.lead == 0) return text;
  return concat(text, ", but without its first ", counted(card.lead, "byte"),
                ", since it begins within a line");
}

}  // namespace

std::optional<Survey> find_layout(Run& run, io::InputStream& in, io::Card& card) {
  if (runtime::gives_layout([&](char const* name) { return run.options().given(name); }))
    return std::nullopt;
  auto const& backend = run.backend();
  auto const survey = run.timed(Phase::compute, [&] { return runtime::survey(backend, in, card); });
  card = survey.card();
  bool const is_usual = options_for(card) == options_for(with_widest_start(runtime::card_of({})));
  if (survey.is_found() && !survey.is_other_system() && !is_usual)
    run.progress().say(concat("kernos: ", in.name(), " holds ", survey.signal(),
                              ", and is read with: ", options_for(card)));
  return survey;
}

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
  if (run.ranks().max(int{in.ended() && in.position() < in.size().value_or(0)}) > 0)
    run.progress().warn(concat(in.name(), ": is cut off; all before the cut was read"));
  if (std::int64_t const leftover = run.ranks().max(reader.leftover()); leftover > 0)
    run.progress().warn(concat(in.name(), ": the last ", leftover,
                               " bytes are not a whole line, and were ignored"));
}

std::string describe_rejections(teletext::Summary const& summary) {
  return fmt::format("{} blank, {} without a preamble, {} that fit no packet",
                     summary.count(Verdict::blank), summary.count(Verdict::no_preamble),
                     summary.count(Verdict::no_fit));
}

bool has_few_packets(teletext::Summary const& summary) {
  return summary.packets() <= summary.count(Verdict::no_fit) / 2;
}

std::string diagnose(Run& run, io::InputStream& in, io::Card const& card,
                     teletext::Summary const& summary, std::optional<Survey> const& found) {
  bool const has_few = has_few_packets(summary);
  std::int64_t const rejected =
      summary.count(Verdict::no_fit) + summary.count(Verdict::no_preamble);
  if (!has_few && (found || summary.packets() > 8 * rejected)) return {};
  Survey const survey = found ? *found : run.timed(Phase::compute, [&] {
    return runtime::survey(run.backend(), in, card, true);
  });
  std::int64_t const best = survey.best.summary.packets();
  if (!has_few && best <= survey.given_packets + best / 50) return {};
  if (survey.is_other_system())
    return concat("holds ", survey.signal(),
                  ", another system than teletext, which Kernos does not read");

  auto const text =
      fmt::format("{} teletext as {} with the start range {},{} at {:.0f} Hz (lines: {})",
                  summary.packets() == 0 ? "no line holds"
                  : has_few              ? "few lines hold"
                                         : "only some lines hold",
                  card.name, card.line_start_begin, card.line_start_end, card.sample_rate,
                  describe_rejections(summary));
  if (!survey.is_found())
    return text + ". No other card, start range or sample rate finds any in samples of it";
  if (found) return text;
  return text + fmt::format(
                    ". The default decoder finds {} packets of {} in a sample of it, near the "
                    "start {:.0f}, with: {}",
                    best, survey.signal(), survey.best.summary.mean_start,
                    options_for(survey.card()));
}

}  // namespace kernos::cli
