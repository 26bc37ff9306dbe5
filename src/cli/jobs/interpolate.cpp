#include <cmath>
#include <numeric>

#include <kernos/interpolate.hpp>

#include "cli/compute.hpp"
#include "interpolate/problem.hpp"
#include "io/picture.hpp"
#include "io/point_cloud.hpp"

namespace kernos::cli {
namespace {

using io::Array;
using io::ScalarType;

bool is_placed(Array const& points, std::int64_t row) {
  std::int64_t const dims = points.shape()[1], first = row * dims;
  return std::isfinite(points[first]) && std::isfinite(points[first + 1]) &&
         std::isfinite(points[first + dims - 1]);
}

/// A north-up grid of square cells that covers the points.
Grid grid_round(Array const& points, double resolution) {
  require<OptionError>(resolution > 0 && std::isfinite(resolution), "--resolution is ", resolution,
                       "; expected more than 0");
  Grid grid;
  std::int64_t const dims = points.shape()[1];
  for (std::int64_t d = 0; d < dims; ++d) {
    double low = detail::infinity, high = -low;
    for (std::int64_t row = 0; row < points.shape()[0]; ++row) {
      double const x = points[row * dims + d];
      if (is_placed(points, row)) low = std::min(low, x), high = std::max(high, x);
    }
    require<DataError>(low <= high, "there are no points for --resolution to cover");
    double const cells = std::max(1.0, std::ceil((high - low) / resolution));
    grid.origin.push_back(d == 1 ? high : low);
    grid.step.push_back(d == 1 ? -resolution : resolution);
    grid.size.push_back(static_cast<std::int64_t>(std::min(cells, 0x1p62)));
  }
  return grid;
}

class Interpolate : public Command {
 public:
  About about() const override {
    return {"interpolate", "Blend the nearest points' values or classes at each target",
            "kernos interpolate survey.h5 -o map.h5 --origin 0,5000 --step=10,-10 --size 500,500 "
            "--k 8"};
  }

  void declare(Options& options) override {
    options.input("source", source_, "FILE.h5[:/group] with points, and values or classes")
        .positional()
        .required();
    options.output(output_, "FILE.h5[:/group], or a map of the first field FILE.png").required();
    options.add("origin", grid_.origin, "The grid's outer corner: x,y[,z]");
    options.add("step", grid_.step, "The cell sizes; a negative y is north-up");
    options.add("size", grid_.size, "The cells along each axis");
    options.add("resolution", resolution_, "Or: a north-up grid of such cells over the points");
    options.input("targets", targets_, "Or: an array with a point in each row");
    options.choice("method", method_,
                   {{"idw", Method::idw}, {"majority", Method::majority}, {"knn", Method::knn}},
                   "Weighted mean, weighted vote, or the neighbours themselves");
    options.add("k", options_.k, "Neighbours to take; 0 is all within the radius");
    options.add("radius", options_.radius, "The farthest that a neighbour may be");
    options.add("power", options_.power, "Weights fall as distance to this power");
    options.add("smoothing", options_.smoothing, "A length added to each distance, in quadrature");
    options.add("min_count", options_.min_count, "Fewer neighbours give no data");
    options.add("hit_tolerance", options_.hit_tolerance,
                "A squared distance below this takes the source's value");
    options.add("fields", fields_, "Columns of values, by name or number (default: all)")
        .placeholder = "A,...";
    options.add("nodata", nodata_,
                "Marks missing inputs and results (default: the source's, or NaN)");
  }

  void execute(Run& run) override {
    bool const has_grid = !grid_.origin.empty() || !grid_.step.empty() || !grid_.size.empty();
    require<OptionError>(has_grid + resolution_.has_value() + !targets_.empty() == 1,
                         "expected one kind of target: --origin with --step and --size, or "
                         "--resolution, or --targets");
    bool const mappable = method_ != Method::knn && targets_.empty();
    auto const& output = run.output(output_, mappable ? std::vector<std::string>{".h5", ".png"}
                                                      : std::vector<std::string>{".h5"});
    run.timed(Phase::read, [&] { read_inputs(); });

    auto shape = scattered_.ref().given()
                     ? io::Shape{scattered_.shape()[0]}
                     : detail::interpolation::shape_of_grid("kernos::interpolate", grid_,
                                                            static_cast<int>(points_.shape()[1]));
    std::int64_t const count =
        std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
    auto const summary =
        concat(points_.shape()[0], " points to ", io::to_string(shape), " targets");
    if (method_ == Method::knn) shape.push_back(std::max(options_.k, 0));
    if (method_ == Method::idw) shape.insert(shape.begin(), known_.shape()[1]);
    Array const result(method_ == Method::knn   ? ScalarType::i64
                       : method_ == Method::idw ? ScalarType::f64
                                                : ScalarType::i32,
                       shape);
    Array const companion(method_ == Method::knn ? ScalarType::f64 : ScalarType::i32, shape);
    compute(run, [&](auto& device) { solve(device, result, companion); });

    write(run, output, result, companion);
    run.count("sources", points_.shape()[0]);
    run.count("sources_dropped", dropped_sources());
    run.count("targets", count);
    run.summarise(summary);
  }

 private:
  enum class Method { idw, majority, knn };

  void read_inputs() {
    io::PointCloud const cloud(source_);
    points_ = cloud.points();
    detail::require_matrix("kernos::interpolate", "points", points_.ref(), "a point");
    require<DataError>(points_.shape()[1] == 2 || points_.shape()[1] == 3, "points is ",
                       io::to_string(points_.shape()), "; expected 2 or 3 coordinates in each row");
    if (!targets_.empty()) scattered_ = io::find_dataset(targets_, 2, 2).read();
    if (resolution_) grid_ = grid_round(points_, *resolution_);
    if (method_ == Method::knn) return;
    if (method_ == Method::idw) {
      auto fields = cloud.fields(fields_);
      known_ = std::move(fields.values);
      fields_ = fields.names;
    } else {
      known_ = cloud.classes();
    }
    if (!nodata_) nodata_ = cloud.nodata(method_ == Method::idw ? "values" : "classes");
    options_.nodata = nodata_.value_or(options_.nodata);
    if (known_.type() == ScalarType::f32) options_.nodata = static_cast<float>(options_.nodata);
  }

  detail::Targets targets(io::ArrayRef const& scattered) const {
    return scattered.given() ? detail::Targets(scattered) : grid_;
  }

  template <class E>
  void solve(Device<E>& device, Array const& result, Array const& companion) const {
    auto const points = device.in(points_.ref()), known = device.in(known_.ref());
    auto const first = device.out(result.ref()), second = device.out(companion.ref());
    auto const where = targets(device.in(scattered_.ref()));
    if (method_ == Method::knn)
      return detail::nearest_neighbors(device.exec, points, where, first, second,
                                       {options_.k, options_.radius});
    (method_ == Method::idw ? detail::interpolate_idw<E>
                            : detail::interpolate_majority<E>)(device.exec, points, known, where,
                                                               first, options_, {second});
  }

  void write(Run& run, Output const& output, Array const& result, Array const& companion) const {
    double const nodata =
        method_ == Method::majority && std::isnan(options_.nodata) ? -0x1p31 : options_.nodata;
    if (!output.is_hdf5()) {
      auto shape = result.shape();
      if (method_ == Method::idw) shape.front() = 1;
      auto const draw = method_ == Method::idw ? io::write_value_picture : io::write_label_picture;
      return run.timed(Phase::write, [&] {
        draw(output.file(), detail::row_major_ref(result.data(), result.type(), shape), nodata);
      });
    }
    run.write_hdf5(output, [&](io::Hdf5 const& group) {
      auto const main = group.write(method_ == Method::knn   ? "index"
                                    : method_ == Method::idw ? "values"
                                                             : "classes",
                                    result.ref());
      group.write(method_ == Method::knn ? "dist2" : "count", companion.ref());
      if (method_ != Method::knn) main.set("nodata", nodata);
      if (method_ == Method::idw) main.set("names", fields_);
    });
  }

  std::int64_t dropped_sources() const {
    std::int64_t dropped = 0;
    for (std::int64_t row = 0; row < points_.shape()[0]; ++row) dropped += !is_placed(points_, row);
    return dropped;
  }

  std::string source_, output_, targets_, fields_;
  Grid grid_;
  std::optional<double> resolution_, nodata_;
  Method method_ = Method::idw;
  InterpolateOptions options_;
  Array points_, known_, scattered_;
};

}  // namespace

std::unique_ptr<Command> interpolate_command() { return std::make_unique<Interpolate>(); }

}  // namespace kernos::cli
