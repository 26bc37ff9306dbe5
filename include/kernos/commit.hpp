#pragma once

/// \file
/// COMMIT finds weights for streamlines. It fits an image as a sum of their signals (IC), of
/// signals along given peaks (EC) and of isotropic signals (ISO).
///
/// Results repeat to the bit with any number of threads. Back ends agree to rounding, or to the
/// converged solver's tolerance. Every call blocks unless it says otherwise, and copies Views that
/// are not row-major or of the type named. It throws OptionError for bad options, and DataError for
/// wrong shapes or values. An object serves one call at a time.

#include <cstdint>
#include <memory>
#include <vector>

#include <kernos/config.hpp>
#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>
#include <kernos/types/commit.hpp>
#include <kernos/types/image_grid.hpp>

#if !KERNOS_ENABLE_COMMIT
#error "This Kernos was built without COMMIT (Kernos_ENABLE_COMMIT=OFF)"
#endif

namespace kernos {
namespace commit {

/// The caller's own segments and response tables, from which an Operator is made. Segments and
/// entries may come in any order. Lengths and tables are rounded to float.
template <class E>
struct OperatorArrays {
  std::int64_t streamlines = 0,              ///< The number of streamlines.
      voxels = 0;                            ///< The number of voxels.
  detail::OptionalInput<E> ic_streamline{},  ///< (uint32) [segments]
      ic_voxel{};                            ///< (uint32) [segments]
  detail::OptionalInput<E> ic_direction{};   ///< (uint16) [segments]; needless with one direction
  detail::OptionalInput<E> ic_length{};      ///< [segments]
  detail::OptionalInput<E> ic_tables{};      ///< [tables, directions, samples]
  detail::OptionalInput<E> ec_voxel{},       ///< [entries]
      ec_direction{};                        ///< [entries]
  detail::OptionalInput<E> ec_tables{};      ///< [tables, directions, samples]
  detail::OptionalInput<E> iso_voxel{};      ///< [entries]
  detail::OptionalInput<E> iso_tables{};     ///< [tables, samples]
  detail::OptionalInput<E> position{};       ///< [voxels, 3], from 0; it speeds up large operators.
};

/// Images on a dictionary's grid; any may be left out. In a mask, what is not 0 is inside.
template <class E>
struct DictionaryImages {
  detail::OptionalInput<E> mask{};   ///< [z, y, x]: streamlines count only here
  detail::OptionalInput<E> peaks{};  ///< [3 k, z, y, x]: x, y and z of each, with NaN or 0 for none
  detail::OptionalInput<E>
      iso_mask{};  ///< [z, y, x]: balls, or a scalar map's lesions, lie only here
  /// [z, y, x] on `parcellation_grid`: regions from 1. It groups the streamlines by the regions of
  /// their ends, and drops those that have an end in none.
  detail::OptionalInput<E> parcellation{};
  std::optional<ImageGrid> parcellation_grid{};  ///< By default the dictionary's grid.
  Frame peaks_frame = Frame::axes;               ///< The frame that the peaks' file states.
};

/// The image that is fitted, and how it was acquired.
///
/// The caller may give responses, each in place of those that the model gives that block. Their
/// directions are Dictionary::directions(). Merged unweighted volumes take the response of the
/// first of them.
template <class E>
struct Scan {
  detail::OptionalInput<E> dwi{};  ///< [volumes, z, y, x], or [z, y, x] for a scalar map
  /// [volumes, 4]: a gradient along the image's axes, and b in s/mm^2. Or [volumes, 7]: the
  /// gradient, G in T/m, and Delta, delta and TE in s. A scalar map needs none.
  detail::OptionalInput<E> scheme{};
  detail::OptionalInput<E> confidence{};    ///< [z, y, x] or as dwi: what each squared error weighs
  detail::OptionalInput<E> ic_responses{},  ///< [tables, directions, volumes]
      ec_responses{},                       ///< [tables, directions, volumes]
      iso_responses{};                      ///< [tables, volumes]
  /// How the scheme was read, so that a refusal of its gradients names the right options.
  Reading reading{};
};

}  // namespace commit

namespace detail {
class Ranks;
}  // namespace detail

namespace detail::commit {

template <class M>
struct OperatorData;
template <class M>
struct DictionaryData;
template <class M>
struct ProblemData;
template <class E>
using OperatorOn = OperatorData<typename E::memory_space>;
template <class E>
using DictionaryOn = DictionaryData<typename E::memory_space>;
template <class E>
using ProblemOn = ProblemData<typename E::memory_space>;

template <class M>
struct OperatorHandle {
  std::shared_ptr<OperatorData<M> const> data;
  std::int64_t rows = 0, columns = 0;
};

template <class M>
struct ProblemHandle {
  std::shared_ptr<ProblemData<M> const> data;
  OperatorHandle<M> matrix;
  Kokkos::View<float const*, M> signal;
  std::vector<std::uint32_t> voxels;
  std::int64_t bad_voxels = 0;
};

template <class E>
OperatorHandle<typename E::memory_space> make_operator(E const& exec,
                                                       commit::OperatorArrays<E> const& arrays);
template <class E>
void apply(E const& exec, OperatorOn<E> const& a, ArrayRef const& in, ArrayRef const& out,
           bool transposed);
template <class E>
std::vector<commit::Solution> solve(E const& exec, OperatorOn<E> const& a, ArrayRef const& y,
                                    ArrayRef const& confidence, ArrayRef const& x,
                                    commit::SolverOptions const& given);
template <class E>
std::shared_ptr<DictionaryOn<E>> start_dictionary(E const& exec, ImageGrid const& grid,
                                                  commit::DictionaryImages<E> const& images,
                                                  commit::DictionaryOptions const& options);
template <class E>
std::vector<double> directions_of(E const& exec, DictionaryOn<E> const& dictionary);
template <class E>
void add_streamlines(E const& exec, DictionaryOn<E>& dictionary, ArrayRef const& points,
                     ArrayRef const& offsets);
template <class E>
ProblemHandle<typename E::memory_space> make_problem(E const& exec,
                                                     DictionaryOn<E> const& dictionary,
                                                     commit::Scan<E> const& scan,
                                                     commit::ModelOptions const& options);
template <class E>
ProblemHandle<typename E::memory_space> make_shared_problem(E const& exec, Ranks& ranks,
                                                            DictionaryOn<E> const& own,
                                                            commit::Scan<E> const& scan,
                                                            commit::ModelOptions const& options);
template <class E>
std::vector<commit::Fit> fit(E const& exec, ProblemOn<E> const& problem,
                             commit::SolverOptions const& solver, commit::MapOptions const& maps);

}  // namespace detail::commit

namespace commit {

/// The matrix A. Row v * samples + s is sample s of voxel v. The columns are IC [table,
/// streamline], then EC [table, entry], then ISO [table, entry]. Sizes and offsets have 64 bits:
/// only the streamlines, the voxels and the entries must each be fewer than 2^31. It keeps 16 bytes
/// a segment and 12 a pair of voxel and direction. Copies share their memory.
template <class Space>
class Operator {
  using MemorySpace = typename Space::memory_space;

 public:
  /// Builds the matrix from segments and tables.
  template <ExecutionSpace E>
  Operator(E const& exec, OperatorArrays<E> const& arrays)
      : handle_(detail::commit::make_operator(exec, arrays)) {}
  /// For the library's own use.
  explicit Operator(detail::commit::OperatorHandle<MemorySpace> handle)
      : handle_(std::move(handle)) {}

  /// Returns the number of rows.
  std::int64_t rows() const { return handle_.rows; }
  /// Returns the number of columns.
  std::int64_t columns() const { return handle_.columns; }

  /// Computes y = A x, in float if both hold float, and else in double. If both have adjacent
  /// elements of one type, it allocates nothing and **does not block**.
  template <ExecutionSpace E, ViewOn<E> X, OutputOn<E> Y>
  void apply(E const& exec, X const& x, Y const& y) const {
    detail::commit::apply(exec, *handle_.data, detail::array_ref(x), detail::array_ref(y), false);
  }

  /// Computes x = A' y, with the types and the blocking of apply().
  template <ExecutionSpace E, ViewOn<E> Y, OutputOn<E> X>
  void apply_transpose(E const& exec, Y const& y, X const& x) const {
    detail::commit::apply(exec, *handle_.data, detail::array_ref(y), detail::array_ref(x), true);
  }

  /// Minimises `sum(confidence (A x - y)^2) / 2` plus the penalties, and returns a Solution for
  /// each lambda. `y` and `confidence` are [rows], and are rounded to float. `x` is [columns], or
  /// [lambdas, columns]. A penalty needs a lambda here.
  template <ExecutionSpace E, ViewOn<E> Y, OutputOn<E> X>
  std::vector<Solution> solve(
      E const& exec, Y const& y, X const& x, SolverOptions const& options = {},
      std::type_identity_t<detail::OptionalInput<E>> const& confidence = {}) const {
    return detail::commit::solve(exec, *handle_.data, detail::array_ref(y), confidence.ref,
                                 detail::array_ref(x), options);
  }

 private:
  detail::commit::OperatorHandle<MemorySpace> handle_;
};

/// A tractogram, cut into segments on an image grid. It takes streamlines a batch at a time, so the
/// points need never be in memory together, and keeps 14 bytes a segment.
template <class Space>
class Dictionary {
  using MemorySpace = typename Space::memory_space;

 public:
  /// Starts an empty dictionary on a grid.
  template <ExecutionSpace E>
  Dictionary(E const& exec, ImageGrid const& grid, DictionaryImages<E> const& images = {},
             DictionaryOptions const& options = {})
      : state_(detail::commit::start_dictionary(exec, grid, images, options)) {}
  Dictionary(Dictionary&&) noexcept = default;
  Dictionary& operator=(Dictionary&&) noexcept = default;

  /// Adds a batch of streamlines. `points` is [n, 3], in world mm, and streamline i has its rows
  /// from `offsets(i)` up to `offsets(i + 1)`.
  template <ExecutionSpace E, ViewOn<E> Points, ViewOn<E> Offsets>
  void add(E const& exec, Points const& points, Offsets const& offsets) {
    detail::commit::add_streamlines(exec, *state_, detail::array_ref(points),
                                    detail::array_ref(offsets));
  }

  /// Returns the x, y and z of each direction that segments are rounded to, along the image's axes.
  template <ExecutionSpace E>
  std::vector<double> directions(E const& exec) const {
    return detail::commit::directions_of(exec, *state_);
  }

 private:
  friend detail::Access;
  std::shared_ptr<detail::commit::DictionaryData<MemorySpace>> state_;
};

/// A dictionary, a scan and a model, as a least-squares problem. It needs none of them afterwards.
template <class Space>
class Problem {
  using MemorySpace = typename Space::memory_space;

 public:
  /// Sets the problem up. Throws DataError if the dictionary has kept no streamline.
  template <ExecutionSpace E, class Traced>
  Problem(E const& exec, Dictionary<Traced> const& dictionary, Scan<E> const& scan,
          ModelOptions const& options = {})
      : handle_(detail::commit::make_problem(exec, *detail::Access::state(dictionary), scan,
                                             options)) {}

  /// Returns a fit for each lambda. The options' lists number the streamlines as they were added,
  /// dropped ones too, and the voxels as the grid does.
  template <ExecutionSpace E>
  std::vector<Fit> fit(E const& exec, SolverOptions const& solver = {},
                       MapOptions const& maps = {}) const {
    return detail::commit::fit(exec, *handle_.data, solver, maps);
  }

  /// Returns the fitted voxels in rising order, each as x + nx (y + ny z).
  std::vector<std::uint32_t> const& voxels() const { return handle_.voxels; }
  /// Returns how many more would have been fitted, but have no usable signal.
  std::int64_t bad_voxels() const { return handle_.bad_voxels; }
  /// Returns A, for other solvers. It has columns only for the streamlines that were kept.
  Operator<MemorySpace> matrix() const { return Operator<MemorySpace>(handle_.matrix); }
  /// Returns y, with a value for each row of A.
  Kokkos::View<float const*, MemorySpace> signal() const { return handle_.signal; }

 private:
  detail::commit::ProblemHandle<MemorySpace> handle_;
};

template <ExecutionSpace E>
Operator(E const&, OperatorArrays<E> const&) -> Operator<typename E::memory_space>;
template <ExecutionSpace E>
Dictionary(E const&, ImageGrid const&, DictionaryImages<E> const& = {},
           DictionaryOptions const& = {}) -> Dictionary<typename E::memory_space>;
template <ExecutionSpace E, class Traced>
Problem(E const&, Dictionary<Traced> const&, Scan<E> const&, ModelOptions const& = {})
    -> Problem<typename E::memory_space>;

/// Sets a Problem up and fits it, in one call.
template <ExecutionSpace E, class Traced>
std::vector<Fit> fit(E const& exec, Dictionary<Traced> const& dictionary,
                     std::type_identity_t<Scan<E>> const& scan, ModelOptions const& model = {},
                     SolverOptions const& solver = {}, MapOptions const& maps = {}) {
  return Problem<E>(exec, dictionary, scan, model).fit(exec, solver, maps);
}

}  // namespace commit
}  // namespace kernos
