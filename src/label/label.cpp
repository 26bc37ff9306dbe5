// Labeller, the compiled body of kernos::label and kernos::Components. It checks the arguments and
// calls the steps of steps.hpp and measures.hpp; State::label() and find() show their order.

#include <kernos/label.hpp>

#include "label/options.hpp"
#include "label/slab.hpp"
#include "label/state.hpp"
#include "label/steps.hpp"

namespace kernos::detail {
namespace {

constexpr char const* call = "kernos::label";

void require_labels_fit(Index count, ScalarType type) {
  require<DataError>(is_integer(type), call, ": labels are ", to_string(type),
                     "; expected integers");
  int const bits = 8 * static_cast<int>(size_of(type)) - int{is_signed_integer(type)};
  require<DataError>(bit_width(count) <= bits, call, ": there are ", count, " components, but ",
                     to_string(type), " labels end at ", ~std::uint64_t{0} >> (64 - bits),
                     "; use a wider label type");
}

/// Makes `view` the first n rows of `store`, which grows if it must.
template <class E, class V>
void view_first_rows(E const& exec, V& store, V& view, Index n, Index rank) {
  view = {};
  constexpr int axes = V::rank;
  if (Index(store.extent(0)) < n || (axes > 1 && Index(store.extent(1)) != rank)) {
    Index const rows = n + (store.size() == 0 ? 0 : n / 8);
    char const* const name = "kernos::label::statistics";
    store = {};
    if constexpr (axes == 1) store = allocate_view<V>(exec, name, rows);
    if constexpr (axes == 2) store = allocate_view<V>(exec, name, rows, rank);
    if constexpr (axes == 3) store = allocate_view<V>(exec, name, rows, rank, rank);
  }
  std::pair<Index, Index> const rows(0, n);
  if constexpr (axes == 1) view = V(store, rows);
  if constexpr (axes == 2) view = V(store, rows, Kokkos::ALL);
  if constexpr (axes == 3) view = V(store, rows, Kokkos::ALL, Kokkos::ALL);
}

template <class E>
void shape_statistics(E const& exec, label::Statistics<E>& store, label::Statistics<E>& statistics,
                      Index n, Index rank, bool moments) {
  using S = label::Statistics<E>;
  auto const shape = [&](Index rows, auto... field) {
    (view_first_rows(exec, store.*field, statistics.*field, rows, rank), ...);
  };
  shape(n, &S::area, &S::first_index, &S::bbox_min, &S::bbox_max, &S::coord_sum, &S::centroid,
        &S::spans, &S::wraps, &S::volume, &S::position);
  shape(moments ? n : 0, &S::covariance, &S::axis_length, &S::axis_direction);
  shape(moments && rank == 2 ? n : 0, &S::orientation);
}

}  // namespace

template <class E>
void Labeller<E>::State::label(E const& exec, label::Frame const& frame, ArrayRef const& image,
                               ArrayRef const& missing, LabelOptions const& options) {
  using namespace label;
  found = false;
  extents.reset();
  check_options(options);
  result = {{frame}};
  if (frame.pixels() == 0) return;
  // The masks and their bases, and room for a run in every 16 pixels.
  Index const word_bytes = mode_of(options) == LabelMode::multi ? 37 : 29;
  memory.expect(exec, "kernos::label::workspace", word_bytes * frame.words() + 16384);
  Similarity const values(pixels_of(frame, "image", image), options.tolerance);
  Runs runs = pack(exec, memory, frame, values, options);
  Word const* const unknown = drop_missing(exec, memory, runs, values, missing, options.fill_holes);
  if (options.fill_holes) {
    result = fill_holes(exec, memory, runs, values, unknown, wide);
  } else {
    number_runs(exec, memory, runs, wide);
    result = rank_components(exec, memory, runs, link_runs(exec, memory, runs, values, wide));
  }
}

template <class E>
Labeller<E>::Labeller(bool wide_ids) : state_(std::make_unique<State>()) {
  state_->wide = wide_ids;
}

template <class E>
Labeller<E>::Labeller(Labeller&& other) noexcept = default;
template <class E>
Labeller<E>& Labeller<E>::operator=(Labeller&& other) noexcept = default;
template <class E>
Labeller<E>::~Labeller() = default;

template <class E>
std::int64_t Labeller<E>::find(E const& exec, ArrayRef const& image, LabelOptions const& options,
                               ArrayRef const& missing) {
  Region const region(call);
  State& state = *state_;
  state.found = false;
  state.label(exec, label::frame_of(image, options), image, missing, options);
  label::select_components(exec, state.memory, state.result, options);
  fence(exec, "kernos::label::find");
  state.painted = state.result;
  state.rows = state.result.count;
  state.found = true;
  return count();
}

template <class E>
std::int64_t Labeller<E>::count() const {
  return state_->found ? state_->painted.count : 0;
}

template <class E>
std::int64_t Labeller<E>::rows() const {
  return state_->found ? state_->rows : 0;
}

template <class E>
void Labeller<E>::paint(E const& exec, ArrayRef const& labels) const {
  Region const region("kernos::label::paint");
  auto const pixels = pixels_of(state_->frame(), "labels", labels);
  require_labels_fit(count(), labels.type);
  if (labels.size() > 0) label::paint(exec, state_->painted, pixels);
  fence(exec, "kernos::label::paint");
}

template <class E>
auto Labeller<E>::measure(E const& exec, MeasureOptions const& options)
    -> LabelStatistics<typename E::memory_space> const& {
  Region const region("kernos::label::measure");
  State& state = *state_;
  label::check_options(options, state.frame().rank);
  shape_statistics(exec, state.store, state.statistics, state.rows, state.frame().rank,
                   options.moments);
  auto const* const extents = state.measured(exec);
  describe(exec, slab_of(state.result).whole, extents, wraps_of(exec, state.memory, state.result),
           options, state.statistics);
  if (options.moments)
    describe_moments(exec, state.memory, state.result, extents, options, state.statistics);
  fence(exec, "kernos::label::measure");
  return state.statistics;
}

template <class E>
void Labeller<E>::first_values(E const& exec, ArrayRef const& image, ArrayRef const& values) {
  Region const region("kernos::label::first_values");
  pixels_of(state_->frame(), "image", image);
  require_shape(call, "values", values, {{rows()}});
  label::first_values(exec, state_->memory, state_->result, state_->measured(exec), image, values);
  fence(exec, "kernos::label::first_values");
}

template <class E>
void Labeller<E>::intensity(E const& exec, ArrayRef const& image, ArrayRef const& sum,
                            ArrayRef const& min, ArrayRef const& max) {
  Region const region("kernos::label::intensity");
  auto const pixels = pixels_of(state_->frame(), "intensity", image);
  require_shape(call, "sum", sum, {{rows()}});
  require_shape(call, "min", min, {{rows()}});
  require_shape(call, "max", max, {{rows()}});
  label::intensity(exec, state_->memory, state_->result, pixels, sum, min, max);
  fence(exec, "kernos::label::intensity");
}

template <class E>
LabelFaults Labeller<E>::check(E const& exec, ArrayRef const& labels) {
  Region const region("kernos::label::check");
  return find_faults(exec, state_->memory, state_->result,
                     pixels_of(state_->frame(), "labels", labels));
}

#define KERNOS_INSTANTIATE(E) template class Labeller<E>;
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail
