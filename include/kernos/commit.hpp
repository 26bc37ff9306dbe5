#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>
#include <kernos/types/image_grid.hpp>

namespace kernos {
namespace commit {

struct DictionaryOptions {
  /// In voxels, added to each point's voxel coordinates. 0.5 suits points in world space.
  double fiber_shift = 0.5;
  /// A streamline is kept if its length inside the mask, in mm, lies strictly between these.
  double min_fiber_len = 0, max_fiber_len = 250;
  /// The x, y and z of each direction that segments are rounded to. If empty, `ndirs` are
  /// generated.
  std::vector<double> directions = {};
  int ndirs = 500;
};

/// The solver after an iteration: enough to go on from there with the same result.
struct SolverState {
  int iteration = 0;
  double objective = 0, step = 0, t = 1, momentum = 0;
  std::vector<double> x, previous_x;
};

struct Progress {
  int iteration;
  double objective;
  std::function<SolverState()> state;  ///< copies the state to the host; valid during the callback
};

/// The stick-zeppelin-ball model and COMMIT's FISTA. Diffusivities are in mm^2/s.
struct FitOptions {
  double d_par = 1.7e-3;
  std::vector<double> d_perp = {1.19e-3, 0.85e-3, 0.51e-3,
                                0.17e-3};  ///< a zeppelin each; needs peaks
  std::vector<double> d_iso = {3e-3};      ///< a ball each
  double b0_thr = 0;                       ///< volumes with b at or below this are unweighted
  bool peaks_use_affine = false;  ///< the peaks are in world space, not along the image axes
  int max_iter = 100;
  double tol_fun = 1e-3, tol_x = 1e-6;  ///< on the relative changes of the objective and of x
  /// Called after each iteration but the last.
  std::function<void(Progress const&)> progress = {};
  SolverState const* resume = nullptr;
};

struct FitResult {
  int iterations;
  double objective;  ///< half the sum of the squared residuals
  bool converged;    ///< false if max_iter ended the fit
  std::int64_t streamlines_kept, segments, pairs, voxels;
};

}  // namespace commit

namespace detail {

template <class MemorySpace>
struct DictionaryData {
  template <class T>
  using Array = Kokkos::View<T*, MemorySpace>;

  /// The segments of some streamlines: their lengths by voxel and direction.
  struct Chunk {
    Array<std::int64_t> begin;  // of each streamline's segments, and their end
    Array<float> norm;          // of each streamline; 0 if it was dropped
    Array<std::uint32_t> voxel;
    Array<std::uint16_t> direction;
    Array<float> length;  // divided by the norm
  };

  ImageGrid grid;
  commit::DictionaryOptions options;
  Array<std::uint8_t> mask;
  Array<double> directions;
  Array<std::uint16_t> lookup;
  std::vector<Chunk> chunks;
  std::int64_t streamlines = 0;
};

template <class E>
using DictionaryOn = DictionaryData<typename E::memory_space>;

template <class E>
DictionaryOn<E> start_dictionary(E const& exec, ImageGrid const& grid, ArrayRef const& mask,
                                 commit::DictionaryOptions const& options);
template <class E>
void add_streamlines(E const& exec, DictionaryOn<E>& dictionary, ArrayRef const& points,
                     ArrayRef const& offsets);
template <class E>
commit::FitResult fit_commit(E const& exec, DictionaryOn<E> const& dictionary, ArrayRef const& dwi,
                             ArrayRef const& scheme, ArrayRef const& peaks, ArrayRef const& weights,
                             commit::FitOptions const& options);

}  // namespace detail

namespace commit {

/// A tractogram, cut into segments on an image grid. It takes streamlines a batch at a time, so the
/// points need never be in memory together, and keeps 10 bytes a segment. Every member blocks, and
/// throws OptionError or DataError.
template <class MemorySpace>
class Dictionary {
 public:
  template <ExecutionSpace E>
  Dictionary(E const& exec, ImageGrid const& grid, DictionaryOptions const& options = {})
      : data_(detail::start_dictionary(exec, grid, {}, options)) {}

  /// Only the voxels where `mask` [z, y, x] is not 0 count.
  template <ExecutionSpace E, ViewOn<E> Mask>
  Dictionary(E const& exec, ImageGrid const& grid, Mask const& mask,
             DictionaryOptions const& options = {})
      : data_(detail::start_dictionary(exec, grid, detail::array_ref(mask), options)) {}

  /// Streamline i has the rows [offsets(i), offsets(i + 1)) of `points` [n, 3], in world mm.
  template <ExecutionSpace E, ViewOn<E> Points, ViewOn<E> Offsets>
  void add(E const& exec, Points const& points, Offsets const& offsets) {
    detail::add_streamlines(exec, data_, detail::array_ref(points), detail::array_ref(offsets));
  }

  /// How many were added, kept or not.
  std::int64_t streamlines() const { return data_.streamlines; }

  /// Fits the image as a sum of the streamlines' sticks, zeppelins along the peaks, and balls, with
  /// weights that are not negative. Back ends agree to rounding.
  ///
  /// `dwi` is [volumes, z, y, x]; `scheme` is [volumes, 4], a gradient along the image axes and b
  /// in s/mm^2; `peaks` is [3 k, z, y, x], with NaN or 0 for no peak. `weights` [streamlines()]
  /// gets 0 for streamlines that were dropped. Takes 16 bytes a segment, and twice that to set up.
  template <ExecutionSpace E, ViewOn<E> Image, ViewOn<E> Scheme, ViewOn<E> Peaks,
            OutputOn<E> Weights>
  FitResult fit(E const& exec, Image const& dwi, Scheme const& scheme, Peaks const& peaks,
                Weights const& weights, FitOptions const& options = {}) const {
    return detail::fit_commit(exec, data_, detail::array_ref(dwi), detail::array_ref(scheme),
                              detail::array_ref(peaks), detail::array_ref(weights), options);
  }

  /// The same without peaks; options.d_perp must be empty.
  template <ExecutionSpace E, ViewOn<E> Image, ViewOn<E> Scheme, OutputOn<E> Weights>
  FitResult fit(E const& exec, Image const& dwi, Scheme const& scheme, Weights const& weights,
                FitOptions const& options) const {
    return detail::fit_commit(exec, data_, detail::array_ref(dwi), detail::array_ref(scheme), {},
                              detail::array_ref(weights), options);
  }

 private:
  detail::DictionaryData<MemorySpace> data_;
};

template <ExecutionSpace E, class... Rest>
Dictionary(E const&, Rest const&...) -> Dictionary<typename E::memory_space>;

}  // namespace commit
}  // namespace kernos
