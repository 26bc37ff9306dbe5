// The compatible decoder, which follows the method of vhs-teletext. The front end gives the level
// of each bit. Each byte is then decided by itself, as the label of the pattern nearest to the 24
// levels round it, in the table for its code. All the bytes of a batch that need one table are
// gathered into one search. In slicing mode the levels are thresholded instead.

#include "core/arrays/workspace.hpp"
#include "match/searcher.hpp"
#include "teletext/compatible/front_end.hpp"
#include "teletext/tuning.hpp"

namespace kernos::detail::teletext {
namespace {

constexpr int pattern_width = 24;

template <class E>
struct ByteTable {
  match::Searcher<E> patterns;
  Vector<std::uint8_t, E> labels;
};

template <class E>
ByteTable<E> make_byte_table(E const& exec, char const* name, PatternSet const& set) {
  Index const count = std::ssize(set.labels);
  require<DataError>(set.width == pattern_width && count > 0 &&
                         std::ssize(set.patterns) == count * pattern_width && 0 <= set.start &&
                         set.start < set.end && set.end <= pattern_width,
                     call, ": the ", name, " table has ", count, " patterns of width ", set.width,
                     " and the window [", set.start, ", ", set.end,
                     "); expected patterns of width 24, and a window within them");
  auto const patterns = upload(exec, "kernos::teletext::patterns", set.patterns);
  return {match::make_searcher(exec, row_major_ref(patterns.data(), {count, pattern_width}),
                               {set.start, set.end}),
          upload(exec, "kernos::teletext::labels", set.labels)};
}

struct Locked {
  Index count;
  LineLock* locks;
  float* levels;
  std::uint8_t* packets;
};

/// The bytes in [begin, end) that have a certain code.
struct Wanted {
  Code code;
  int begin, end;
  bool eight_bit;

  KOKKOS_FUNCTION std::uint64_t mask_in(std::uint8_t const* packet) const {
    Address const address = address_of(packet);
    std::uint64_t mask = 0;
    for (int byte = begin; byte < end; ++byte)
      mask |= std::uint64_t{code_of(address, byte, eight_bit) == code} << byte;
    return mask;
  }
};

template <class E>
void match_bytes(E const& exec, Locked const& batch, ByteTable<E> const& table,
                 Wanted const& wanted) {
  // The levels are one signal, with a query every 8 bits; byte j's starts at bit 16 + 8 j.
  constexpr int queries_per_line = line_bits / 8, first_query = 2;
  auto const masks = allocate<std::uint64_t>(exec, "kernos::teletext::wanted", batch.count);
  for_each(
      exec, "kernos::teletext::choose_bytes", batch.count, KOKKOS_LAMBDA(Index line) {
        masks(line) = batch.locks[line].verdict == Verdict::packet
                          ? wanted.mask_in(batch.packets + line * packet_size)
                          : 0;
      });
  auto const offsets = offsets_of(
      exec, "kernos::teletext::count_bytes", batch.count,
      KOKKOS_LAMBDA(Index line) { return popcount(masks(line)); });
  if (offsets.total == 0) return;
  auto const rows = allocate<Index>(exec, "kernos::teletext::queries", offsets.total);
  for_each(
      exec, "kernos::teletext::list_bytes", batch.count, KOKKOS_LAMBDA(Index line) {
        Index i = offsets.begin(line);
        for (std::uint64_t mask = masks(line); mask != 0; mask &= mask - 1)
          rows(i++) = line * queries_per_line + first_query + countr_zero(mask);
      });

  auto const nearest = allocate<std::int32_t>(exec, "kernos::teletext::nearest", length(rows));
  match::find_nearest(exec, table.patterns,
                      {batch.levels, ScalarType::f32, length(rows), 8, 1, rows.data()},
                      {nearest.data(), nullptr});
  auto const labels = table.labels;
  for_each(
      exec, "kernos::teletext::write_bytes", length(rows), KOKKOS_LAMBDA(Index i) {
        batch.packets[rows(i) / queries_per_line * packet_size + rows(i) % queries_per_line -
                      first_query] = nearest(i) < 0 ? 0 : labels(nearest(i));
      });
  fence(exec, "kernos::teletext::match_bytes");
}

/// The address comes first, because it says which code each later byte has.
template <class E>
void match_packets(E const& exec, Locked const& batch, std::vector<ByteTable<E>> const& tables,
                   bool eight_bit) {
  auto const code_bytes = [&](Code code, int begin, int end) {
    match_bytes(exec, batch, tables[static_cast<int>(code)], {code, begin, end, eight_bit});
  };
  code_bytes(Code::hamming, 0, 2);
  // Byte 2 in turn says what follows it in rows 27 and 30.
  code_bytes(Code::hamming, 2, 3);
  code_bytes(Code::hamming, 3, packet_size);
  code_bytes(Code::parity, 2, packet_size);
  code_bytes(Code::full, 2, packet_size);
}

/// A bit is 1 after a steep rise, 0 after a steep fall, and otherwise as its level says.
template <class E>
void slice_packets(E const& exec, Locked const& batch) {
  for_each(
      exec, "kernos::teletext::slice", batch.count * packet_size, KOKKOS_LAMBDA(Index i) {
        if (batch.locks[i / packet_size].verdict != Verdict::packet) return;
        float const* const bits =
            batch.levels + i / packet_size * line_bits + preamble_bits + 8 * (i % packet_size);
        for (int k = 0; k < 8; ++k) {
          float const step = bits[k] - bits[k - 1];
          if (step > -48 && (bits[k] > 127 || step > 48)) batch.packets[i] |= 1 << k;
        }
      });
}

template <class E>
void report_lines(E const& exec, Locked const& batch, float period, LineReport* reports) {
  for_each(
      exec, "kernos::teletext::report", batch.count, KOKKOS_LAMBDA(Index line) {
        LineLock const& lock = batch.locks[line];
        reports[line] = {lock.verdict, static_cast<float>(lock.start) * period / samples_per_bit,
                         period};
      });
}

template <class E>
class CompatibleEngine : public Engine<E> {
 public:
  CompatibleEngine(E const& exec, int samples, DeconvolveOptions const& options,
                   Tables const* tables)
      : Engine<E>(samples, Tuning<E>::batch_lines, false),
        options_(options),
        plan_(plan_front_end(exec, line_geometry(samples, options))) {
    if (tables == nullptr) return;
    by_code_ = {make_byte_table(exec, "hamming", tables->hamming),
                make_byte_table(exec, "parity", tables->parity),
                make_byte_table(exec, "full", tables->full)};
  }

  void decode(E const& exec, Lines const& lines, Results const& results) override {
    Locked const batch{
        lines.count, memory_.take<LineLock>(exec, "kernos::teletext::locks", lines.count),
        memory_.take<float>(exec, "kernos::teletext::levels", lines.count * line_bits),
        results.packets};
    run_front_end(exec, plan_, {by_code_.empty(), options_.extra_roll}, lines, batch.locks,
                  batch.levels);
    by_code_.empty() ? slice_packets(exec, batch)
                     : match_packets(exec, batch, by_code_, options_.eight_bit);
    report_lines(exec, batch, static_cast<float>(options_.sample_rate / bit_rate), results.reports);
  }

 private:
  DeconvolveOptions options_;
  FrontEndPlan<E> plan_;
  std::vector<ByteTable<E>> by_code_;
  Workspace memory_;
};

}  // namespace

template <class E>
std::shared_ptr<Engine<E>> make_compatible_engine(E const& exec, int line_length,
                                                  DeconvolveOptions const& options,
                                                  Tables const* tables) {
  return std::make_shared<CompatibleEngine<E>>(exec, line_length, options, tables);
}

#define KERNOS_INSTANTIATE(E)                                 \
  template std::shared_ptr<Engine<E>> make_compatible_engine( \
      E const&, int, DeconvolveOptions const&, Tables const*);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::teletext
