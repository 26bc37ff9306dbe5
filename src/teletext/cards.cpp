#include "teletext/cards.hpp"

#include "core/options.hpp"

namespace kernos::detail::teletext {
namespace {

constexpr char const* call = "kernos::teletext::CaptureOptions";

void take_range(std::vector<int> const& range, char const* name, int& begin, int& end) {
  if (range.empty()) return;
  require<OptionError>(range.size() == 2, call, ": ", name, " has ", range.size(),
                       " numbers; expected BEGIN,END");
  begin = range[0];
  end = range[1];
}

}  // namespace

std::int64_t Card::lines_in(std::int64_t bytes) const {
  std::int64_t const lines = (bytes - lead) / line_bytes();
  return lines / field_lines * used_lines() +
         std::clamp<std::int64_t>(lines % field_lines - first_used, 0, used_lines());
}

Card card_of(CaptureOptions const& options) {
  check_ranges(call, options);
  return card_of(options, cards.at(static_cast<std::size_t>(options.card)));
}

Card card_of(CaptureOptions const& options, Card const& base) {
  check_ranges(call, options);
  Card card = base;
  card.sample_rate = options.sample_rate.value_or(card.sample_rate) + options.sample_rate_adjust;
  card.line_length = options.line_length.value_or(card.line_length);
  if (auto const bits = options.sample_bits) {
    require<OptionError>(*bits == 8 || *bits == 16, call, ": sample_bits is ", *bits,
                         "; expected 8 or 16");
    card.type = *bits == 8 ? ScalarType::u8 : ScalarType::u16;
  }
  if (options.field_lines && *options.field_lines != card.field_lines) {
    card.field_lines = card.end_used = *options.field_lines;
    card.first_used = 0;
  }
  take_range(options.field_range, "field_range", card.first_used, card.end_used);
  take_range(options.line_start_range, "line_start_range", card.line_start_begin,
             card.line_start_end);
  require<OptionError>(
      0 <= card.first_used && card.first_used < card.end_used && card.end_used <= card.field_lines,
      call, ": field_range is ", card.first_used, ",", card.end_used,
      "; expected 0 <= BEGIN < END <= ", card.field_lines);
  card.counts_frames &=
      card.line_bytes() == base.line_bytes() && card.field_lines == base.field_lines;
  return card;
}

Card with_widest_start(Card card) {
  constexpr int cut_off = 16;  // samples of the last bits that a line may lack
  double const packet = card.signalling().bits() * card.samples_in_bit();
  // Some cards store more samples than a line of video has.
  double const video = 64e-6 * card.sample_rate;
  card.line_start_begin = 0;
  card.line_start_end =
      static_cast<int>(std::min<double>(card.line_length, video) - packet) + cut_off;
  return card;
}

DeconvolveOptions for_card(Card const& card, DeconvolveOptions options) {
  options.sample_rate = card.sample_rate;
  options.line_start_begin = card.line_start_begin;
  options.line_start_end = card.line_start_end;
  options.standard = card.standard;
  return options;
}

}  // namespace kernos::detail::teletext
