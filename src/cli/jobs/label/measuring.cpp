#include "cli/jobs/label/measuring.hpp"

#include <cmath>

#include "cli/jobs/label/agreement.hpp"
#include "io/variable/formats.hpp"
#include "io/variable/geometry.hpp"

namespace kernos::cli::label {
namespace {

/// Each channel apart, if it has an axis of them that the image lacks.
std::vector<io::Variable> channels_of(io::Variable all, std::size_t rank) {
  all = io::squeezed(std::move(all), rank);
  auto const& axes = all.about.axes;
  auto const found = std::ranges::find(axes, io::AxisKind::channel, &io::Axis::kind);
  if (axes.size() <= rank || found == axes.end()) return {all};
  std::vector<io::Variable> channels;
  channels.reserve(found->size);
  for (std::int64_t i = 0; i < found->size; ++i)
    channels.push_back(
        io::selected(all, concat(io::name_of(all.about, found - axes.begin()), "=", i)));
  return channels;
}

io::Variable open_like(std::string const& name, io::ReadOptions const& like, std::string own) {
  io::ReadOptions reading =
      io::format_of(name) == io::Format::other ? like : io::ReadOptions{like.select};
  for (auto const& entry : io::split(io::lower_case(own), ","))
    io::take_entry(reading.select, {io::split(entry, "=").front()});
  for (char const* const key : {"p", "position", "series"}) {
    if (auto const image = io::take_entry(own, {key}))
      reading.select += concat(",", key, "=", *image);
  }
  return io::selected(io::open_variable(name, reading, io::Strictness::lenient), own);
}

/// Segmentation programs save masks without a voxel size, or with 1 and no unit.
bool is_calibrated(io::Variable const& image) {
  auto const size = io::voxel_size_of(image.about);
  return !size.empty() &&
         (!image.about.place.unit.empty() || std::ranges::count(size, 1.0) < std::ssize(size));
}

/// Whether it asks for moments or the size of a boundary, which weights do not change.
bool is_shape(std::string const& column) {
  constexpr std::array shapes{"all",          "covariance",   "axis_length", "axis_direction",
                              "orientation",  "eccentricity", "perimeter",   "perimeter_crofton",
                              "surface_area", "face_area"};
  return std::ranges::count(shapes, column) > 0;
}

}  // namespace

io::Variable beside(Run& run, io::Variable second, io::Variable const& image,
                    std::optional<int> slice_axis) {
  run.also_reads(second.files);
  std::ranges::copy(image.kept, std::back_inserter(second.kept));
  second = io::as_image(io::squeezed(std::move(second), image.shape().size()), slice_axis);
  return io::naming_file(second.source, [&] { return io::aligned(second, image); });
}

io::Variable beside_each_plane(Run& run, io::Variable second, io::Variable const& image,
                               std::optional<int> slice_axis) {
  second = runtime::as_intensity(std::move(second));
  if (second.shape().size() != 2 || image.shape().size() != 3)
    return beside(run, std::move(second), image, slice_axis);
  second = beside(run, second, io::selected(image, io::name_of(image.about, 0) + "=0"), {});
  io::Shape const shape = second.shape();
  return {second.source, io::plain_description({1, shape[0], shape[1]}), second.type,
          [second](io::Box const& box) {
            io::Block block =
                second.read_upright({{box.start[1], box.start[2]}, {box.shape[1], box.shape[2]}});
            block.reshape(box.shape);
            return block;
          }};
}

runtime::Loader whole_loader(Run& run, runtime::Transfers& transfers,
                             std::vector<io::StoredImage>& held) {
  return [&](io::Variable const& one) {
    require_memory(one.source, io::bytes_of(one.type, one.shape()));
    held.push_back(run.timed(Phase::read, [&] { return io::read_image(one); }));
    return transfers.in(held.back().ref());
  };
}

AxisFlags flags_of(char const* flag, std::vector<std::int64_t>& given, std::size_t rank) {
  require<OptionError>(given.empty() || given.size() == rank, flag, " has ", given.size(),
                       " entries; expected 0 or 1 for each of ", rank, " axes");
  given.resize(rank);
  AxisFlags flags{};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    require<OptionError>(given[axis] == 0 || given[axis] == 1, flag, " has ", given[axis],
                         "; expected 0 or 1 for each axis");
    flags.at(axis) = given[axis] == 1;
  }
  return flags;
}

std::string complete_periodic(std::vector<std::int64_t>& given, io::Description const& about,
                              std::optional<int> slice_axis) {
  auto const axis = io::axis_round_the_globe(about);
  if (!given.empty() || !axis || slice_axis == *axis) return "";
  given.resize(about.axes.size());
  given[*axis] = 1;
  return "; longitude is periodic";
}

void Measuring::declare(Options& options) {
  options
      .input("intensity", intensity_names_, "Also measure this image; may be given several times")
      .taking(Option::Many::together);
  options
      .add("intensity_select", intensity_select_, "For that image, where it differs from --select")
      .shown_as("AXIS=I,...");
  options.input("weight", weight_name_, "An image of each pixel's own area or volume");
  options.add("cell_areas", cell_areas_,
              "Weigh the cells of a longitude and latitude grid by their areas in square metres");
  options.add("match_dates", match_dates_,
              "Refuse a second image whose dates lie elsewhere in the year than the image's");
  options.table(request.options);
  options.at("columns").shown_as("NAME,...");
  options.at("affine").help += " (default: the image's own)";
  options.rebind("voxel_size", voxel_size_).help += ", as in z,y,x (default: the image's own)";
}

void Measuring::check() const {
  require<OptionError>(intensity_select_.empty() || !intensity_names_.empty(),
                       "--intensity-select needs --intensity");
  runtime::measures_boundaries(request.options);  // which checks the columns' names
}

bool Measuring::is_asked_for() const {
  auto const& options = request.options;
  return options.moments || !options.columns.empty() || !options.affine.empty() ||
         !intensity_names_.empty() || !weight_name_.empty();
}

bool Measuring::reads_whole() const {
  return std::ranges::any_of(names_in(intensity_names_), io::is_read_whole) ||
         io::is_read_whole(weight_name_);
}

Opener Measuring::opener_like(std::string const& image_name, io::ReadOptions const& like) const {
  return [this, image_name, like](std::string const& name, std::string const& own) {
    auto second = open_like(name, like, own);
    if (match_dates_) require_same_dates(name, image_name, like.select, own);
    return second;
  };
}

void Measuring::open(Run& run, io::Variable& image, Opener const& open_other,
                     std::optional<int> slice_axis) {
  open_intensities(run, image, open_other, slice_axis);
  if (!weight_name_.empty()) {
    images.weight = beside_each_plane(run, open_other(weight_name_, {}), image, slice_axis);
  } else if (cell_areas_ && !voxel_size_) {
    images.weight = io::cell_areas_of(image);
    if (images.weight) check_shapes_on_globe(run);
  }
  complete_voxel_size(image, slice_axis);
  complete_world(image);
}

void Measuring::open_intensities(Run& run, io::Variable const& image, Opener const& open_other,
                                 std::optional<int> slice_axis) {
  std::vector<std::string> names;
  for (auto const& name : names_in(intensity_names_)) {
    for (auto& one : channels_of(open_other(name, intensity_select_), image.shape().size())) {
      names.push_back(one.about.name.empty() ? one.source : one.about.name);
      images.intensities.push_back(
          beside(run, runtime::as_intensity(std::move(one)), image, slice_axis));
      if (!voxel_size_) require_same_pixel_size(images.intensities.back(), image);
    }
  }
  // Channels without names all have their file's.
  if (names.size() > 1 && std::ranges::adjacent_find(names) == names.end())
    notes_ += concat("; intensities 0 to ", names.size() - 1, " are ", io::listed(names, 8));
}

void Measuring::check_shapes_on_globe(Run& run) {
  notes_ += "; volume is in square metres";
  auto const columns = io::split(io::lower_case(request.options.columns), ", ");
  if (!request.options.moments && std::ranges::none_of(columns, is_shape)) return;
  require<OptionError>(
      std::ranges::count(columns, "equivalent_diameter") == 0,
      "on longitudes and latitudes equivalent_diameter is in metres, but moments and boundaries "
      "are in cells; measure them apart, or give --no-cell-areas to have all in cells");
  run.progress().warn(
      "moments and boundaries are measured in cells, which narrow towards the poles, but volume "
      "and equivalent_diameter in metres; give --no-cell-areas to have all in cells");
}

void Measuring::complete_voxel_size(io::Variable& image, std::optional<int> slice_axis) {
  std::size_t const rank = image.shape().size();
  auto const lender = std::ranges::find_if(images.intensities, is_calibrated);
  bool const borrows = !voxel_size_ && !is_calibrated(image) && lender != images.intensities.end();
  io::Description const& about = borrows ? lender->about : image.about;
  if (voxel_size_) {
    require<OptionError>(
        voxel_size_->size() == rank &&
            std::ranges::all_of(*voxel_size_, [](double x) { return x > 0 && std::isfinite(x); }),
        "--voxel-size is ", io::to_string(*voxel_size_), "; expected ", rank, " sizes above 0");
    require_order_of_axes(*voxel_size_, image);
    io::set_voxel_size(image.about, *voxel_size_);
  } else if (auto const axis = io::axis_without_step(about, slice_axis)) {
    notes_ += concat("; lengths are in pixels, as the file has no step along ",
                     io::name_of(about, *axis), ", which --voxel-size can give");
  } else if (auto const own = io::voxel_size_of(about); !own.empty()) {
    voxel_size_ = own;
  }
  request.physical = voxel_size_.has_value();
  if (!voxel_size_) return;
  std::ranges::copy(*voxel_size_, request.options.voxel_size.begin());
  if (!about.place.unit.empty())
    notes_ += concat("; lengths are in ", io::excerpt(about.place.unit));
}

void Measuring::complete_world(io::Variable const& image) {
  if (!request.options.affine.empty()) return;
  auto transform = io::world_transform_of(image.about);
  // A place that is no number is none.
  if (!std::ranges::all_of(transform.affine, [](double x) { return std::isfinite(x); })) return;
  request.options.affine = std::move(transform.affine);
  request.coordinates = std::move(transform.coordinates);
}

Table Measuring::table_of(Run& run, runtime::Components& regions, io::ArrayRef const& image) const {
  std::vector<io::StoredImage> held;
  auto transfers = run.backend().transfers();
  return runtime::table_of(run.backend(), regions, request,
                           images.load(whole_loader(run, transfers, held), image));
}

}  // namespace kernos::cli::label
