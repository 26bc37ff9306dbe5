#include "cli/jobs/commit/source.hpp"

#include "commit/options.hpp"
#include "io/tractography/scheme.hpp"

namespace kernos::cli::tracts {

using commit::Model;

namespace {

/// Once the segments take a tenth of the memory, they tell what the rest of the tractogram needs.
void admit_rest(Engine const& engine, std::int64_t streamlines) {
  constexpr double segment_bytes = 14;
  double const taken = segment_bytes * static_cast<double>(engine.segments());
  std::int64_t const done = std::ssize(engine.metadata().kept), rest = streamlines - done;
  if (rest <= 0 || taken <= memory_left() / 10) return;
  require_memory(concat("the dictionary of ", rest, " more streamlines"),
                 taken * static_cast<double>(rest) / static_cast<double>(done));
}

}  // namespace

void declare_model(Options& options, Model& model, std::string const& help) {
  options.choice<Model>("model", model,
                        {{"stick-zeppelin-ball", Model::stick_zeppelin_ball},
                         {"cylinder-zeppelin-ball", Model::cylinder_zeppelin_ball},
                         {"scalar-map", Model::scalar_map}},
                        help);
}

void Source::declare(Options& options) {
  options.input("mask", mask_, "Streamlines count only where this image is not 0");
  options.input("iso_mask", iso_mask_,
                "Balls, or a scalar map's lesions, lie only where this is not 0");
  options.input("peaks", peaks_, "The zeppelins' directions: three volumes for each");
  options.flag("peaks_use_affine", options_.peaks_use_affine,
               "The peaks are in world space, as MRtrix3's are");
  options.add("flip_peaks", flip_peaks_, "Negate the peaks' x, y or z: 1,0,0 is x");
  options.add("vf_thr", options_.vf_thr, "A peak counts from this share of its voxel's largest");
  options.input("directions", directions_,
                "A direction table in COMMIT's format (default: a generated one)");
  options.add("ndirs", options_.ndirs, "The size of the generated table");
  options.add("fiber_shift", fiber_shift_,
              "Voxels added to each point (default: 0.5 for .tck, 0 for .trk)");
  options.add("min_seg_len", options_.min_seg_len, "Drop pieces no longer than this, in mm");
  options.add("min_fiber_len", options_.min_fiber_len,
              "Keep only streamlines longer than this inside the mask, in mm");
  options.add("max_fiber_len", options_.max_fiber_len, "Keep only those shorter than this");
  options.flag("do_intersect", options_.do_intersect, "Do not cut steps at the voxels' faces");
  options.add("blur_core_extent", options_.blur_core_extent,
              "Replicate each streamline within this radius, in mm");
  options.add("blur_gauss_extent", options_.blur_gauss_extent,
              "And with falling weights for this much further");
  options.add("blur_spacing", options_.blur_spacing, "The distance between replicas");
  options.add("blur_gauss_min", options_.blur_gauss_min, "The weight of the outermost");
}

Reference Source::own_reference() const {
  for (auto const& file : {peaks_, mask_, iso_mask_}) {
    if (!file.empty()) return {file, io::read_nifti_header(file).grid};
  }
  auto const grid = io::open_tractogram(tractogram)->grid();
  if (!grid)
    throw OptionError(tractogram +
                      " does not say what its image's grid is; give --dwi, --mask or --peaks");
  return {tractogram, *grid};
}

void Source::open(Run& run, Reference const& reference, Notes& notes) {
  grid_ = reference.grid;
  options_.flip_peaks = axes_in("--flip-peaks", flip_peaks_);
  detail::commit::check_options(options_);
  check_file(reference.name, [&] { detail::commit::check_grid(grid_); });
  if (model == Model::scalar_map) {
    notes.unused(run.options(), {"peaks", "directions", "ndirs"}, "on a scalar map");
    options_.ndirs = 1;
  } else if (!directions_.empty()) {
    options_.directions = io::read_directions(directions_);
    check_file(directions_, [&] { detail::commit::check_directions(options_.directions); });
    options_.ndirs = static_cast<int>(options_.directions.size() / 3);
  }

  mask_image_ = reference.read_volume(mask_);
  iso_mask_image_ = reference.read_volume(iso_mask_);
  if (peaks_.empty())
    notes.unused(run.options(), {"peaks_use_affine", "flip_peaks", "vf_thr"}, "without --peaks");
  if (!peaks_.empty() && model != Model::scalar_map) {
    std::int64_t const volumes = reference.volumes_of(peaks_);
    io::require_in(peaks_, volumes % 3 == 0, "has ", volumes,
                   " volumes; expected three for each peak");
    peaks_image_ = io::read_nifti(peaks_).values;
    notes.say(options_.peaks_use_affine
                  ? "peaks are taken in world space"
                  : "peaks are taken along the image's axes; MRtrix3's need --peaks-use-affine");
  }

  if (!tractogram.empty()) {
    reader_ = io::open_tractogram(tractogram);
    frame_ = reader_->frame_on(grid_);
    if (frame_.other_grid)
      notes.say(tractogram + " is stored on another grid than " + reference.name +
                ", and is placed through world space");
  }
  if (!dictionary.empty()) return open_stored(run, reference, notes);
  // The library's shift is from the voxels' centres, where a .trk file's frame has put the points.
  fiber_shift_ = fiber_shift_.value_or(frame_.from_corner ? 0 : 0.5);
  options_.fiber_shift = *fiber_shift_ + (frame_.from_corner ? 0.5 : 0);
  detail::commit::check_options(options_);
}

void Source::open_stored(Run& run, Reference const& reference, Notes& notes) {
  notes.unused(
      run.options(),
      {"mask", "ndirs", "fiber_shift", "min_seg_len", "min_fiber_len", "max_fiber_len",
       "do_intersect", "blur_core_extent", "blur_gauss_extent", "blur_spacing", "blur_gauss_min"},
      "on a dictionary that is already made");
  auto& stored = stored_.emplace(io::read_dictionary(dictionary));
  reference.require_same(dictionary, stored.metadata.grid, stored.placed);
  stored.metadata.grid = grid_;
  count_ = std::ssize(stored.metadata.kept);
  options_.ndirs = stored.ndirs;
  if (stored.clustered)
    notes.warn(
        dictionary +
        ": its streamlines were clustered, so the weights belong to the .tck file in that folder");
  if (reader_) require_count(tractogram, io::measure_tractogram(tractogram).streamlines);

  auto& directions = stored.metadata.directions;
  if (model == Model::scalar_map) {
    directions = {0, 1, 0};
    return;
  }
  io::require_in(dictionary, stored.ndirs > 1,
                 "has one direction, which suits only --model scalar-map");
  if (directions.empty()) {
    io::require_in(
        dictionary, !directions_.empty(),
        "COMMIT's folder does not hold its directions; give --directions with the file ndirs=",
        stored.ndirs, ".bin, which is in the folder amico/directions of an AMICO installation");
    io::require_in(directions_, std::ssize(options_.directions) == 3 * stored.ndirs, "has ",
                   options_.directions.size() / 3, " directions; expected the ", stored.ndirs,
                   " of ", dictionary);
    directions = options_.directions;
  }
  check_file(dictionary, [&] { detail::commit::check_directions(directions); });
  io::require_in(directions_, directions_.empty() || directions == options_.directions,
                 "is not the table that ", dictionary, " was made with; leave out --directions");
}

void Source::require_count(std::string const& file, std::int64_t items) {
  if (!count_ && reader_->stated_count() == items) return;
  if (!count_) count_ = io::measure_tractogram(tractogram).streamlines;
  io::require_in(file, items == count_, "has ", items, " items; expected one for each of the ",
                 count_.value_or(0), " streamlines of ", stored_ ? dictionary : tractogram,
                 items - 1 == count_ ? " (a header that is a number counts as one)" : "");
}

void Source::trace(Run& run, Engine& engine, GridImages const& images, Notes& notes) {
  run.timed(Phase::compute, [&] { engine.start(grid_, images, options_, frame_.to_world); });
  auto const stated = reader_->stated_count();
  run.timed(Phase::read, [&] { reader_->keep_share(run.ranks().share()); });
  io::Streamlines batch;
  while (run.timed(Phase::read, [&] { return reader_->read(batch, engine.batch_points()); })) {
    run.timed(Phase::compute, [&] { engine.add(batch); });
    if (stated && run.on_cpu()) admit_rest(engine, *stated / run.ranks().size());
    run.progress().update("streamlines", std::ssize(engine.metadata().kept) * run.ranks().size(),
                          stated.value_or(0));
  }
  run.timed(Phase::compute, [&] { engine.join(); });
  count_ = std::ssize(engine.metadata().kept);
  if (stated && stated != count_)
    notes.warn(concat(tractogram, ": its header counts ", *stated, " streamlines, but it holds ",
                      *count_));
}

void Source::fill(Run& run, Engine& engine, Notes& notes) {
  GridImages const images{mask_image_.ref(), peaks_image_.ref(), iso_mask_image_.ref()};
  if (stored_) {
    auto segments =
        run.timed(Phase::read, [&] { return stored_->read_segments(run.ranks().share()); });
    run.timed(Phase::compute, [&] {
      engine.restore(std::move(stored_->metadata), std::move(segments), images, options_);
    });
  } else {
    trace(run, engine, images, notes);
  }
  mask_image_ = {}, peaks_image_ = {}, iso_mask_image_ = {};
  report(run, engine, notes);
}

void Source::report(Run& run, Engine const& engine, Notes& notes) {
  auto const& metadata = engine.metadata();
  std::int64_t const all = std::ssize(metadata.kept), kept = std::ssize(metadata.norm);
  auto const& [outside, too_short, too_long, clipped] = metadata.tally;
  auto const reasons = concat(outside, " with no length inside the image and the mask, ", too_short,
                              " too short, ", too_long, " too long");
  io::require_in(
      stored_ ? dictionary : tractogram, kept > 0, "none of the ", all, " streamlines was kept",
      stored_
          ? ""
          : " (" + reasons + "); expected some within the image, the mask and the length limits");
  run.count("streamlines", all);
  run.count("streamlines_kept", kept);
  run.count("streamlines_dropped", all - kept);
  run.count("segments", run.ranks().sum(engine.segments()));
  summary_ = concat(kept, " of ", all, " streamlines kept");
  if (stored_) return;
  run.count("streamlines_outside", outside);
  run.count("streamlines_too_short", too_short);
  run.count("streamlines_too_long", too_long);
  run.count("streamlines_clipped", clipped);
  if (kept < all) notes.say(concat(all - kept, " streamlines were dropped: ", reasons));
  if (2 * outside > all)
    notes.warn(tractogram +
               ": most streamlines lie outside the image or the mask; are they in the same space?");
}

}  // namespace kernos::cli::tracts
