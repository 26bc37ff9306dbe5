#pragma once

/// \file
/// Runs the jobs across the ranks of a communicator, as docs/cluster.md describes. Link
/// `Kernos::mpi`.
///
/// Each call is that of one rank with the communicator in front, and gives the same result. All are
/// collective and block, unless they say otherwise. Every rank gives the same options, and any
/// rank's part may be empty. If a call throws on one rank, it throws the same error on all.

#include <kernos/detail/partitioned_sources.hpp>
#include <kernos/kernos.hpp>
#include <kernos/mpi/communicator.hpp>
#include <kernos/mpi/label.hpp>

namespace kernos {
namespace mpi {

/// This rank's share [n, 2] or [n, 3] of a set of sources that no rank need hold whole. The points
/// may lie anywhere, and are numbered in rank order. The Views must outlive the call.
template <class Points>
struct Part {
  /// Takes this rank's points, and the metric that all ranks use.
  explicit Part(Points const& own, Metric on = {}) : points(own), metric(std::move(on)) {}

  /// Returns this part with the host code's own numbers [n], of 0 or more, in the memory of the
  /// points. They break ties, so that no result depends on how the points are divided among ranks.
  template <class Numbers>
  Part numbered(Numbers const& own) const {
    static_assert(std::is_integral_v<typename Numbers::value_type> &&
                  std::is_same_v<typename Numbers::memory_space, typename Points::memory_space>);
    Part result = *this;
    result.numbers = detail::array_ref(own);
    return result;
  }

  Points points;             ///< This rank's points.
  Metric metric;             ///< How distances are measured.
  detail::ArrayRef numbers;  ///< What numbered() was given.
};

}  // namespace mpi

namespace detail {

template <class E>
Forest fit_forest(mpi::Communicator const& comm, E const& exec, TrainingArrays const& data,
                  ForestOptions const& options);

// These throw an OptionError unless all ranks have the same options.
void require_same(mpi::Communicator const& comm, MatchOptions const& options);
#if KERNOS_ENABLE_COMMIT
void require_same(mpi::Communicator const& comm, kernos::commit::ModelOptions const& options);
void require_same(mpi::Communicator const& comm, kernos::commit::SolverOptions const& solver,
                  kernos::commit::MapOptions const& maps);
#endif

/// Checks where this rank's lines begin, and adds up the summaries that decode() gives.
teletext::Summary decode_together(mpi::Communicator const& comm, std::int64_t lines,
                                  std::function<teletext::Summary()> const& decode);

template <class T>
inline constexpr bool is_part = false;
template <class Points>
inline constexpr bool is_part<mpi::Part<Points>> = true;

template <class E, class Points>
SourcePart source_part(mpi::Part<Points> const& part, ArrayRef const& known = {}) {
  static_assert(ViewOn<Points, E>,
                "kernos::mpi::Part: the points must be a View that exec reaches");
  return {array_ref(part.points), part.metric, known, part.numbers};
}

/// Sources that are no Part need no exchange, and alone() makes one rank's call.
template <class E, class Sources, class Alone>
void solve_on_ranks(mpi::Communicator const& comm, E const& exec, Sources const& sources,
                    ArrayRef const& known, Blending blending, InterpolateOptions const& options,
                    Targets const& targets, ArrayRef const& result, Extras const& extras,
                    [[maybe_unused]] Alone const& alone) {
  together(comm, [&] {
    if constexpr (is_part<Sources>) {
      PartitionedSources<E>(exec, ranks_of(comm), source_part<E>(sources, known), blending, options)
          .solve(exec, targets, result, extras);
    } else {
      require_same_sources(ranks_of(comm), places_ref(sources), known, blending, options);
      alone(sources);
    }
  });
}

}  // namespace detail

namespace mpi {

/// Lists the neighbours of this rank's own targets, which are a View or a Grid. The sources are the
/// same on all ranks, or else a Part.
template <ExecutionSpace E, class Sources, TargetsOn<E> Targets, OutputOn<E> Indices,
          OutputOn<E> Distances>
void nearest_neighbors(Communicator const& comm, E const& exec, Sources const& sources,
                       Targets const& targets, Indices const& index, Distances const& dist2,
                       NeighborOptions const& options = {}) {
  detail::solve_on_ranks(
      comm, exec, sources, {}, detail::Blending::none,
      {.k = options.k, .radius = options.radius, .max_per_quadrant = options.max_per_quadrant},
      detail::places_ref(targets), detail::array_ref(index), {.distance = detail::array_ref(dist2)},
      [&](auto const& all) {
        kernos::nearest_neighbors(exec, all, targets, index, dist2, options);
      });
}

/// Interpolates at this rank's own targets by inverse-distance weighting. The sources are the same
/// on all ranks, or else a Part, and then `values` are those of its points.
template <ExecutionSpace E, class Sources, ViewOn<E> Values, TargetsOn<E> Targets,
          OutputOn<E> Result>
void interpolate_idw(Communicator const& comm, E const& exec, Sources const& sources,
                     Values const& values, Targets const& targets, Result const& result,
                     InterpolateOptions const& options = {}, ExtraOutputs<E> const& extras = {}) {
  detail::solve_on_ranks(
      comm, exec, sources, detail::array_ref(values), detail::Blending::idw, options,
      detail::places_ref(targets), detail::array_ref(result),
      {extras.count.ref, extras.distance.ref, extras.share.ref}, [&](auto const& all) {
        kernos::interpolate_idw(exec, all, values, targets, result, options, extras);
      });
}

/// Interpolates by moving least squares, with the arguments of mpi::interpolate_idw().
template <ExecutionSpace E, class Sources, ViewOn<E> Values, TargetsOn<E> Targets,
          OutputOn<E> Result>
void interpolate_linear(Communicator const& comm, E const& exec, Sources const& sources,
                        Values const& values, Targets const& targets, Result const& result,
                        InterpolateOptions const& options = {},
                        ExtraOutputs<E> const& extras = {}) {
  detail::solve_on_ranks(
      comm, exec, sources, detail::array_ref(values), detail::Blending::linear, options,
      detail::places_ref(targets), detail::array_ref(result),
      {extras.count.ref, extras.distance.ref, extras.share.ref}, [&](auto const& all) {
        kernos::interpolate_linear(exec, all, values, targets, result, options, extras);
      });
}

/// Votes on the class of each of this rank's own targets. The sources are the same on all ranks, or
/// else a Part, and then `classes` are those of its points.
template <ExecutionSpace E, class Sources, ViewOn<E> Classes, TargetsOn<E> Targets,
          OutputOn<E> Result>
void interpolate_majority(Communicator const& comm, E const& exec, Sources const& sources,
                          Classes const& classes, Targets const& targets, Result const& result,
                          InterpolateOptions const& options = {},
                          ExtraOutputs<E> const& extras = {}) {
  detail::solve_on_ranks(
      comm, exec, sources, detail::array_ref(classes), detail::Blending::majority, options,
      detail::places_ref(targets), detail::array_ref(result),
      {extras.count.ref, extras.distance.ref, extras.share.ref}, [&](auto const& all) {
        kernos::interpolate_majority(exec, all, classes, targets, result, options, extras);
      });
}

/// As kernos::Remap, from the ranks' Parts to each rank's own targets, with the bits of one rank.
/// It keeps copies of the points, and serves one call at a time.
template <ExecutionSpace E>
class Remap {
 public:
  /// Finds the neighbours of this rank's targets among the points of all ranks.
  template <class Points, PointsOn<E> Targets>
  Remap(Communicator comm, E const& exec, Part<Points> const& sources, Targets const& targets,
        InterpolateOptions const& options = {}, Weighting weighting = Weighting::idw)
      : comm_(std::move(comm)) {
    map_ = std::make_unique<detail::PartitionedRemap<E>>(
        exec, detail::ranks_of(comm_), detail::source_part<E>(sources), detail::places_ref(targets),
        options, weighting);
  }

  /// `values` are those of this rank's Part. After one reduction of a number, which tells that no
  /// rank has failed, it sends one message to each rank that needs some of them. It allocates only
  /// for more fields than before, and to search again where a value is missing.
  template <ViewOn<E> Values, OutputOn<E> Result>
  void apply(E const& exec, Values const& values, Result const& result) {
    map_->apply(exec, detail::array_ref(values), detail::array_ref(result));
  }

 private:
  Communicator comm_;
  std::unique_ptr<detail::PartitionedRemap<E>> map_;
};

/// Matches this rank's own queries. Every rank gives all the patterns.
template <ExecutionSpace E, ViewOn<E> Patterns, ViewOn<E> Queries, OutputOn<E> Indices,
          OutputOn<E> Distances>
void match(Communicator const& comm, E const& exec, Patterns const& patterns,
           Queries const& queries, Indices const& index, Distances const& distance,
           MatchOptions const& options = {}) {
  detail::together(comm, [&] {
    detail::require_same(comm, options);
    kernos::match(exec, patterns, queries, index, distance, options);
  });
}

/// Decodes this rank's lines, and returns the summary of all ranks. `outputs` are the packets, the
/// verdicts and perhaps the confidence. The ranks' lines follow each other, and are cut as
/// `share_of(lines, teletext::segment_lines)` cuts them. A cut inside a segment is a DataError.
template <ExecutionSpace E, ViewOn<E> Lines, OutputOn<E>... Outputs>
teletext::Summary decode(Communicator const& comm, E const& exec,
                         teletext::Deconvolver<E>& deconvolver, Lines const& lines,
                         Outputs const&... outputs) {
  return detail::decode_together(comm, static_cast<std::int64_t>(lines.extent(0)),
                                 [&] { return deconvolver.decode(exec, lines, outputs...); });
}

/// Grows one forest on all ranks. Every rank gives the whole table, takes trees as it comes free,
/// and gets the whole forest. Ranks may use different back ends, and tables that differ are
/// refused. `options.progress` sees the trees only on rank 0.
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets>
Forest fit_forest(Communicator const& comm, E const& exec, Table const& table,
                  Targets const& targets, ForestOptions const& options = {}) {
  return detail::fit_forest(comm, exec, detail::training_arrays(table, targets), options);
}

/// Grows one forest on all ranks, with `sample_weight` [rows].
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets, ViewOn<E> Weights>
Forest fit_forest(Communicator const& comm, E const& exec, Table const& table,
                  Targets const& targets, Weights const& sample_weight,
                  ForestOptions const& options = {}) {
  return detail::fit_forest(comm, exec, detail::training_arrays(table, targets, sample_weight),
                            options);
}

/// Predicts this rank's own rows. `outputs` are the prediction and perhaps the probability.
template <ExecutionSpace E, class MemorySpace, ViewOn<E> Table, OutputOn<E>... Outputs>
void predict(Communicator const& comm, E const& exec, ForestPredictor<MemorySpace> const& predictor,
             Table const& table, Outputs const&... outputs) {
  detail::together(comm, [&] { predictor.predict(exec, table, outputs...); });
}

#if KERNOS_ENABLE_COMMIT
/// As commit::Problem. Each rank's dictionary has the same grid, images and options, and
/// streamlines of its own, which are numbered in rank order. Every rank gives the whole scan and
/// gets whole fits, but holds the segments and the signal only of its own voxels.
template <class Space>
class Problem {
 public:
  /// Sets the problem up from this rank's dictionary and the whole scan.
  template <ExecutionSpace E>
  Problem(Communicator const& comm, E const& exec, commit::Dictionary<Space> const& own,
          commit::Scan<E> const& scan, commit::ModelOptions const& options = {})
      : comm_(comm) {
    detail::together(comm_, [&] {
      detail::require_same(comm_, options);
      handle_ = detail::commit::make_shared_problem(exec, detail::ranks_of(comm_),
                                                    *detail::Access::state(own), scan, options);
    });
  }

  /// Returns a fit for each lambda. commit::Progress::state is collective, and whole only on rank
  /// 0. Every rank gives all of `resume`.
  template <ExecutionSpace E>
  std::vector<commit::Fit> fit(E const& exec, commit::SolverOptions const& solver = {},
                               commit::MapOptions const& maps = {}) const {
    std::vector<commit::Fit> fits;
    detail::together(comm_, [&] {
      detail::require_same(comm_, solver, maps);
      fits = detail::commit::fit(exec, *handle_.data, solver, maps);
    });
    return fits;
  }

  /// Returns the fitted voxels of all ranks.
  std::vector<std::uint32_t> const& voxels() const { return handle_.voxels; }
  /// Returns how many voxels of all ranks have no usable signal.
  std::int64_t bad_voxels() const { return handle_.bad_voxels; }

 private:
  Communicator comm_;
  detail::commit::ProblemHandle<typename Space::memory_space> handle_;
};
#endif

}  // namespace mpi
}  // namespace kernos
