#include <kernos/io.hpp>
#include <kernos/match.hpp>
#include <kernos/teletext.hpp>

#include "harness.hpp"

namespace kernos::perf {
namespace {

/// A `Kept` table is prepared before the clock starts, as a Matcher does it.
template <class E, bool Kept>
void match(benchmark::State& state, Case const& files) {
  auto const input = files.input();
  Input const patterns(input, "patterns"), queries(input, "queries");
  MatchOptions const options{number_or(input, "start", 0), number_or(input, "end", -1), 0,
                             number_or(input, "k", 1),
                             static_cast<MatchMeasure>(number_or(input, "measure", 0))};
  Array const index(ScalarType::i32, {queries.ref.extent[0], options.k}),
      distance(ScalarType::f64, index.shape());
  measure<E>(state, index.size(), [&](auto& device) {
    auto const table = device.in(patterns.ref);
    return [options, table,
            matcher = Kept ? detail::match::make_matcher(E{}, table, options) : nullptr,
            asked = device.in(queries.ref), nearest = device.out(index.ref()),
            d2 = device.out(distance.ref())] {
      Kept ? detail::match::nearest(E{}, *matcher, asked, nearest, d2)
           : detail::match::nearest(E{}, table, asked, nearest, d2, options);
    };
  });
  files.save(index.ref());
}

/// Row T1 has tables. The capture is repeated to the number of lines that the case asks for.
template <class E, bool Compatible>
void deconvolve(benchmark::State& state, Case const& files) {
  auto const input = files.input();
  auto const capture = input.at("capture").read();
  auto const count = static_cast<std::int64_t>(input.number("lines"));
  Array const lines(capture.type(), {count, capture.shape()[1]});
  for (std::size_t at = 0; at < lines.bytes(); at += capture.bytes())
    std::copy_n(capture.data(), std::min(capture.bytes(), lines.bytes() - at), lines.data() + at);
  auto const tables = Compatible ? io::load_tables(files.folder) : teletext::Tables{};
  Array const packets(ScalarType::u8, {count, teletext::packet_size}),
      verdicts(ScalarType::u8, {count});
  measure<E>(state, count, [&](auto& device) {
    return [&tables, samples = device.in(lines.ref()),
            outputs =
                detail::teletext::Outputs{device.out(packets.ref()), device.out(verdicts.ref())}] {
      auto const engine =
          detail::teletext::make_engine(E{}, samples.extent[1], {}, Compatible ? &tables : nullptr);
      detail::teletext::deconvolve(E{}, *engine, samples, outputs);
    };
  });
  files.save(packets.ref());
}

#define KERNOS_ADD(E)                             \
  add_row<E>("M", match<E, false>);               \
  add_row<E>("S5", match<E, true>, small_rounds); \
  add_row<E>("T1", deconvolve<E, true>, 5);       \
  add_row<E>("T2", deconvolve<E, false>, 5);

}  // namespace

void add_match_rows() { KERNOS_FOR_EACH_SPACE(KERNOS_ADD) }

}  // namespace kernos::perf
