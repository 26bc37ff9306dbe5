#include "runtime/interpolate.hpp"

#include <kernos/detail/partitioned_sources.hpp>

#include "interpolate/problem.hpp"
#include "runtime/dispatch.hpp"

namespace kernos::runtime {
namespace {

constexpr char const* call = "kernos::interpolate";

template <class E>
class WeightsOn : public Weights {
 public:
  WeightsOn(detail::Sources const& sources, Places const& targets,
            InterpolateOptions const& options)
      : weights_(detail::store_weights(E{}, sources, targets, options)) {}

  void apply(ArrayRef const& values, ArrayRef const& result) const override {
    detail::apply_weights(E{}, *weights_, values, result);
  }

 private:
  std::shared_ptr<detail::StoredWeights const> weights_;
};

template <class E>
class NeighborsOn : public Neighbors {
 public:
  NeighborsOn(detail::Sources const& sources, std::optional<Sphere> const& sphere)
      : index_(detail::index_sources(E{}, sources, sphere)) {}

  void solve(Method method, ArrayRef const& known, Places const& targets, Found const& found,
             InterpolateOptions const& options) const override {
    if (method == Method::knn) {
      require_index("kernos::nearest_neighbors", "index", found.result);
      require_real("kernos::nearest_neighbors", "dist2", found.distance);
      return detail::nearest_neighbors(E{}, index_, targets, found.result, found.distance,
                                       {options.k, options.radius, options.max_per_quadrant});
    }
    auto const blend =
        method == Method::idw ? detail::interpolate_idw<E> : detail::interpolate_majority<E>;
    blend(E{}, index_, known, targets, found.result, options,
          {found.count, found.distance, found.share});
  }

  std::unique_ptr<Weights> weights(Places const& targets,
                                   InterpolateOptions const& options) const override {
    return std::make_unique<WeightsOn<E>>(index_, targets, options);
  }

  std::vector<PredictionErrors> cross_validate(ArrayRef const& values, IdwSweep const& sweep,
                                               InterpolateOptions const& options) const override {
    return detail::cross_validate(E{}, index_, values, sweep, options);
  }

 private:
  detail::Sources index_;
};

template <class E>
class PartitionedOn : public PartitionedNeighbors {
 public:
  PartitionedOn(detail::Ranks& ranks, Part const& own, detail::Blending blending,
                InterpolateOptions const& options)
      : sources_(E{}, ranks, {own.points, own.sphere, own.known, own.numbers}, blending, options) {}

  void solve(Places const& targets, Found const& found) const override {
    sources_.solve(E{}, targets, found.result, {found.count, found.distance, found.share});
  }

 private:
  detail::PartitionedSources<E> sources_;
};

}  // namespace

std::unique_ptr<Neighbors> make_neighbors(Backend const& backend, Places const& sources,
                                          std::optional<Sphere> const& sphere) {
  auto const* const grid = std::get_if<Grid>(&sources);
  return make_on<Neighbors, NeighborsOn>(
      backend, grid != nullptr ? detail::Sources(*grid) : std::get<ArrayRef>(sources), sphere);
}

std::unique_ptr<PartitionedNeighbors> make_neighbors(Backend const& backend, detail::Ranks& ranks,
                                                     PartitionedNeighbors::Part const& own,
                                                     Method method,
                                                     InterpolateOptions const& options) {
  using detail::Blending;
  Blending const blending = method == Method::knn   ? Blending::none
                            : method == Method::idw ? Blending::idw
                                                    : Blending::majority;
  return make_on<PartitionedNeighbors, PartitionedOn>(backend, ranks, own, blending, options);
}

std::vector<PredictionErrors> prediction_errors(Backend const& backend, ArrayRef const& measured,
                                                ArrayRef const& predicted, double nodata) {
  return with_space(backend, [&](auto const& exec) {
    return detail::prediction_errors(exec, measured, predicted, nodata);
  });
}

InterpolateOptions for_lists(NeighborOptions const& options) {
  return {.k = options.k, .radius = options.radius, .max_per_quadrant = options.max_per_quadrant};
}

void check_options(Method method, InterpolateOptions const& options) {
  using Kind = detail::interpolate::Method;
  detail::interpolate::blend_of(call, method == Method::knn ? Kind::knn : Kind::idw, options, 0);
}

Shape check_grid(Grid const& grid, int dims) {
  return detail::interpolate::shape_of_grid(call, grid, dims);
}

}  // namespace kernos::runtime
