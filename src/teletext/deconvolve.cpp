#include <kernos/teletext.hpp>

#include "core/packing.hpp"
#include "match/searcher.hpp"
#include "teletext/codes.hpp"
#include "teletext/lines.hpp"

namespace kernos::detail {
namespace vbi {
namespace {

using teletext::packet_size;
constexpr char const* call = "kernos::teletext::deconvolve_compatible";
constexpr int pattern_width = 24;

template <class E>
struct ByteTable {
  matching::Searcher<E> patterns;
  Vector<std::uint8_t, E> labels;
};

template <class E>
ByteTable<E> make_byte_table(E const& exec, char const* name, teletext::PatternSet const& set) {
  Index const count = std::ssize(set.labels);
  require<DataError>(set.width == pattern_width && count > 0 &&
                         std::ssize(set.patterns) == count * pattern_width && 0 <= set.start &&
                         set.start < set.end && set.end <= pattern_width,
                     call, ": the ", name, " table has ", count, " patterns of width ", set.width,
                     " and the window [", set.start, ", ", set.end,
                     "); expected patterns of width 24, and a window within them");
  auto const patterns = upload(exec, "kernos::teletext::patterns", set.patterns);
  return {matching::make_searcher(exec, row_major_ref(patterns.data(), {count, pattern_width}),
                               set.start, set.end),
          upload(exec, "kernos::teletext::labels", set.labels)};
}

/// Matches the bytes for which wanted(line, byte) holds, in the lines that were found.
template <class E, class Wanted>
void match_bytes(E const& exec, LineBatch<E> const& batch, ByteTable<E> const& table,
                 std::uint8_t* packets, Wanted const& wanted) {
  // The levels are one signal, with a query every 8 bits; byte j's starts at bit 16 + 8 j.
  constexpr int queries_per_line = line_bits / 8, first_query = 2;
  auto const locks = batch.locks;
  auto const rows = indices_where<Index>(
      exec, "kernos::teletext::select_bytes", batch.count * queries_per_line,
      KOKKOS_LAMBDA(Index row) {
        Index const line = row / queries_per_line;
        auto const byte = static_cast<int>(row % queries_per_line) - first_query;
        return byte >= 0 && byte < packet_size && locks(line).found() && wanted(line, byte);
      });
  auto const nearest = allocate<std::int32_t>(exec, "kernos::teletext::nearest", length(rows));
  matching::find_nearest(exec, table.patterns, {flat_ref(batch.levels), length(rows), 8, 1, rows},
                         nearest, {});
  auto const labels = table.labels;
  for_each(
      exec, "kernos::teletext::write_bytes", length(rows), KOKKOS_LAMBDA(Index i) {
        packets[rows(i) / queries_per_line * packet_size + rows(i) % queries_per_line -
                first_query] = nearest(i) < 0 ? 0 : labels(nearest(i));
      });
  fence(exec, "kernos::teletext::match_bytes");
}

/// The address comes first, because it says which code each later byte has.
template <class E>
void match_packets(E const& exec, LineBatch<E> const& batch,
                   std::vector<ByteTable<E>> const& tables, bool eight_bit, std::uint8_t* packets) {
  match_bytes(
      exec, batch, tables.front(), packets, KOKKOS_LAMBDA(Index, int byte) { return byte < 3; });
  auto const addresses = allocate<Address>(exec, "kernos::teletext::addresses", batch.count);
  for_each(
      exec, "kernos::teletext::addresses", batch.count,
      KOKKOS_LAMBDA(Index line) { addresses(line) = address_of(packets + line * packet_size); });
  for (Code const code : {Code::hamming, Code::parity, Code::full}) {
    int const first_byte = code == Code::hamming ? 3 : 2;
    match_bytes(
        exec, batch, tables[static_cast<int>(code)], packets, KOKKOS_LAMBDA(Index line, int byte) {
          return byte >= first_byte && code_of(addresses(line), byte, eight_bit) == code;
        });
  }
}

/// A bit is 1 after a steep rise, 0 after a steep fall, and otherwise as its level says.
template <class E>
void slice_packets(E const& exec, LineBatch<E> const& batch, std::uint8_t* packets) {
  auto const locks = batch.locks;
  auto const levels = batch.levels;
  for_each(
      exec, "kernos::teletext::slice", batch.count * packet_size, KOKKOS_LAMBDA(Index i) {
        if (!locks(i / packet_size).found()) return;
        float const* const bits = &levels(i / packet_size * line_bits + 24 + 8 * (i % packet_size));
        for (int k = 0; k < 8; ++k) {
          float const step = bits[k] - bits[k - 1];
          if (step > -48 && (bits[k] > 127 || step > 48)) packets[i] |= 1 << k;
        }
      });
}

}  // namespace
}  // namespace vbi

template <class E>
std::int64_t deconvolve_compatible(E const& exec, ArrayRef const& lines,
                                   teletext::Tables const& tables, ArrayRef const& packets,
                                   ArrayRef const& found,
                                   teletext::DeconvolveOptions const& options) {
  using vbi::call;
  Region const region(call);
  require_matrix(call, "lines", lines, "the samples of a line");
  Index const count = lines.extent[0];
  require_shape(call, "packets", packets, {{count, teletext::packet_size}});
  require_shape(call, "found", found, {{count}});
  auto const geometry = vbi::line_geometry(lines.extent[1], options);
  bool const slicing = options.mode == teletext::Mode::slice;
  std::vector<vbi::ByteTable<E>> by_code;
  if (!slicing) {
    by_code = {vbi::make_byte_table(exec, "hamming", tables.hamming),
               vbi::make_byte_table(exec, "parity", tables.parity),
               vbi::make_byte_table(exec, "full", tables.full)};
  }

  PackedOutput<std::uint8_t, E> const bytes(exec, "kernos::teletext::packets", packets);
  PackedOutput<std::uint8_t, E> const flags(exec, "kernos::teletext::found", found);
  fill(exec, bytes.view, 0);
  Index const capacity = lesser<Index>(count, cpu_or_gpu<E>(2048, 16384));
  auto batch = vbi::make_line_batch(exec, geometry, capacity);
  auto const locks = batch.locks;
  Index total = 0;
  for (Index first = 0; first < count; first += capacity) {
    batch.count = lesser(capacity, count - first);
    vbi::resample(exec, batch, lines, first);
    vbi::lock(exec, batch, options.mode);
    std::uint8_t* const out = bytes.view.data() + first * teletext::packet_size;
    if (slicing) {
      vbi::slice_packets(exec, batch, out);
    } else {
      vbi::match_packets(exec, batch, by_code, options.eight_bit, out);
    }
    std::uint8_t* const flag = flags.view.data() + first;
    total += sum_of<Index>(
        exec, "kernos::teletext::count", batch.count,
        KOKKOS_LAMBDA(Index line) { return flag[line] = locks(line).found(); });
  }
  bytes.finish(exec);
  flags.finish(exec);
  return total;
}

#define KERNOS_INSTANTIATE(E)                                                                     \
  template std::int64_t deconvolve_compatible(E const&, ArrayRef const&, teletext::Tables const&, \
                                              ArrayRef const&, ArrayRef const&,                   \
                                              teletext::DeconvolveOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail
