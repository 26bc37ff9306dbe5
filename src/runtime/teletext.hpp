#pragma once

#include "runtime/backend.hpp"
#include "teletext/cards.hpp"
#include "teletext/display/stream_clock.hpp"
#include "teletext/pages/streams.hpp"
#include "teletext/simulate/capture.hpp"
#include "teletext/training.hpp"

namespace kernos::runtime {

// These run on the host.
using detail::teletext::Card;
using detail::teletext::card_of;
using detail::teletext::cards;
using detail::teletext::Content;
using detail::teletext::for_card;
using detail::teletext::PacketFilter;
using detail::teletext::page_reader;
using detail::teletext::SimulateOptions;
using detail::teletext::Simulator;
using detail::teletext::StreamClock;
using detail::teletext::StreamTimes;
using detail::teletext::Trainer;
using detail::teletext::TrainingSignal;
using detail::teletext::Trial;

/// As teletext::Deconvolver.
class Deconvolver {
 public:
  virtual ~Deconvolver() = default;
  /// The last two outputs may be missing. `levels` are what a model is fitted to.
  virtual teletext::Summary decode(ArrayRef const& lines, ArrayRef const& packets,
                                   ArrayRef const& verdicts, ArrayRef const& confidence,
                                   ArrayRef const& levels) = 0;
};

/// `tables` may be null.
std::unique_ptr<Deconvolver> make_deconvolver(Backend const& backend, std::int64_t line_length,
                                              teletext::DeconvolveOptions const& options,
                                              teletext::Tables const* tables,
                                              Content content = Content::pages);

std::unique_ptr<detail::Staging> make_staging(Backend const& backend, std::int64_t bytes);

}  // namespace kernos::runtime
