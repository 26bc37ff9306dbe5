#include <cmath>
#include <numeric>

#include "cli/jobs/label/files.hpp"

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
    options.input("image", image_name_, "FILE.h5[:/path], .npy, .tif, .png, .nii or .nii.gz")
        .positional()
        .required();
    options.output(output_,
                   "Labels as .h5, .npy, .tif or .nii[.gz]; a picture .png; statistics .csv");
    options.input("check", check_name_, "Compare these labels with the right ones; write nothing");
    options.table(options_);
    options.rebind("periodic", periodic_);
    options.choice("label_type", label_type_, "uint8|uint16|uint32|uint64",
                   "Of the labels (default: uint32, or uint64 if the count needs it)");
    options.add("stats", stats_, "Add each region's area, box, centroid and value");
    options.input("intensity", intensity_name_, "Also the sum, minimum and maximum of this image");
    options.table(measurement_.options);
    options.rebind("voxel_size", voxel_size_).help += " (default: the image's own)";
    options.add("table", table_name_, "Write the statistics to this .csv file too").placeholder =
        "FILE";
    options
        .add("slab_bytes", slab_bytes_,
             "Label a larger HDF5 image in slabs of this size (default: a quarter of the memory)")
        .unrecorded();
  }

  std::string obstacle_to_ranks() const override {
    auto const output = io::Location::parse(output_).file;
    if (!check_name_.empty()) return "--check needs the whole image";
    if (!io::names_hdf5(image_name_) ||
        (!intensity_name_.empty() && !io::names_hdf5(intensity_name_)))
      return "only HDF5 images are read in slabs";
    if (!io::has_hdf5_extension(output) && io::extension_of(output) != ".csv")
      return "only .h5 and .csv files are written in slabs";
    LabelOptions options = options_;
    options.periodic[0] = std::ranges::count(periodic_, true) > 0;
    return runtime::obstacle_to_slabs(options, wants_stats());
  }

  void execute(Run& run) override {
    require<OptionError>(!output_.empty() || !check_name_.empty(),
                         "--output is required; see kernos label --help");
    runtime::check_options(options_);
    stats_ = wants_stats();
    require<OptionError>(check_name_.empty() || (output_.empty() && !stats_),
                         "--check writes nothing, so it takes no output and no statistics");
    require<OptionError>(slab_bytes_.value_or(1) >= 1, "--slab-bytes is ", slab_bytes_.value_or(1),
                         "; expected 1 or more");
    auto const obstacle = obstacle_to_ranks();
    require<OptionError>(!slab_bytes_ || obstacle.empty(), "--slab-bytes is given, but ", obstacle);
    open_outputs(run);
    if (!obstacle.empty() || !label_in_slabs(run)) label_whole(run);

    run.count("pixels", detail::row_major_ref(nullptr, ScalarType::u8, shape_).size());
    run.count("count", count_);
    run.summarise(concat(check_name_.empty() ? "" : "the labels are right: ", count_,
                         " components in ", io::to_string(shape_), " pixels"));
  }

 private:
  bool wants_stats() const {
    return stats_ || measurement_.options.moments || !intensity_name_.empty() ||
           !table_name_.empty() || io::extension_of(output_) == ".csv";
  }

  void open_outputs(Run& run) {
    if (output_.empty()) return;
    auto const& main =
        run.output(output_, {".h5", ".npy", ".tif", ".tiff", ".nii", ".nii.gz", ".png", ".csv"});
    (io::extension_of(main.location().file) == ".csv" ? csv_ : labels_) = &main;
    require<OptionError>(csv_ == nullptr || table_name_.empty(), "--table is given, but ", output_,
                         " is that table already");
    if (!table_name_.empty()) csv_ = &run.output(table_name_, {".csv"}, "--table");
    require<OptionError>(!stats_ || main.is_hdf5() || csv_ != nullptr, output_,
                         " has no room for statistics; write .h5 or .csv, or add --table FILE.csv");
  }

  void require_same_shape(std::string const& name, io::Shape const& shape) const {
    io::require_in(name, shape == shape_, "is ", io::to_string(shape), "; expected ",
                   io::to_string(shape_), ", as ", image_name_, " is");
  }

  ScalarType settle_label_type() {
    if (!label_type_ && labels_ != nullptr)
      label_type_ = count_ >> 32 == 0 ? LabelType::uint32 : LabelType::uint64;
    return type_of(label_type_.value_or(LabelType::uint64));
  }

  /// Does nothing, and returns false, if one rank can hold it all.
  bool label_in_slabs(Run& run) {
    io::ImageDataset image(image_name_);
    double const pixels =
        std::accumulate(image.shape.begin(), image.shape.end(), 1.0, std::multiplies());
    require<DataError>(pixels <= 0x1p53, image_name_, " has ", pixels,
                       " pixels; the limit is 2^53");
    auto const intensity =
        intensity_name_.empty() ? nullptr : std::make_unique<io::ImageDataset>(intensity_name_);
    if (labels_ != nullptr) labels_->require_room("the labels", bytes_of_labels(image.shape));
    auto const planes_of = [&](io::ImageDataset const& dataset) {
      return runtime::PlaneReader{dataset.shape, dataset.type, [&](Interval planes) {
                                    return run.timed(Phase::read,
                                                     [&] { return dataset.read(planes); });
                                  }};
    };
    runtime::Slabs::Job job{
        {}, {}, planes_of(image), intensity ? std::optional(planes_of(*intensity)) : std::nullopt};
    double const bytes = slab_bytes_.value_or(memory_left() / 4);
    if (run.ranks().size() == 1 && job.bytes() <= bytes) return false;
    require<OptionError>(!image.reversed || options_.order == LabelOrder::logical,
                         "--order storage needs the whole of a MATLAB image, not slabs");

    complete_options(image.shape, image.geometry);
    if (intensity) require_same_shape(intensity_name_, intensity->shape);
    job.options = options_;
    if (stats_) job.measurement = measurement_;
    job.cut(run.ranks(), bytes);
    job.progress = [&](std::int64_t done) { run.progress().update("slabs", done, job.size); };
    io::Shape slab = image.shape;
    slab[0] = Share{0, job.size}.of(run.ranks().share().of(image.shape[0]).size()).size();
    require_memory(concat("a slab of ", io::to_string(slab), " pixels"),
                   io::bytes_of(image.type, slab) + bytes_of_labels(slab));
    auto const& backend = run.backend();
    auto slabs =
        run.timed(Phase::compute, [&] { return runtime::Slabs(backend, run.ranks(), job); });
    count_ = slabs.count();
    write_slabs(run, slabs, image, labels_, settle_label_type(), csv_);
    run.count("slabs", job.size * run.ranks().size());
    return true;
  }

  double bytes_of_labels(io::Shape const& shape) const {
    return labels_ != nullptr
               ? io::bytes_of(type_of(label_type_.value_or(LabelType::uint32)), shape)
               : 0;
  }

  /// `more` is what the image takes, unless it has been read.
  void require_memory_for_whole(io::Shape const& shape, double more = 0) const {
    require_memory(concat("labelling ", io::to_string(shape), " pixels whole"),
                   bytes_of_labels(shape) + more);
  }

  void label_whole(Run& run) {
    if (io::names_hdf5(image_name_)) {
      io::ImageDataset const unread(image_name_);
      require_memory_for_whole(unread.shape, io::bytes_of(unread.type, unread.shape));
    }
    auto image = run.timed(Phase::read, [&] { return io::read_image(image_name_); });
    require_memory_for_whole(image.shape());
    complete_options(image.shape(), image.geometry);
    auto const& name = check_name_.empty() ? intensity_name_ : check_name_;
    auto const second = run.timed(Phase::read, [&] {
      return name.empty()          ? io::StoredImage()
             : check_name_.empty() ? io::read_image(name)
                                   : read_labels(name);
    });
    if (!name.empty()) require_same_shape(name, second.shape());

    auto const& backend = run.backend();
    io::StoredImage labels;
    std::vector<TablePart> whole(1);
    run.timed(Phase::compute, [&] {
      auto const components = runtime::make_components(backend);
      auto inputs = backend.transfers();
      auto const pixels = inputs.in(image.ref());
      count_ = components->find(pixels, options_);
      auto const faults =
          check_name_.empty() ? LabelFaults() : components->check(inputs.in(second.ref()));
      if (!faults.correct()) throw Error(concat(name, ": ", describe_faults(faults, shape_)));
      if (labels_ != nullptr) {
        labels = labels_for(*labels_, image, settle_label_type());
        auto outputs = backend.transfers();
        components->paint(outputs.out(labels.ref()));
        outputs.fetch_outputs();
      }
      if (stats_)
        whole[0].table =
            to_host(backend, components->measure(measurement_, pixels, inputs.in(second.ref())));
    });
    if (labels_ != nullptr) write_labels(run, *labels_, labels, count_, whole[0].table);
    if (csv_ != nullptr) write_csv(run, *csv_, whole);
  }

  /// Fills in what depends on the image, so that the result records what was used.
  void complete_options(io::Shape const& shape, io::ImageGeometry& geometry) {
    shape_ = shape;
    std::size_t const rank = shape.size();
    require<OptionError>(periodic_.empty() || periodic_.size() == rank, "--periodic has ",
                         periodic_.size(), " entries; expected 0 or 1 for each of ", rank, " axes");
    periodic_.resize(rank);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      require<OptionError>(periodic_[axis] == 0 || periodic_[axis] == 1, "--periodic has ",
                           periodic_[axis], "; expected 0 or 1 for each axis");
      options_.periodic[axis] = periodic_[axis] == 1;
    }
    if (voxel_size_) {
      require<OptionError>(
          voxel_size_->size() == rank &&
              std::ranges::all_of(*voxel_size_, [](double x) { return x > 0 && std::isfinite(x); }),
          "--voxel-size is ", io::to_string(*voxel_size_), "; expected ", rank, " sizes above 0");
      if (*voxel_size_ != geometry.voxel_size) geometry = {*voxel_size_, "", {}, {}};
    } else if (!geometry.voxel_size.empty()) {
      voxel_size_ = geometry.voxel_size;
    }
    measurement_.physical = voxel_size_.has_value();
    if (voxel_size_) std::ranges::copy(*voxel_size_, measurement_.options.voxel_size.begin());
    options_ = runtime::resolved(options_, static_cast<int>(rank));
  }

  std::string image_name_, output_, check_name_, intensity_name_, table_name_;

  std::vector<std::int64_t> periodic_;
  std::optional<std::vector<double>> voxel_size_;
  std::optional<LabelType> label_type_;
  std::optional<double> slab_bytes_;
  LabelOptions options_;
  runtime::Measurement measurement_;
  bool stats_ = false;

  Output const *labels_ = nullptr, *csv_ = nullptr;
  io::Shape shape_;
  std::int64_t count_ = 0;
};

}  // namespace
}  // namespace label

std::unique_ptr<Command> label_command() { return std::make_unique<label::Label>(); }

}  // namespace kernos::cli
