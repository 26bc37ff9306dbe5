#pragma once

#include <cstdint>

#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>
#include <kernos/types/teletext.hpp>

namespace kernos {
namespace teletext {

enum class Mode {
  deconvolve,  ///< match each byte against the tables: for tape
  slice,       ///< threshold each bit: for clean signals; needs no tables
};

/// The defaults describe a bt8x8 card.
struct DeconvolveOptions {
  double sample_rate = 35468950;  ///< Hz
  /// The samples [begin, end) in which the run-in starts.
  int line_start_begin = 60, line_start_end = 130;
  Mode mode = Mode::deconvolve;
  bool eight_bit = false;  ///< rows 1 to 25 hold any bytes, not only those of odd parity
};

}  // namespace teletext

namespace detail {
template <class E>
std::int64_t deconvolve_compatible(E const& exec, ArrayRef const& lines,
                                   teletext::Tables const& tables, ArrayRef const& packets,
                                   ArrayRef const& found,
                                   teletext::DeconvolveOptions const& options);
}  // namespace detail

namespace teletext {

/// Recovers a packet from each sampled line, giving the bytes that vhs-teletext gives with the same
/// tables, and returns the number of lines that held one. A line's result depends on no other line.
///
/// `lines` is [n, samples], with levels from 0 to 255 (uint16 samples are divided by 256).
/// `packets` is [n, 42] and gets zeros where `found` [n] gets 0. Blocks. Takes 30 kB a line for a
/// bounded batch. Throws OptionError if a packet cannot fit a line, and DataError for wrong shapes
/// or tables.
template <ExecutionSpace E, ViewOn<E> Lines, OutputOn<E> Packets, OutputOn<E> Flags>
std::int64_t deconvolve_compatible(E const& exec, Lines const& lines, Tables const& tables,
                                   Packets const& packets, Flags const& found,
                                   DeconvolveOptions const& options = {}) {
  return detail::deconvolve_compatible(exec, detail::array_ref(lines), tables,
                                       detail::array_ref(packets), detail::array_ref(found),
                                       options);
}

}  // namespace teletext
}  // namespace kernos
