#include "cli/jobs/interpolate/engine.hpp"

#include <kernos/detail/partitioned_sources.hpp>

#include "cli/app/compute.hpp"
#include "interpolate/problem.hpp"

namespace kernos::cli::interpolate {
namespace {

using detail::row_major_ref;

template <class E>
class EngineOn : public Engine {
 public:
  EngineOn(Job const& job, Ranks& ranks)
      : job_(job), known_(resident_.in(job.sources.known.ref())) {
    auto const& sources = job.sources;
    if (sources.is_part) {
      using detail::Blending;
      part_.emplace(E{}, ranks,
                    detail::SourcePart{resident_.in(sources.points.ref()), job.sphere, known_,
                                       resident_.in(sources.places.ref())},
                    job.method == Method::knn   ? Blending::none
                    : job.method == Method::idw ? Blending::idw
                                                : Blending::majority,
                    job.options);
      return;
    }
    Device<E> device(E{});
    index_ = detail::index_sources(E{},
                                   sources.raster ? detail::Sources(grid_of(*sources.raster))
                                                  : device.in(sources.points.ref()),
                                   job.sphere);
  }

  void solve(Strip const& strip) const override {
    Device<E> device(E{});
    auto const targets = targets_of(strip, device);
    auto const main = device.out(strip.main.ref());
    auto const& options = job_.options;
    bool const lists = job_.method == Method::knn;
    detail::Extras const extras{device.out(strip.count.ref()),
                                device.out(lists ? strip.dist2.ref() : strip.distance.ref()),
                                device.out(strip.share.ref())};
    if (part_) {
      part_->solve(E{}, targets, main, extras);
    } else if (lists) {
      detail::nearest_neighbors(E{}, index_, targets, main, extras.distance,
                                {options.k, options.radius, options.max_per_quadrant});
    } else {
      auto const blend =
          job_.method == Method::idw ? detail::interpolate_idw<E> : detail::interpolate_majority<E>;
      blend(E{}, index_, known_by_cell(), targets, main, options, extras);
    }
    device.fetch_outputs();
  }

  std::vector<PredictionErrors> errors(Array const& predicted) const override {
    Device<E> device(E{});
    auto const flat =
        row_major_ref(predicted.data(), predicted.type(), {job_.fields(), job_.sources.size()});
    return detail::prediction_errors(E{}, known_, device.in(flat), job_.options.nodata);
  }

  std::vector<PredictionErrors> sweep(IdwSweep const& settings) const override {
    return detail::cross_validate(E{}, index_, known_, settings, job_.options);
  }

 private:
  /// A table of cells by fields could be taken for a raster that is one cell wide, and has no axis
  /// of fields.
  io::ArrayRef known_by_cell() const {
    auto const& raster = job_.sources.raster;
    if (!raster || job_.method != Method::idw) return known_;
    Grid const grid = grid_of(*raster);
    if (grid.size.size() != 2) return known_;
    return row_major_ref(known_.data, known_.type, {grid.size[1], grid.size[0], job_.fields()});
  }

  detail::Targets targets_of(Strip const& strip, Device<E>& device) const {
    auto const& targets = job_.targets;
    if (targets.leave_one_out) return LeaveOneOut{};
    if (targets.grid) {
      return Grid{targets.grid->origin,
                  targets.grid->step,
                  {strip.shape.rbegin(), strip.shape.rend()},
                  {strip.start.rbegin(), strip.start.rend()}};
    }
    std::int64_t const dims = targets.points.shape()[1];
    return device.in(row_major_ref(targets.points.template as<double>().data() + strip.first * dims,
                                   {strip.size, dims}));
  }

  Job const& job_;
  Device<E> resident_{E{}};
  io::ArrayRef known_;
  std::shared_ptr<detail::SourceIndex const> index_;
  std::optional<detail::PartitionedSources<E>> part_;
};

}  // namespace

std::unique_ptr<Engine> start_engine(std::string const& backend, Job const& job, Ranks& ranks) {
  return make_on<Engine, EngineOn>(backend, job, ranks);
}

void check_options(Method method, InterpolateOptions const& options) {
  using Kind = detail::interpolate::Method;
  detail::interpolate::blend_of("kernos::interpolate",
                                method == Method::knn ? Kind::knn : Kind::idw, options, 0);
}

Shape check_grid(Grid const& grid, int dims) {
  return detail::interpolate::shape_of_grid("kernos::interpolate", grid, dims);
}

}  // namespace kernos::cli::interpolate
