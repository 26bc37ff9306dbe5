#pragma once

/// \file
/// Recovers teletext packets from the sampled lines of a capture.

#include <cstdint>
#include <memory>

#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>
#include <kernos/teletext_display.hpp>
#include <kernos/teletext_squash.hpp>
#include <kernos/types/teletext.hpp>

namespace kernos {
namespace detail::teletext {

template <class E>
class Engine;

struct Outputs {
  ArrayRef packets, verdicts, confidence{};
  ArrayRef levels{};  // [n, 368], of the adaptive decoder: what a model is fitted to
};

/// Without tables, the adaptive decoder or the slicer.
template <class E>
std::shared_ptr<Engine<E>> make_engine(E const& exec, std::int64_t line_length,
                                       teletext::DeconvolveOptions const& options,
                                       teletext::Tables const* tables,
                                       Content content = Content::pages);
template <class E>
teletext::Summary deconvolve(E const& exec, Engine<E>& engine, ArrayRef const& lines,
                             Outputs const& outputs);

}  // namespace detail::teletext

namespace teletext {

/// Recovers a packet from each sampled line of a capture. It keeps up to 2 kB for each line of a
/// bounded batch between calls, so it serves one instance at a time.
///
/// The constructors throw OptionError if no packet fits a line, and DataError for bad tables.
template <ExecutionSpace E>
class Deconvolver {
 public:
  /// Makes the default decoder, which adapts to the tape. Lines have `line_length` samples.
  Deconvolver(E const& exec, std::int64_t line_length, DeconvolveOptions const& options = {})
      : engine_(detail::teletext::make_engine(exec, line_length, options, nullptr)) {}

  /// Makes the compatible decoder, which gives the bytes that vhs-teletext gives with the same
  /// tables.
  Deconvolver(E const& exec, std::int64_t line_length, Tables const& tables,
              DeconvolveOptions const& options = {})
      : engine_(detail::teletext::make_engine(exec, line_length, options, &tables)) {}

  Deconvolver(Deconvolver&&) noexcept = default;
  Deconvolver& operator=(Deconvolver&&) noexcept = default;

  /// Decodes `lines` [n, line_length], whose levels run from 0 to 255; uint16 samples are divided
  /// by 256. `verdicts` [n] gets each line's Verdict. `packets` [n, 42] gets its packet, or zeros
  /// where the verdict is not Verdict::packet, which is 0.
  ///
  /// The result is the same on every back end, and however a capture is cut into calls at multiples
  /// of `segment_lines`. The call blocks, and throws DataError for wrong shapes.
  template <ViewOn<E> Lines, OutputOn<E> Packets, OutputOn<E> Verdicts>
  Summary decode(E const& exec, Lines const& lines, Packets const& packets,
                 Verdicts const& verdicts) {
    return detail::teletext::deconvolve(exec, *engine_, detail::array_ref(lines),
                                        {detail::array_ref(packets), detail::array_ref(verdicts)});
  }

  /// Decodes the lines, and also writes `confidence` [n, 42]: 4 times the log of the odds of each
  /// byte over the next best, up to 255. Only the default decoder gives it, and the others throw
  /// OptionError.
  template <ViewOn<E> Lines, OutputOn<E> Packets, OutputOn<E> Verdicts, OutputOn<E> Confidence>
  Summary decode(E const& exec, Lines const& lines, Packets const& packets,
                 Verdicts const& verdicts, Confidence const& confidence) {
    return detail::teletext::deconvolve(
        exec, *engine_, detail::array_ref(lines),
        {detail::array_ref(packets), detail::array_ref(verdicts), detail::array_ref(confidence)});
  }

 private:
  std::shared_ptr<detail::teletext::Engine<E>> engine_;
};

/// Makes the default Deconvolver and decodes the lines, in one call.
template <ExecutionSpace E, ViewOn<E> Lines, OutputOn<E> Packets, OutputOn<E> Verdicts>
Summary deconvolve(E const& exec, Lines const& lines, Packets const& packets,
                   Verdicts const& verdicts, DeconvolveOptions const& options = {}) {
  return Deconvolver<E>(exec, static_cast<std::int64_t>(lines.extent(1)), options)
      .decode(exec, lines, packets, verdicts);
}

}  // namespace teletext
}  // namespace kernos
