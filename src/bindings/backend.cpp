#include "bindings/backend.hpp"

#include <kernos/kernos.hpp>

#include "core/parallel/launch.hpp"

namespace kernos::detail::bindings {
namespace {

void require_index(char const* call, char const* name, ArrayRef const& array) {
  require<DataError>(
      !array.given() || array.type == ScalarType::i32 || array.type == ScalarType::i64, call, ": ",
      name, " is ", to_string(array.type), "; expected int32 or int64");
}

template <class E>
class NeighborsOn : public Neighbors {
 public:
  NeighborsOn(ArrayRef const& points, std::optional<Sphere> const& sphere)
      : index_(index_sources(E{}, points, sphere)) {}

  void query(Targets const& targets, ArrayRef const& index, ArrayRef const& dist2,
             NeighborOptions const& options) const override {
    require_index("kernos::nearest_neighbors", "index", index);
    require_real("kernos::nearest_neighbors", "dist2", dist2);
    detail::nearest_neighbors(E{}, index_, targets, index, dist2, options);
  }

  void blend(bool votes, ArrayRef const& known, Targets const& targets, ArrayRef const& result,
             InterpolateOptions const& options) const override {
    if (votes)
      return detail::interpolate_majority(E{}, index_, known, targets, result, options, {});
    require_real("kernos::interpolate_idw", "result", result);
    detail::interpolate_idw(E{}, index_, known, targets, result, options, {});
  }

 private:
  std::shared_ptr<SourceIndex const> index_;
};

template <class E>
class PredictorOn : public Predictor {
 public:
  explicit PredictorOn(Forest const& forest) : layout_(lay_out_forest(E{}, forest)) {}

  void predict(ArrayRef const& table, ArrayRef const& prediction, ArrayRef const& probability,
               ArrayRef const& leaves) const override {
    require_real("kernos::ForestPredictor", "probability", probability);
    detail::predict(E{}, layout_, table, {prediction, probability, {}, leaves});
  }

 private:
  ForestLayout<typename E::memory_space> layout_;
};

#if KERNOS_ENABLE_COMMIT
template <class E>
class MatrixOn : public Matrix {
 public:
  explicit MatrixOn(OperatorRefs const& a) {
    using In = OptionalInput<E>;
    handle_ = commit::make_operator<E>(
        E{}, {a.streamlines, a.voxels, In(a.ic_streamline), In(a.ic_voxel), In(a.ic_direction),
              In(a.ic_length), In(a.ic_tables), In(a.ec_voxel), In(a.ec_direction), In(a.ec_tables),
              In(a.iso_voxel), In(a.iso_tables), In(a.position)});
    rows = handle_.rows, columns = handle_.columns;
  }

  void apply(ArrayRef const& in, ArrayRef const& out, bool transposed) const override {
    require_real("kernos::commit::Operator", transposed ? "x" : "y", out);
    commit::apply(E{}, *handle_.data, in, out, transposed);
    fence(E{}, "kernos::commit::Operator");
  }

 private:
  commit::OperatorHandle<typename E::memory_space> handle_;
};
#endif

template <class E>
class BackendOn : public Backend {
 public:
  int device() const override {
    if constexpr (requires { E{}.cuda_device(); }) {
      return E{}.cuda_device();
    } else if constexpr (requires { E{}.hip_device(); }) {
      return E{}.hip_device();
    } else {
      return 0;
    }
  }

  std::int64_t label(ArrayRef const& image, ArrayRef const& labels,
                     LabelOptions const& options) const override {
    Labeller<E> labeller;
    labeller.find(E{}, image, options);
    labeller.paint(E{}, labels);
    return labeller.count();
  }

  std::unique_ptr<Neighbors> index(ArrayRef const& points,
                                   std::optional<Sphere> const& sphere) const override {
    return std::make_unique<NeighborsOn<E>>(points, sphere);
  }

  void match(ArrayRef const& patterns, ArrayRef const& queries, ArrayRef const& index,
             ArrayRef const& distance, MatchOptions const& options) const override {
    require_index("kernos::match", "index", index);
    require_real("kernos::match", "distance", distance);
    detail::match::nearest(E{}, patterns, queries, index, distance, options);
  }

  void deconvolve(ArrayRef const& lines, ArrayRef const& packets, ArrayRef const& verdicts,
                  ArrayRef const& confidence,
                  teletext::DeconvolveOptions const& options) const override {
    require_matrix("kernos::teletext", "lines", lines, "the samples of a line");
    auto const engine = teletext::make_engine(E{}, lines.extent[1], options, nullptr);
    teletext::deconvolve(E{}, *engine, lines, {packets, verdicts, confidence});
  }

  Forest fit(Examples const& data, ForestOptions const& options) const override {
    return detail::fit_forest(E{}, {data.table, data.targets, data.weights}, options);
  }

  OutOfBag out_of_bag(Forest const& forest, Examples const& data,
                      ForestOptions const& options) const override {
    return detail::out_of_bag(E{}, forest, {data.table, data.targets, data.weights}, options);
  }

  std::unique_ptr<Predictor> lay_out(Forest const& forest) const override {
    return std::make_unique<PredictorOn<E>>(forest);
  }

  std::unique_ptr<Matrix> assemble([[maybe_unused]] OperatorRefs const& arrays) const override {
#if KERNOS_ENABLE_COMMIT
    return std::make_unique<MatrixOn<E>>(arrays);
#else
    throw OptionError("kernos::commit::Operator: this Kernos was built without COMMIT");
#endif
  }
};

template <class E>
Backend const* backend_if_at(Place place) {
  static BackendOn<E> const backend;
  bool const is_cuda = std::string_view(E::name()) == "Cuda";
  return place == (!is_gpu<E> ? Place::host
                   : is_cuda  ? Place::cuda
                              : Place::hip)
             ? &backend
             : nullptr;
}

}  // namespace

Backend const* backend_at(Place place) {
  require<Error>(Kokkos::is_initialized(), "kernos: Kokkos is not initialised");
#define KERNOS_TRY(E) \
  if (auto const* const backend = backend_if_at<E>(place)) return backend;
  KERNOS_FOR_EACH_SPACE(KERNOS_TRY)
#undef KERNOS_TRY
  return nullptr;
}

std::vector<std::string> backend_names() {
#define KERNOS_NAME(E) E::name(),
  return {KERNOS_FOR_EACH_SPACE(KERNOS_NAME)};
#undef KERNOS_NAME
}

}  // namespace kernos::detail::bindings
