#pragma once

// A dictionary, a scan and a model, as the least-squares problem that the solvers see.

#include "commit/dictionary.hpp"
#include "commit/noise.hpp"
#include "commit/operator.hpp"
#include "commit/responses.hpp"

namespace kernos::detail::commit {

template <class M>
struct ProblemData {
  std::shared_ptr<OperatorData<M> const> a;
  Vector<float const, M> y, confidence;   // the second is empty if it is constant
  Vector<float const, M> signal_divisor;  // of each voxel's values, or 0 if they were zeroed
  std::optional<NoiseEstimate> noise;     // nothing for a scalar map, or after demeaning
  bool has_confidence = false;
  bool has_lesions = false;                        // a scalar map's ISO entries
  std::array<std::vector<double>, 3> table_norms;  // what each table was divided by
  std::int64_t grid_voxels = 0;
  double voxel_volume = 1;
  std::vector<Sample> samples;
  Vector<std::uint32_t const, M> own_voxels;  // the grid's number for each of this rank's
  GlobalIndices voxels;                       // among the fitted voxels of all ranks
  std::vector<std::uint32_t> iso_voxels;      // the grid's number for each ISO entry

  std::int64_t streamlines = 0;    // added
  std::vector<int> kept;           // the streamline of each column
  std::vector<double> scale;       // of each column, from normalised lengths to a weight
  Vector<float const, M> divisor;  // of each column's lengths; empty if they are in mm
  std::optional<kernos::commit::Groups> groups;  // from a parcellation
};

/// As the public call, but it says when the scan's images are no longer needed. If the dictionary's
/// segments have been distributed to ranks, it is collective.
template <class E>
ProblemHandle<typename E::memory_space> make_problem(E const& exec,
                                                     DictionaryOn<E> const& dictionary,
                                                     Scan<E> const& scan,
                                                     ModelOptions const& options,
                                                     std::function<void()> const& release_scan);

/// For each voxel of the grid, whether it is wanted and has a usable signal. `attenuates` says that
/// no weighted sample should exceed the unweighted.
template <class E>
std::vector<std::uint8_t> usable_voxels(E const& exec, ArrayRef const& dwi, ImageGrid const& grid,
                                        std::vector<std::uint8_t> const& wanted,
                                        Acquisition const& acquisition, ModelOptions const& options,
                                        bool attenuates);

template <class E>
struct Signal {
  Vector<float, E> y;        // [voxel, sample]
  Vector<float, E> divisor;  // as in the problem
};

/// The fitted voxels' samples.
template <class E>
Signal<E> read_signal(E const& exec, ArrayRef const& dwi, ImageGrid const& grid,
                      Vector<std::uint32_t, E> const& voxels, Acquisition const& acquisition,
                      ModelOptions const& options);

/// From an even spread of the fitted voxels of all ranks, so that every rank finds the same.
template <class E>
NoiseEstimate read_noise(E const& exec, ArrayRef const& dwi, ImageGrid const& grid,
                         std::vector<std::uint32_t> const& voxels, Acquisition const& acquisition,
                         ModelOptions const& options);

/// The rows of a confidence map; empty if it is constant there.
template <class E>
Vector<float, E> read_confidence(E const& exec, Ranks& ranks, ArrayRef const& map,
                                 ImageGrid const& grid, Vector<std::uint32_t, E> const& voxels,
                                 Acquisition const& acquisition, bool rescale);

}  // namespace kernos::detail::commit
