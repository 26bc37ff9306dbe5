#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <kernos/detail/option.hpp>

namespace kernos {

/// The cells that have one label in a step and another in the next. Either may be 0, the
/// background, but not both.
struct Overlap {
  std::int64_t before,  ///< The label in the earlier step.
      after,            ///< The label in the later step.
      cells;            ///< The number of cells that have both.

  friend bool operator==(Overlap const&, Overlap const&) = default;
};

/// The options of a Tracker.
struct TrackOptions {
  KERNOS_OPTION(double, min_overlap, 0,
                "Link regions of two steps if they share at least this part of the smaller",
                .least = 0, .most = 1);
};

/// What can happen to a track from one step to the next.
enum class TrackEventKind : std::int64_t {
  birth,  ///< A track begins, with no link to the step before.
  death,  ///< A track has ended, with no link to this step.
  split,  ///< A track begins as a piece of `other`.
  merge,  ///< A track has ended in `other`.
};

/// The beginning or the end of a track.
struct TrackEvent {
  TrackEventKind kind;  ///< What happened.
  std::int64_t track;   ///< The track that began or ended.
  std::int64_t other;   ///< The track that it split from or merged into; 0 for a birth or a death.

  friend bool operator==(TrackEvent const&, TrackEvent const&) = default;
};

/// Follows regions from step to step. Linked pairs are taken from the largest overlap down, and the
/// lower labels first on a tie; the later region continues the earlier one's track if neither is
/// taken yet. Every other region begins a track, and tracks are numbered from 1 as they begin. It
/// runs on the host, and needs no Kokkos.
class Tracker {
 public:
  /// Starts with no tracks. Throws OptionError for bad options.
  explicit Tracker(TrackOptions const& options = {});

  /// Takes the overlaps of the last step's labels with the next one's. Before the first step, all
  /// is background. Throws DataError, and changes nothing, if the earlier labels are not the last
  /// step's.
  void advance(std::span<Overlap const> overlaps);

  /// Returns the labels of the last step's regions, in rising order.
  std::vector<std::int64_t> const& labels() const { return labels_; }
  /// Returns the track of each of those labels.
  std::vector<std::int64_t> const& tracks() const { return tracks_; }
  /// Returns what happened in the last step, sorted by track.
  std::vector<TrackEvent> const& events() const { return events_; }
  /// Returns the number of tracks that have begun so far.
  std::int64_t count() const { return count_; }

 private:
  TrackOptions options_;
  std::vector<std::int64_t> labels_, tracks_;
  std::vector<TrackEvent> events_;
  std::int64_t count_ = 0;
};

}  // namespace kernos
