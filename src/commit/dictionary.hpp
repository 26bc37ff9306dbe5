#pragma once

#include <kernos/commit.hpp>

#include "commit/arrays.hpp"
#include "commit/options.hpp"
#include "commit/territory.hpp"
#include "core/affine.hpp"

namespace kernos::detail::tracts {

template <class M>
struct DictionaryData {
  Outline outline;
  std::vector<Segments<M>> segments;
  Index first_kept = 0;                // what the segments' streamline 0 is among all ranks' own
  std::optional<Territory> territory;  // once the segments have been dealt to the ranks

  // What tracing needs.
  commit::DictionaryOptions options;
  Affine points_to_world = identity_affine;
  Array<std::uint8_t, M> mask;
  Array<std::uint16_t, M> lookup;
  Array<Replica, M> replicas;
  Array<std::byte, M> scratch;
};

/// Replaces the dictionary's peaks.
template <class E>
void set_peaks(E const& exec, DictionaryOn<E>& dictionary, ArrayRef const& given,
               commit::DictionaryOptions const& options);

/// Replaces the dictionary's ISO mask.
template <class E>
void set_iso_mask(E const& exec, DictionaryOn<E>& dictionary, ArrayRef const& iso_mask);

/// A dictionary from a file, which has checked it. It takes no more streamlines, and the segments
/// must outlive it.
template <class E>
std::shared_ptr<DictionaryOn<E>> restore_dictionary(E const& exec, Outline outline,
                                                    SegmentRefs const& segments);

}  // namespace kernos::detail::tracts
