#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cli/jobs/interpolate/limits.hpp"
#include "cli/jobs/interpolate/places.hpp"
#include "cli/jobs/interpolate/writers.hpp"

namespace kernos::cli {
namespace interpolate {
namespace {

/// glibc keeps freed blocks of up to 32 MB, and those of a rank's exchanges add a fifth to its
/// peak.
void give_back_freed_blocks() {
#ifdef M_MMAP_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 10);  // reading has raised it
#endif
}

/// For each field.
std::vector<std::int64_t> count_missing(io::PointCloud const& sources) {
  if (sources.known.type() == ScalarType::i32)
    return {std::ranges::count(sources.known.as<std::int32_t>(), sources.nodata)};
  std::vector<std::int64_t> missing(sources.fields.size());
  auto const values = sources.known.as<double>();
  for (std::size_t at = 0; at < values.size();) {
    for (auto& count : missing) count += std::isnan(values[at++]);
  }
  return missing;
}

class Interpolate : public Command {
 public:
  About about() const override {
    return {"interpolate", "Blend the nearest points' values or classes at each target",
            "kernos interpolate survey.csv -o map.tif --fields zinc --resolution 10 --k 8"};
  }

  void declare(Options& options) override {
    options
        .input("source", source_,
               "CSV or XYZ text, LAS, GeoTIFF, or FILE.h5[:/group] with points, and values or "
               "classes")
        .positional()
        .required();
    options.output(output_, "FILE.tif, FILE.csv, FILE.h5[:/group], or a map FILE.png").required();
    targets_.declare(options);
    options.table(method_);
    options.table(job_.options);
    options.rebind("nodata", request_.nodata).help += " (default: the source's, or NaN)";
    options.add("coords", request_.coords, "Columns of the coordinates (default: x,y)")
        .placeholder = "X,Y[,Z]";
    options.add("fields", request_.fields, "Columns or bands, by name or number (default: all)")
        .placeholder = "A,...";
    options.add("point_classes", request_.point_classes, "Of LAS points, such as 2 for ground");
    options.add("epsg", epsg_, "The source's reference system, if its file has none");
    options.add("sphere", on_sphere_, "Take longitude and latitude, and measure along arcs");
    options.add("sphere_radius", sphere_.radius, "In the unit of --radius and --smoothing");
    options.add("extras", extras_, "Also write any of count, distance and share").placeholder =
        "A,...";
    options.choice("type", job_.type, "float64|float32",
                   "Of the values in a GeoTIFF or an HDF5 file");
    options.add("sweep_k", sweep_k_, "With --leave-one-out: write the errors for each of these k");
    options.add("sweep_power", sweep_.power, "And for each of these powers");
    options.add("strip_bytes", strip_bytes_,
                "The most of the result in memory at once (default: 2^27, or 16 a source)");
    options.add("replicate", replicate_, "Give every rank all the sources, not a part")
        .unrecorded();
  }

  std::string obstacle_to_ranks() const override {
    if (targets_.leave_one_out) return "--leave-one-out is not distributed";
    return io::extension_of(output_) == ".png" ? "a picture is drawn whole" : "";
  }

  void execute(Run& run) override {
    check_usage();
    auto const& output = run.output(output_, extensions());
    job_.count |= output.is_hdf5() && job_.method != Method::knn;
    run.timed(Phase::read, [&] { read_inputs(run); });
    if (!sweeps() && run.leads()) check_output(output, job_);
    if (!sweeps()) require_room_for_result(output, job_);

    auto const& backend = run.backend();
    auto strips = run.timed(Phase::compute, [&] { return Strips(backend, run.ranks(), job_); });
    auto const outcome = sweeps() ? sweep(run, output, strips) : interpolate(run, output, strips);
    run.summarise(concat(total_, job_.sources.raster ? " cells" : " points",
                         dropped_ > 0 ? concat(" (", dropped_, " dropped)") : "", outcome));
    if (in_degrees_) {
      run.progress().warn(
          "the coordinates look like degrees, and were taken as a plane; --sphere measures along "
          "the Earth");
    }
  }

 private:
  bool sweeps() const { return !sweep_k_.empty() || !sweep_.power.empty(); }

  std::vector<std::string> extensions() const {
    if (sweeps() || job_.method == Method::knn || !targets_.may_be_grid()) return {".h5", ".csv"};
    return {".h5", ".csv", ".tif", ".tiff", ".png"};
  }

  /// Everything that can be refused before a large source is read.
  void check_usage() {
    job_.method = method_.method;
    targets_.check();
    runtime::check_options(job_.method, job_.options);
    bool const lists = job_.method == Method::knn;
    for (auto const& name :
         extras_.empty() ? std::vector<std::string>() : io::split(extras_, ",")) {
      require<OptionError>(
          !lists && (name == "count" || name == "distance" ||
                     (name == "share" && job_.method == Method::majority)),
          "--extras has '", name,
          "'; expected count or distance with idw, or those or share with majority");
      (name == "count" ? job_.count : name == "distance" ? job_.distance : job_.share) = true;
    }
    require<OptionError>(!lists || (!targets_.fill && job_.options.min_per_quadrant == 0),
                         "--method knn takes neither --fill nor --min-per-quadrant");
    require<OptionError>(!sweeps() || (targets_.leave_one_out && job_.method == Method::idw),
                         "--sweep-k and --sweep-power need --leave-one-out and --method idw");
    require<OptionError>(request_.coords.empty() || io::has_columns(source_) ||
                             (!targets_.points.empty() && io::has_columns(targets_.points)),
                         "--coords is given, but no input is a table or a LAS file");
    require<OptionError>(on_sphere_ || sphere_.radius == Sphere{}.radius,
                         "--sphere-radius needs --sphere");
    require<OptionError>(strip_bytes_.value_or(1) >= 1, "--strip-bytes is ",
                         strip_bytes_.value_or(1), "; expected 1 or more");
  }

  void read_inputs(Run& run) {
    auto const crs = epsg_ ? io::Crs::from_epsg(*epsg_) : io::Crs{};
    request_.threads = run.file_threads();
    request_.payload = job_.method == Method::idw        ? io::Payload::values
                       : job_.method == Method::majority ? io::Payload::classes
                                                         : io::Payload::nothing;
    request_.admit = [&](std::int64_t count, bool are_cells) {
      admit_sources(count, are_cells, request_.payload);
    };
    if (!replicate_) request_.share = run.ranks().share();
    auto& sources = job_.sources = io::read_point_cloud(source_, request_);
    if (sources.is_part) give_back_freed_blocks();
    if (epsg_) sources.crs = crs;
    Ranks& holders = sources.is_part ? run.ranks() : Ranks::alone();
    auto const extent = sources.raster
                            ? Extent(sources.raster->grid)
                            : Extent(sources.points.as<double>(), sources.dims(), holders);
    job_.targets = targets_.place(sources, extent, request_);
    job_.options.nodata = sources.nodata;
    // Each strip takes a pass over the sources, so a large source gets large strips.
    job_.strip_bytes = strip_bytes_.value_or(std::max(0x1p27, 16.0 * holders.max(sources.size())));
    if (on_sphere_) check_sphere(sources, extent), job_.sphere = sphere_;
    in_degrees_ = !on_sphere_ && looks_like_degrees(sources, extent);
    std::int64_t const filtered = holders.sum(sources.filtered);
    total_ = holders.sum(sources.size()) + filtered;
    dropped_ = extent.dropped + filtered;

    run.count("sources", total_);
    run.count("sources_dropped", extent.dropped);
    run.count("sources_filtered", filtered);
    if (run.ranks().size() > 1) run.count("sources_partitioned", sources.is_part);
    if (job_.method == Method::knn) return;
    run.count("fields", field_names(job_));
    auto missing = count_missing(sources);
    holders.reduce(missing.data(), std::ssize(missing), detail::Reduction::sum);
    run.count("values_missing", missing);
    if (!sources.labels.empty())
      run.count("labels", fmt::format("{}", fmt::join(sources.labels, ",")));
  }

  /// Each returns the end of the summary.
  std::string interpolate(Run& run, Output const& output, Strips& strips) const {
    write_result(run, output, job_, strips);
    strips.empty_targets = run.ranks().sum(strips.empty_targets);
    run.count("targets", product(job_.targets.shape));
    run.count("targets_empty", strips.empty_targets);
    auto outcome = concat(" to ", io::to_string(job_.targets.shape), " targets");
    if (strips.empty_targets > 0) outcome += concat(" (", strips.empty_targets, " empty)");
    for (auto const& [name, figures] : by_figure(strips.errors)) {
      run.count(name, figures);
      if (figures.size() <= 8) outcome += fmt::format(", {} {:.4g}", name, fmt::join(figures, " "));
    }
    if (!strips.accuracy) return outcome;
    run.count("accuracy", *strips.accuracy);
    return fmt::format("{}, accuracy {:.4g}", outcome, *strips.accuracy);
  }

  std::string sweep(Run& run, Output const& output, Strips const& strips) const {
    IdwSweep settings = sweep_;
    for (auto const k : sweep_k_) {
      require<OptionError>(k >= 1 && k <= 1 << 20, "--sweep-k has ", k, "; expected 1 to 2^20");
      settings.k.push_back(static_cast<int>(k));
    }
    if (settings.k.empty()) settings.k = {job_.options.k};
    if (settings.power.empty()) settings.power = {job_.options.power};
    auto const errors = run.timed(Phase::compute, [&] { return strips.cross_validate(settings); });
    write_sweep(run, output, job_, settings, errors);

    std::size_t const powers = settings.power.size(), count = settings.k.size() * powers;
    std::vector<std::int64_t> best_k;
    std::vector<double> best_power, best_rmse;
    for (std::size_t first = 0; first < errors.size(); first += count) {
      std::size_t best = 0;
      for (std::size_t i = 1; i < count; ++i) {
        if (errors[first + i].rmse < errors[first + best].rmse) best = i;
      }
      best_k.push_back(settings.k[best / powers]);
      best_power.push_back(settings.power[best % powers]);
      best_rmse.push_back(errors[first + best].rmse);
    }
    run.count("best_k", best_k);
    run.count("best_power", best_power);
    run.count("rmse", best_rmse);
    return fmt::format(", {} settings; for {} the least rmse is {:.4g}, at k {} and power {}",
                       count, job_.sources.fields.front().name, best_rmse[0], best_k[0],
                       best_power[0]);
  }

  std::string source_, output_, extras_;
  TargetOptions targets_;
  io::PointRequest request_;
  std::optional<std::int64_t> epsg_;
  std::optional<double> strip_bytes_;
  bool on_sphere_ = false, in_degrees_ = false, replicate_ = false;
  Sphere sphere_;
  std::vector<std::int64_t> sweep_k_;
  IdwSweep sweep_;
  std::int64_t total_ = 0, dropped_ = 0;
  runtime::MethodOptions method_;
  Job job_;
};

}  // namespace
}  // namespace interpolate

std::unique_ptr<Command> interpolate_command() {
  return std::make_unique<interpolate::Interpolate>();
}

}  // namespace kernos::cli
