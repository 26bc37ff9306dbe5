#include <kernos/label.hpp>

#include "cli/compute.hpp"
#include "cli/jobs/label_files.hpp"

namespace kernos::cli {

template <>
struct OptionType<PixelValue> {
  static constexpr char const* placeholder = "V";

  static PixelValue parse(std::string const& text) {
    if (auto const whole = io::parse_number<std::int64_t>(text)) return *whole;
    if (auto const large = io::parse_number<std::uint64_t>(text)) return *large;
    return OptionType<double>::parse(text);
  }

  static std::optional<Value> show(PixelValue const& value) {
    return std::visit([](auto held) { return Value(held); }, value);
  }
};

namespace {

using io::Array;
using io::ScalarType;

template <class E, class V>
void add_column(LabelTable& table, E const& exec, char const* name, V const& view) {
  auto const ref = detail::array_ref(view);
  Array const& column = table.emplace_back(name, Array(ref.type, detail::shape_of(ref))).second;
  detail::download(exec, static_cast<std::byte const*>(ref.data),
                   static_cast<std::int64_t>(column.bytes()), column.data());
}

/// A type that holds any sum of such pixels.
ScalarType sum_type(ScalarType pixel) {
  if (pixel > ScalarType::i32) return ScalarType::f64;
  bool const is_unsigned =
      pixel == ScalarType::u8 || pixel == ScalarType::u16 || pixel == ScalarType::u32;
  return is_unsigned ? ScalarType::u64 : ScalarType::i64;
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
    declare_regions(options);
    options.flag("fill_holes", options_.fill_holes, "Fill the background that a region encloses");
    options.flag("clear_border", options_.clear_border, "Remove regions that touch the border");
    options.add("min_size", options_.min_size, "Remove regions of fewer pixels");
    options.add("keep_largest", options_.keep_largest,
                "Keep only this many, the largest; 0 is all");
    options.choice<std::optional<ScalarType>>("label_type", label_type_,
                                              {{"uint8", ScalarType::u8},
                                               {"uint16", ScalarType::u16},
                                               {"uint32", ScalarType::u32},
                                               {"uint64", ScalarType::u64}},
                                              "Default: uint32, or uint64 if the count needs it");
    options.flag("stats", stats_, "Add each region's area, box, centroid and value");
    options.flag("moments", measure_.moments, "Also its second moments, axes and orientation");
    options.input("intensity", intensity_name_, "Also the sum, minimum and maximum of this image");
    options.add("voxel_size", voxel_size_, "For physical measures (default: the image's own)");
    options.add("table", table_name_, "Write the statistics to this .csv file too").placeholder =
        "FILE";
  }

  void execute(Run& run) override {
    require<OptionError>(!output_.empty() || !check_name_.empty(),
                         "--output is required; see kernos label --help");
    stats_ = stats_ || measure_.moments || !intensity_name_.empty() || !table_name_.empty();
    require<OptionError>(check_name_.empty() || (output_.empty() && !stats_),
                         "--check writes nothing, so it takes no output and no statistics");
    auto const outputs = open_outputs(run);
    read_images(run);

    compute(run, [&](auto& device) { work(device, outputs.empty() ? nullptr : outputs.front()); });
    if (!faults_.correct())
      throw Error(concat(check_name_, ": ", describe_faults(faults_, image_.shape())));
    for (auto const* const output : outputs) write_labels(run, *output, labels_, count_, table_);
    run.count("pixels", image_.values.size());
    run.count("count", count_);
    run.summarise(concat(check_name_.empty() ? "" : "the labels are right: ", count_,
                         " components in ", io::to_string(image_.shape()), " pixels"));
  }

 private:
  void declare_regions(Options& options) {
    options.add("connectivity", connectivity_, "4 or 8; 6, 18 or 26 (default: 8 or 26)");
    options.choice<std::optional<LabelMode>>(
        "mode", options_.mode, {{"multi", LabelMode::multi}, {"binary", LabelMode::binary}},
        "Join equal neighbours, or all (default: multi; binary with --threshold)");
    options.add("background", options_.background,
                "The value that gets label 0 (default: 0; none with --threshold)");
    options.add("threshold", options_.threshold, "Keep only the pixels above this value");
    options.add("tolerance", options_.tolerance, "Join neighbours that differ by at most this");
    options.add("periodic", periodic_, "For each axis, 1 if its ends are neighbours: 0,1,1");
    options.add("slice_axis", options_.slice_axis, "Label a volume slice by slice along this axis");
    options.choice("order", options_.order,
                   {{"logical", LabelOrder::logical}, {"storage", LabelOrder::storage}},
                   "Number with the last axis fastest, or as the file is stored");
  }

  std::vector<Output const*> open_outputs(Run& run) {
    std::vector<Output const*> outputs;
    if (output_.empty()) return outputs;
    auto const& main =
        run.output(output_, {".h5", ".npy", ".tif", ".tiff", ".nii", ".nii.gz", ".png", ".csv"});
    outputs.push_back(&main);
    paints_ = io::extension_of(main.location().file) != ".csv";
    if (!table_name_.empty()) outputs.push_back(&run.output(table_name_, {".csv"}, "--table"));
    stats_ = stats_ || !paints_;
    require<OptionError>(!stats_ || !paints_ || main.is_hdf5() || !table_name_.empty(), output_,
                         " has no room for statistics; write .h5 or .csv, or add --table FILE.csv");
    return outputs;
  }

  void read_images(Run& run) {
    run.timed(Phase::read, [&] {
      image_ = io::read_image(image_name_);
      auto const& name = check_name_.empty() ? intensity_name_ : check_name_;
      if (name.empty()) return;
      second_ = check_name_.empty() ? io::read_image(name) : read_labels(name);
      io::require_in(name, second_.shape() == image_.shape(), "is ", io::to_string(second_.shape()),
                     "; expected ", io::to_string(image_.shape()), ", as ", image_name_, " is");
    });
    complete_options(image_.shape().size());
  }

  /// Fills in what depends on the image, so that the result records what was used.
  void complete_options(std::size_t rank) {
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
      if (*voxel_size_ != image_.geometry.voxel_size) image_.geometry = {*voxel_size_, "", {}, {}};
    } else if (!image_.geometry.voxel_size.empty()) {
      voxel_size_ = image_.geometry.voxel_size;
    }
    if (voxel_size_) std::ranges::copy(*voxel_size_, measure_.voxel_size.begin());
    if (connectivity_.value_or(0) == 0) connectivity_ = rank == 2 || options_.slice_axis ? 8 : 26;
    options_.connectivity = connectivity_.value_or(0);
    options_.mode = detail::mode_of(options_);
    if (!options_.background && !options_.threshold) options_.background = std::int64_t{0};
  }

  template <class E>
  void work(Device<E>& device, Output const* output) {
    detail::Labeller<E> labeller;
    auto const image = device.in(image_.ref());
    count_ = labeller.find(device.exec, image, options_);
    if (output == nullptr) {
      faults_ = labeller.check(device.exec, device.in(second_.ref()));
      return;
    }
    if (paints_) {
      if (!label_type_) label_type_ = count_ >> 32 == 0 ? ScalarType::u32 : ScalarType::u64;
      labels_ = labels_for(*output, image_, label_type_.value_or(ScalarType::u64));
      labeller.paint(device.exec, device.out(labels_.ref()));
    }
    if (stats_) measure(device, labeller, image);
  }

  template <class E>
  void measure(Device<E>& device, detail::Labeller<E>& labeller, io::ArrayRef const& image) {
    E const& exec = device.exec;
    auto const column = [&](char const* name, ScalarType type) {
      return device.out(table_.emplace_back(name, Array(type, {count_})).second.ref());
    };
    auto const& found = labeller.measure(exec, measure_);
    add_column(table_, exec, "area", found.area);
    add_column(table_, exec, "bbox_min", found.bbox_min);
    add_column(table_, exec, "bbox_max", found.bbox_max);
    add_column(table_, exec, "coord_sum", found.coord_sum);
    add_column(table_, exec, "centroid", found.centroid);
    add_column(table_, exec, "first_index", found.first_index);
    labeller.first_values(exec, image, column("value", image.type));
    add_column(table_, exec, "spans", found.spans);
    if (std::ranges::count(periodic_, 1) > 0) add_column(table_, exec, "wraps", found.wraps);
    if (voxel_size_) {
      add_column(table_, exec, "volume", found.volume);
      add_column(table_, exec, "position", found.position);
    }
    if (!intensity_name_.empty()) {
      ScalarType const type = second_.values.type();
      auto const sum = column("intensity_sum", sum_type(type)), min = column("intensity_min", type);
      labeller.intensity(exec, device.in(second_.ref()), sum, min, column("intensity_max", type));
    }
    if (!measure_.moments) return;
    add_column(table_, exec, "covariance", found.covariance);
    add_column(table_, exec, "axis_length", found.axis_length);
    add_column(table_, exec, "axis_direction", found.axis_direction);
    if (image.rank == 2) add_column(table_, exec, "orientation", found.orientation);
  }

  std::string image_name_, output_, check_name_, intensity_name_, table_name_;
  std::optional<int> connectivity_;
  std::vector<std::int64_t> periodic_;
  std::optional<std::vector<double>> voxel_size_;
  std::optional<ScalarType> label_type_;
  LabelOptions options_;
  MeasureOptions measure_;
  bool stats_ = false, paints_ = false;

  io::StoredImage image_, second_, labels_;
  std::int64_t count_ = 0;
  LabelTable table_;
  LabelFaults faults_;
};

}  // namespace

std::unique_ptr<Command> label_command() { return std::make_unique<Label>(); }

}  // namespace kernos::cli
