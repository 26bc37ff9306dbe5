#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cli/jobs/interpolate/doubts.hpp"
#include "cli/jobs/interpolate/frames.hpp"
#include "cli/jobs/interpolate/limits.hpp"
#include "cli/jobs/interpolate/places.hpp"
#include "cli/jobs/interpolate/reach.hpp"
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

/// If a strip's arrays happen to lie at the top of the heap, glibc gives them back after each
/// strip, and faulting them in again takes half as long as copying cells does.
void keep_freed_strips() {
#ifdef M_MMAP_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 32 << 20);  // the most that it takes
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
}

/// For each field.
std::vector<std::int64_t> count_missing(io::PointCloud const& sources) {
  if (sources.known.type() == ScalarType::i32)
    return {std::ranges::count(sources.known.as<std::int32_t>(), io::no_class)};
  std::vector<std::int64_t> missing(sources.fields.size());
  auto const values = sources.known.as<double>();
  if (missing.size() == 1)
    return {std::ranges::count_if(values, [](double x) { return std::isnan(x); })};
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
               "A table, a layer of points, lidar tiles or their folder, a raster, netCDF, or "
               "FILE.h5[:/group] with points; with {} in the output, each of several is a run of "
               "its own")
        .positional()
        .taking(Option::Many::together)
        .required();
    options
        .output(output_,
                "FILE.tif, FILE.cog.tif, FILE.nc, FILE.csv, FILE.h5[:/group], or a map FILE.png")
        .required();
    targets_.declare(options);
    options.table(method_);
    options.at("method").help +=
        " (default: idw, or majority if the file says that it holds classes)";
    options.table(job_.options);
    options.rebind("nodata", request_.nodata).help += " (default: the source's, or NaN)";
    options.table(request_.reading);
    options.drop({"raw_shape", "raw_type", "raw_offset"});
    options
        .add("coords", request_.coords,
             "Columns of the coordinates (default: x,y or easting,northing, or a longitude and "
             "latitude)")
        .placeholder = "X,Y[,Z]";
    options
        .add("fields", request_.fields,
             "Columns, bands or variables, by name or number (default: all)")
        .placeholder = "A,...";
    options.add("point_classes", request_.point_classes,
                "Of LAS points, such as 2 for ground (default: all but noise)");
    frame_.declare(options);
    options.add("boxsize", job_.metric.boxsize,
                "Space repeats after these lengths, or one for all; an axis with 0 does not");
    options.add("extras", extras_, "Also write any of count, distance and share").placeholder =
        "A,...";
    options.choice(
        "type", job_.type, "float64|float32",
        "Of the values in any output but CSV (default: float64, or a raster's own with --k 1)");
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
    run.timed(Phase::read, [&] { read_inputs(run); });
    check_usage();  // the source may have chosen the method
    settle_nodata();
    job_.count |= output.is_hdf5() && job_.method != Method::knn;
    if (!sweeps() && run.leads()) check_output(output, job_);
    if (!sweeps()) require_room_for_result(output, job_);

    auto const& backend = run.backend();
    auto strips = run.timed(Phase::compute, [&] { return Strips(backend, run.ranks(), job_); });
    auto const outcome = sweeps() ? sweep(run, output, strips) : interpolate(run, output, strips);
    run.summarise(describe_sources() + outcome);
    if (job_.sources.has_doubtful_points && !job_.sources.crs.geographic) {
      run.progress().warn(
          "the table has semicolons and numbers such as 1.234, which were read as decimal "
          "fractions; if its points separate thousands, save it without them");
    }
    if (in_degrees_) {
      run.progress().warn(
          "the coordinates look like degrees, but nothing says so, and they were taken as a plane; "
          "--sphere measures along the Earth");
    }
  }

 private:
  bool sweeps() const { return !sweep_k_.empty() || !sweep_.power.empty(); }

  std::vector<std::string> extensions() const {
    if (sweeps() || job_.method == Method::knn) return {".h5", ".csv"};
    if (!targets_.may_be_grid()) return {".h5", ".csv", ".nc"};
    return {".h5", ".csv", ".nc", ".tif", ".tiff", ".png"};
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
          "'; expected count or distance with idw or linear, or those or share with majority");
      (name == "count" ? job_.count : name == "distance" ? job_.distance : job_.share) = true;
    }
    require<OptionError>(!lists || (!targets_.fill && job_.options.min_per_quadrant == 0),
                         "--method knn takes neither --fill nor --min-per-quadrant");
    require<OptionError>(
        !sweeps() || (targets_.leave_one_out && blends_values(job_.method)),
        "--sweep-k and --sweep-power need --leave-one-out and --method idw or linear");
    require<OptionError>(strip_bytes_.value_or(1) >= 1, "--strip-bytes is ",
                         strip_bytes_.value_or(1), "; expected 1 or more");
  }

  /// The user's code, or else the one that all the source's fields have.
  void settle_nodata() {
    auto const& variables = job_.sources.variables;
    auto const given = job_.options.output_nodata ? job_.options.output_nodata : request_.nodata;
    auto const own = variables.empty() ? std::nullopt : variables.front().nodata;
    bool const is_common =
        std::ranges::count(variables, own, &io::Description::nodata) == std::ssize(variables);
    job_.nodata = given.value_or(is_common ? own.value_or(std::nan("")) : std::nan(""));
    job_.is_nodata_given = given && !std::isnan(*given);
    if (job_.method != Method::majority) return;
    char const* const flag = job_.options.output_nodata ? "--output-nodata is " : "--nodata is ";
    require<OptionError>(!job_.is_nodata_given || io::is_class(job_.nodata), flag, job_.nodata,
                         "; expected a whole number that fits 32 bits");
    if (!io::is_class(job_.nodata)) job_.nodata = io::no_class;
    require<OptionError>(
        !job_.is_nodata_given || job_.nodata == io::no_class ||
            std::ranges::count(job_.sources.known.as<std::int32_t>(), job_.nodata) == 0,
        flag, job_.nodata, ", which is one of the classes");
  }

  void read_inputs(Run& run) {
    auto const crs = frame_.check();
    request_.threads = run.file_threads();
    request_.keeps_columns = targets_.leave_one_out && !sweeps();
    request_.payload = !run.options().given("method")    ? io::Payload::either
                       : blends_values(job_.method)      ? io::Payload::values
                       : job_.method == Method::majority ? io::Payload::classes
                                                         : io::Payload::nothing;
    request_.admit = [&](std::int64_t count, bool are_cells) {
      admit_sources(count, are_cells, request_.payload);
    };
    if (!replicate_) request_.share = run.ranks().share();
    auto& sources = job_.sources = io::read_point_cloud(names_in(source_), request_);
    run.also_reads(sources.files);
    if (sources.payload == io::Payload::classes) job_.method = method_.method = Method::majority;
    if (sources.is_part) give_back_freed_blocks();
    Ranks& holders = sources.is_part ? run.ranks() : Ranks::alone();
    require<OptionError>(!sources.is_lidar || request_.payload != io::Payload::either ||
                             job_.options.k == 1 || sources.fields.size() == 1 ||
                             std::ranges::count(sources.fields, "classification") == 0,
                         "--fields has classification, which takes a vote and so a run of its own; "
                         "to average its codes, give --method idw");
    if (!request_.nodata) refuse_undeclared_codes(sources);
    warn_of_empty_tiles(run, sources, holders);
    auto const extent = sources.grid ? Extent(*sources.grid)
                                     : Extent(sources.points.as<double>(), sources.dims(), holders);
    frame_.settle_crs(sources, crs, extent);
    job_.targets = targets_.place(sources, extent, request_, frame_.on_plane, holders);
    job_.metric.sphere = frame_.sphere_for(job_, extent);
    require<OptionError>(
        !job_.metric.sphere || job_.metric.boxsize.empty(),
        "the source has longitudes and latitudes, and the sphere has no --boxsize; "
        "give --plane to measure in degrees");
    frame_.on_sphere = job_.metric.sphere.has_value();
    // Each strip takes a pass over the sources, so a large source gets large strips.
    job_.strip_bytes = strip_bytes_.value_or(std::max(0x1p27, 16.0 * holders.max(sources.size())));
    in_degrees_ = job_.keeps_grids() && !frame_.on_plane && sources.crs.definition.empty() &&
                  extent.looks_like_degrees();
    if (in_degrees_) refuse_torn_degrees(sources, extent, holders);
    if (!targets_.resolution && !targets_.fill && !targets_.leave_one_out) {
      Extent box = extent;
      if (job_.metric.sphere && !sources.grid)
        box.wrap_longitudes(sources.points.as<double>(), holders);
      reach_ =
          check_reach(job_, box, targets_.like + targets_.points, run.options().given("radius"));
    }
    places_ = count_places(sources);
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
    missing_ = missing.front();
    // Copying the cells of a whole raster takes none, and strips that stay in the cache are
    // quicker.
    if (job_.options.k == 1 && sources.grid && job_.keeps_grids() && missing == Shape{0} &&
        run.on_cpu()) {
      job_.strip_bytes = strip_bytes_.value_or(0x1p22 * run.file_threads());
      keep_freed_strips();
    }
    if (!sources.labels.empty())
      run.count("labels", fmt::format("{}", fmt::join(sources.labels, ",")));
  }

  std::string describe_sources() const {
    bool const are_cells = job_.sources.layout.has_value();
    auto text = counted(total_, are_cells ? "cell" : "point");
    if (dropped_ > 0) text += concat(" (", dropped_, " dropped)");
    if (are_cells && missing_ > 0) text += concat(" (", missing_, " missing)");
    if (places_ && *places_ < total_ - dropped_) text += " at " + counted(*places_, "place");
    return text;
  }

  /// With what a user may not expect of them.
  std::string describe_targets(Run const& run, std::int64_t empty) const {
    auto text = " to " + counted(job_.targets.shape, "target");
    // A radius on the sphere is easily meant in degrees.
    bool const in_metres =
        job_.metric.sphere && is_earth(*job_.metric.sphere) && std::isfinite(job_.options.radius);
    if (empty > 0)
      text += concat(" (", empty, " empty",
                     in_metres ? concat(" at a radius of ", job_.options.radius, " m)") : ")");
    text += " by " + io::to_string(run.options().values().at("method"));
    if (!reach_.empty()) text += concat(", up to ", reach_, " outside the sources");
    double const used = static_cast<double>(product(job_.targets.shape)) * job_.options.k /
                        static_cast<double>(total_ - missing_);
    if (job_.sources.layout && job_.targets.shape.size() > 1 && used > 0 && used < 0.5)
      text += concat(", using at most ", std::ceil(100 * used), " % of the cells");
    return text;
  }

  /// Each returns the end of the summary.
  std::string interpolate(Run& run, Output const& output, Strips& strips) const {
    write_result(run, output, job_, strips);
    strips.empty_targets = run.ranks().sum(strips.empty_targets);
    run.count("targets", product(job_.targets.shape));
    run.count("targets_empty", strips.empty_targets);
    auto outcome = describe_targets(run, strips.empty_targets);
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
                       count, job_.sources.fields.front(), best_rmse[0], best_k[0], best_power[0]);
  }

  std::string source_, output_, extras_;
  TargetOptions targets_;
  io::PointRequest request_;
  FrameOptions frame_;
  std::optional<double> strip_bytes_;
  bool in_degrees_ = false, replicate_ = false;
  std::vector<std::int64_t> sweep_k_;
  IdwSweep sweep_;
  std::int64_t total_ = 0, dropped_ = 0, missing_ = 0;  // the last in the first field
  std::optional<std::int64_t> places_;
  std::string reach_;
  runtime::MethodOptions method_;
  Job job_;
};

}  // namespace
}  // namespace interpolate

std::unique_ptr<Command> interpolate_command() {
  return std::make_unique<interpolate::Interpolate>();
}

}  // namespace kernos::cli
