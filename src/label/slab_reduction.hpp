#pragma once

#include <map>
#include <string>

#include "core/ranks/ranks.hpp"

namespace kernos::detail::label {

/// Combines the accumulators of components that lie in several slabs.
///
/// With one slab on each rank, this happens at once. With more, the slabs are measured in several
/// passes: each pass records the partial results of one stage, and gets the totals of the earlier
/// stages.
class SlabReduction {
 public:
  using Join = void (*)(void* total, void const* part);

  explicit SlabReduction(Ranks& ranks) : ranks_(ranks) {}

  /// Registers the next slab, with the labels that it may share with others.
  void add_slab(Counts const& labels);
  void choose_slab(std::int64_t slab) { slab_ = slab; }

  /// Takes an accumulator for each of the chosen slab's shared labels, and replaces it with the
  /// total if that is known yet. Stage 1 is for quantities that need the totals of stage 0, as
  /// moments need the centroid.
  void complete(std::string const& name, int stage, std::byte* accumulators, std::int64_t bytes,
                Join join);
  /// Collective, after a pass over all the slabs.
  void end_stage();

 private:
  struct Table {
    std::vector<std::byte> accumulators;
    std::int64_t bytes = 0;
    Join join = nullptr;
    int stage = 0;
  };

  void add_up(Table& table) const;

  Ranks& ranks_;
  Counts labels_, slab_begin_{0};
  std::map<std::string, Table> tables_;
  std::int64_t slab_ = 0;
  int stage_ = 0;
};

}  // namespace kernos::detail::label
