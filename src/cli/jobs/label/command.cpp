#include <cmath>

#include "cli/jobs/label/tracking.hpp"
#include "io/variable/formats.hpp"

namespace kernos::cli {

namespace label {
namespace {

using io::ScalarType;

enum class LabelType { uint8, uint16, uint32, uint64 };

ScalarType type_of(LabelType type) {
  return std::array{ScalarType::u8, ScalarType::u16, ScalarType::u32, ScalarType::u64}.at(
      static_cast<std::size_t>(type));
}

class Label : public Command {
 public:
  About about() const override {
    return {"label", "Number and measure the connected regions of a 2D or 3D image",
            "kernos label scan.nii.gz --threshold 300 --min-size 50 --stats -o regions.h5"};
  }

  void declare(Options& options) override {
    options
        .input("image", image_name_,
               "HDF5, netCDF, Zarr, TIFF, NIfTI, MRC, .npy, PNG, a folder of slices or any raster; "
               "several need {} in the output")
        .positional()
        .taking(Option::Many::each)
        .required();
    options.output(output_,
                   "Labels as .h5, .npy, .tif, .ome.tif, .cog.tif, .nii[.gz], .nc or .zarr; a "
                   "picture .png; statistics .csv");
    options.input("check", check_name_, "Compare these labels with the right ones; write nothing");
    options.table(reading_);
    options.at("select").shown_as("AXIS=I,...");
    options.table(options_);
    slice_option_ = &options.rebind("slice_axis", slice_name_).shown_as("AXIS");
    selecting_.declare(options);
    tracking_.declare(options);
    options.choice("label_type", label_type_, "uint8|uint16|uint32|uint64",
                   "Of the labels (default: uint32, or uint64 if the count needs it)");
    options.add("stats", stats_, "Add each region's area, box, centroid and value");
    measuring_.declare(options);
    options.add("table", table_name_, "Write the statistics to this .csv file too").written();
    options
        .add("slab_bytes", slab_bytes_,
             "Label a larger image in slabs of this size (default: a quarter of the memory)")
        .unrecorded();
  }

  std::string obstacle_to_ranks() const override { return obstacle_to_slabs({}, true); }

  void execute(Run& run) override {
    require<OptionError>(!output_.empty() || !check_name_.empty(),
                         "--output is required; see kernos label --help");
    runtime::check_options(options_);
    stats_ = wants_stats();
    require<OptionError>(check_name_.empty() || (output_.empty() && !stats_),
                         "--check writes nothing, so it takes no output and no statistics");
    require<OptionError>(slab_bytes_.value_or(1) >= 1, "--slab-bytes is ", slab_bytes_.value_or(1),
                         "; expected 1 or more");
    require<OptionError>(!options_.keep_values || (check_name_.empty() && !label_type_ &&
                                                   io::extension_of(output_) != ".csv" &&
                                                   io::extension_of(output_) != ".png"),
                         "--keep-values writes an image of the input's type, so it takes no "
                         "--label-type, no --check and no .csv or .png output");
    require<OptionError>(
        !tracking_.is_asked_for() || (check_name_.empty() && !options_.keep_values),
        "--track-axis takes no --check and no --keep-values");
    measuring_.check();
    open_outputs(run);
    tracking_.prepare(run);
    run.timed(Phase::read, [&] { open_inputs(run); });
    auto const obstacle = obstacle_to_slabs(image_.about, run.ranks().size() > 1);
    require<OptionError>(!slab_bytes_ || obstacle.empty(), "--slab-bytes is given, but ", obstacle);
    if (tracking_.is_asked_for()) return track(run);
    if (!obstacle.empty() || !label_in_slabs(run)) label_whole(run);

    run.count("pixels", io::product(shape_));
    run.count("count", count_);
    if (!std::isnan(otsu_threshold_)) run.count("otsu_threshold", otsu_threshold_);
    run.summarise(concat(check_name_.empty() ? "" : "the labels are right: ",
                         counted(count_, "component"), " in ", counted(shape_, "pixel"),
                         std::isnan(otsu_threshold_)
                             ? ""
                             : "; Otsu's threshold is " + detail::to_string(Value(otsu_threshold_)),
                         notes()));
  }

 private:
  bool wants_stats() const {
    return stats_ || measuring_.is_asked_for() || !table_name_.empty() ||
           io::extension_of(output_) == ".csv";
  }

  void open_outputs(Run& run) {
    if (output_.empty()) return;
    auto const& main = run.output(output_, {".h5", ".npy", ".tif", ".tiff", ".nii", ".nii.gz",
                                            ".nc", ".zarr", ".png", ".csv"});
    (io::extension_of(main.location().file) == ".csv" ? csv_ : labels_) = &main;
    require<OptionError>(csv_ == nullptr || table_name_.empty(), "--table is given, but ", output_,
                         " is that table already");
    if (!table_name_.empty()) csv_ = &run.output(table_name_, {".csv"}, "--table");
    require<OptionError>(!stats_ || main.is_hdf5() || csv_ != nullptr, output_,
                         " has no room for statistics; write .h5 or .csv, or add --table FILE.csv");
  }

  std::string obstacle_to_slabs(io::Description const& about, bool on_ranks) const {
    if (!check_name_.empty()) return "--check needs the whole image";
    if (tracking_.is_asked_for()) return "--track-axis takes one whole step after another";
    if (io::is_read_whole(image_name_) || measuring_.reads_whole() || selecting_.reads_whole())
      return "PNG and .nii.gz are read whole";
    if (runtime::measures_boundaries(measuring_.request.options) && (!on_ranks || slab_bytes_))
      return "the columns of boundaries need the whole image in memory";
    auto obstacle = obstacle_to_writing(io::Location::parse(output_).file, about, on_ranks);
    return obstacle.empty() ? runtime::obstacle_to_slabs(options_) : obstacle;
  }

  void open_inputs(Run& run) {
    image_ = io::open_variable(image_name_, reading_);
    Opener open_other = measuring_.opener_like(image_name_, reading_);
    if (tracking_.is_asked_for())
      image_ = tracking_.open(image_, labels_ != nullptr ? *labels_ : *csv_, open_other);
    find_slice_axis();
    joins_equals_unasked_ = !options_.mode && options_.tolerance == 0;
    image_ = io::as_image(image_, options_.slice_axis);
    run.also_reads(image_.files);
    shape_ = image_.shape();
    double const pixels = io::bytes_of(ScalarType::u8, shape_);
    io::require_in(image_name_, pixels <= 0x1p53, "has ", pixels, " pixels; the limit is 2^53");
    if (!check_name_.empty())
      checked_ = beside(run, open_labels(check_name_), image_, options_.slice_axis);
    selecting_.open(run, image_, open_other, options_);
    measuring_.open(run, image_, open_other, options_.slice_axis);
  }

  /// The result records its number, however it was named.
  void find_slice_axis() {
    if (slice_name_.empty()) return;
    auto const about = io::squeezed(image_, 3).about;
    auto const axis = io::axis_named(about, io::lower_case(slice_name_));
    require<OptionError>(axis || io::parse_number<double>(slice_name_), image_.source,
                         ": has no axis '", io::excerpt(slice_name_),
                         "' for --slice-axis; its axes are ", io::describe_axes(about));
    slice_option_->value = {slice_option_->value.about, options_.slice_axis};
    slice_option_->value.set(axis ? concat(*axis) : slice_name_, "--slice-axis");
    runtime::check_options(options_);
  }

  /// The end of the summary. Of a series, the last step stands for all.
  std::string notes() const {
    std::int64_t const pixels = io::product(shape_);
    std::string text = selecting_.notes + (stats_ ? measuring_.notes() : "");
    // A greyscale image falls apart. Beyond two regions for three pixels, most must have one pixel.
    if (joins_equals_unasked_ && options_.mode == LabelMode::multi && count_ > 100 &&
        5 * count_ > pixels) {
      text += concat("; most regions are ", 3 * count_ > 2 * pixels ? "single" : "a few",
                     " pixels, as only equal values join; a greyscale image needs --threshold or "
                     "--otsu above");
    }
    return text;
  }

  ScalarType settle_label_type() {
    if (!label_type_ && labels_ != nullptr)
      label_type_ = count_ >> 32 == 0 ? LabelType::uint32 : LabelType::uint64;
    return type_of(label_type_.value_or(LabelType::uint64));
  }

  std::optional<Labels> labels_to_write() {
    if (labels_ == nullptr) return {};
    if (options_.keep_values) return Labels(*labels_, image_, options_, count_);
    return Labels(*labels_, image_, settle_label_type(), count_);
  }

  /// Does nothing, and returns false, if one rank can hold it all.
  bool label_in_slabs(Run& run) {
    double const bytes = slab_bytes_.value_or(memory_left() / 4);
    auto const room =
        (labels_ != nullptr ? labels_ : csv_)
            ->room_to_read_ahead(
                bytes /
                std::max(2.0, 1.0 + static_cast<double>(measuring_.images.intensities.size())));
    auto const timed = [&](io::Variable image) {
      image = io::reading_ahead(std::move(image), 0, room, run.ranks().share().of(shape_[0]).end);
      image.read = [&run, read = image.read](io::Box const& box) {
        return run.timed(Phase::read, [&] { return read(box); });
      };
      return image;
    };
    runtime::Slabs::Job job{options_,
                            {},
                            timed(image_),
                            selecting_.limits,
                            stats_ ? measuring_.images : runtime::MeasuredVariables()};
    for (auto& one : job.measured.intensities) one = timed(one);
    for (auto* const one : {&job.limits.above, &job.limits.below, &job.measured.weight}) {
      if (*one && (*one)->shape() == shape_) *one = timed(**one);
    }
    bool const is_alone = run.ranks().size() == 1;
    if (labels_ != nullptr) {
      bool const is_plain = !is_alone || io::extension_of(output_) == ".npy";
      labels_->require_room("the labels",
                            bytes_of_labels(shape_) / (is_plain ? 1 : io::best_deflate_ratio));
    }
    bool const can_cut = !image_.is_reversed || options_.order == LabelOrder::logical;
    if (is_alone && (job.bytes() <= bytes || (!can_cut && !slab_bytes_))) return false;
    require<OptionError>(
        can_cut,
        "--order storage needs the whole of an image whose first index is fastest, not slabs");

    if (stats_) job.measurement = measuring_.request;
    job.cut(run.ranks(), bytes);
    job.progress = [&](std::int64_t done) { run.progress().update("slabs", done, job.size); };
    io::Shape slab = shape_;
    slab[0] = Share{0, job.size}.of(run.ranks().share().of(shape_[0]).size()).size();
    require_memory(concat("a slab of ", io::to_string(slab), " pixels"),
                   io::bytes_of(image_.type, slab) + bytes_of_labels(slab));
    auto const& backend = run.backend();
    auto slabs =
        run.timed(Phase::compute, [&] { return runtime::Slabs(backend, run.ranks(), job); });
    count_ = slabs.count();
    otsu_threshold_ = slabs.otsu_threshold();
    write_slabs(run, slabs, labels_to_write(), csv_);
    run.count("slabs", job.size * run.ranks().size());
    return true;
  }

  double bytes_of_labels(io::Shape const& shape) const {
    return labels_ != nullptr ? io::bytes_of(options_.keep_values
                                                 ? image_.type
                                                 : type_of(label_type_.value_or(LabelType::uint32)),
                                             shape)
                              : 0;
  }

  /// Laid out as the output's format stores them, so that they need no copy.
  io::StoredImage room_for(Labels const& labels) const {
    bool const is_reversed = io::stores_reversed(labels.output.location().file, image_.is_reversed);
    return {
        {io::Array(labels.type, is_reversed ? io::Shape(shape_.rbegin(), shape_.rend()) : shape_)},
        is_reversed};
  }

  void label_whole(Run& run) {
    require_memory(concat("labelling ", io::to_string(shape_), " pixels whole"),
                   io::bytes_of(image_.type, shape_) + bytes_of_labels(shape_));
    auto const image = run.timed(Phase::read, [&] { return io::read_image(image_); });
    auto const second = run.timed(
        Phase::read, [&] { return checked_ ? io::read_image(*checked_) : io::StoredImage(); });

    auto const& backend = run.backend();
    io::StoredImage painted;
    std::vector<TablePart> whole(1);
    auto const labels = run.timed(Phase::compute, [&] {
      auto const components = runtime::make_components(backend);
      auto inputs = backend.transfers();
      auto const pixels = inputs.in(image.ref());
      find(run, *components, pixels, inputs.in(image.ref_of(image.missing)));
      auto const faults =
          check_name_.empty() ? LabelFaults() : components->check(inputs.in(second.ref()));
      if (!faults.correct())
        throw Error(concat(check_name_, ": ", describe_faults(faults, shape_)));
      auto to_write = labels_to_write();
      if (to_write) {
        painted = room_for(*to_write);
        auto outputs = backend.transfers();
        paint_result(*components, pixels, options_, outputs.out(painted.ref()));
        outputs.fetch_outputs();
      }
      if (stats_) whole[0].table = measuring_.table_of(run, *components, pixels);
      return to_write;
    });
    if (labels) write_labels(run, *labels, painted, whole[0].table);
    if (csv_ != nullptr) write_csv(run, *csv_, whole);
  }

  void track(Run& run) {
    auto const find_step = [&](auto& components, auto const& pixels, auto const& missing) {
      find(run, components, pixels, missing);
      return count_;
    };
    auto const tracks = tracking_.follow(run, {image_, find_step, stats_ ? &measuring_ : nullptr,
                                               labels_, csv_, settle_label_type()});
    run.count("pixels", io::product(tracking_.shape()));
    run.count("count", tracks);
    run.summarise(
        concat(counted(tracks, "track"), " in ", counted(tracking_.shape(), "pixel"), notes()));
  }

  void find(Run& run, runtime::Components& components, io::ArrayRef const& pixels,
            io::ArrayRef const& missing) {
    LabelOptions options = options_;
    options.keep_values = false;
    std::vector<io::StoredImage> held;
    auto transfers = run.backend().transfers();
    count_ = components.find(pixels, options,
                             selecting_.limits.load(whole_loader(run, transfers, held), missing));
    otsu_threshold_ = components.otsu_threshold();
  }

  std::string image_name_, output_, check_name_, table_name_, slice_name_;
  Option* slice_option_ = nullptr;
  io::ReadOptions reading_;

  std::optional<LabelType> label_type_;
  std::optional<double> slab_bytes_;
  LabelOptions options_;
  Selecting selecting_;
  Measuring measuring_;
  Tracking tracking_;
  bool stats_ = false, joins_equals_unasked_ = false;

  Output const *labels_ = nullptr, *csv_ = nullptr;
  io::Variable image_;
  std::optional<io::Variable> checked_;
  io::Shape shape_;
  std::int64_t count_ = 0;
  double otsu_threshold_ = std::numeric_limits<double>::quiet_NaN();
};

}  // namespace
}  // namespace label

std::unique_ptr<Command> label_command() { return std::make_unique<label::Label>(); }

}  // namespace kernos::cli
