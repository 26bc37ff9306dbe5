// The readers of kernos/io.hpp, which give what the formats read as plain vectors.

#include <cmath>

#include <kernos/io.hpp>

#include "core/arrays/scalars.hpp"
#include "io/base/parallel.hpp"
#include "io/forest/dataset.hpp"
#include "io/geo/point_cloud.hpp"
#include "io/image/nifti.hpp"
#include "io/table/number_rows.hpp"
#include "io/teletext/capture.hpp"
#include "io/teletext/screen.hpp"
#include "io/tractography/scheme.hpp"
#include "io/tractography/tractogram.hpp"
#include "io/tractography/weights.hpp"

namespace kernos::io {
namespace {

template <class T>
Dense<T> dense(ArrayRef const& array) {
  Dense<T> result{std::vector<T>(array.size()), detail::shape_of(array)};
  bool const adjacent = array.row_major();
  detail::visit_scalar(array.type, [&]<class Stored>(Stored) {
    for (std::int64_t i = 0; i < array.size(); ++i) {
      std::int64_t offset = adjacent ? i : 0;
      for (std::int64_t axis = array.rank - 1, rest = i; !adjacent && axis >= 0;
           rest /= array.extent[axis--])
        offset += rest % array.extent[axis] * array.stride[axis];
      auto const value = static_cast<Stored const*>(array.data)[offset];
      if constexpr (std::is_integral_v<T> && !std::is_same_v<T, Stored>) {
        auto const wide = static_cast<long double>(value);
        if (wide != std::floor(wide) || wide < std::numeric_limits<T>::min() ||
            wide > std::numeric_limits<T>::max())
          throw DataError(concat("has the value ", +value, ", which ",
                                 to_string(detail::scalar_type_of<T>()), " cannot hold"));
      }
      result.values[i] = static_cast<T>(value);  // NOLINT(bugprone-signed-char-misuse)
    }
  });
  return result;
}

std::vector<double> numbers_of(Array const& array) { return dense<double>(array.ref()).values; }

}  // namespace

template <class T>
Dense<T> load_array(std::string const& name) {
  return naming_file(name, [&] {
    if (names_hdf5(name)) {
      auto const named = Hdf5::open(Location::parse(name));
      if (named.is_dataset() && named.info().shape.size() == 1) return dense<T>(named.read().ref());
    }
    return dense<T>(read_image(name).ref());
  });
}

template Dense<std::uint8_t> load_array(std::string const&);
template Dense<std::int8_t> load_array(std::string const&);
template Dense<std::uint16_t> load_array(std::string const&);
template Dense<std::int16_t> load_array(std::string const&);
template Dense<std::uint32_t> load_array(std::string const&);
template Dense<std::int32_t> load_array(std::string const&);
template Dense<std::uint64_t> load_array(std::string const&);
template Dense<std::int64_t> load_array(std::string const&);
template Dense<float> load_array(std::string const&);
template Dense<double> load_array(std::string const&);

Sources load_sources(std::string const& name, std::string const& fields) {
  auto const cloud = read_point_cloud(
      name, {.payload = Payload::values, .fields = fields, .threads = host_threads()});
  Sources sources{dense<double>(cloud.points.ref()), {}, dense<double>(cloud.known.ref()), {}};
  for (auto const& field : cloud.fields) sources.fields.push_back(field.name);
  if (auto const& raster = cloud.raster) {
    sources.grid = raster->grid;
    sources.values.shape = {raster->grid.size[1], raster->grid.size[0], std::ssize(cloud.fields)};
  }
  return sources;
}

TrainingTable load_training_table(std::string const& name, TableOptions const& options,
                                  std::optional<ForestTask> task) {
  auto const data = read_training(name, options, task, {host_threads()});
  return {dense<double>(data.table.ref()), numbers_of(data.targets), numbers_of(data.weights),
          data.task, data.names};
}

Dense<double> load_table(std::string const& name, Forest const& forest,
                         TableOptions const& options) {
  auto const source = open_source(name, {host_threads()}, forest.names.features);
  auto const columns = match_features(*source, forest, options);
  Dense<double> table{{}, {0, forest.n_features}};
  while (table.shape[0] < source->rows) {
    auto const cells = source->read({columns}, table.shape[0], source->rows);
    apply_levels(cells, columns, forest);
    auto const values = numbers_of(cells.groups[0]);
    table.values.insert(table.values.end(), values.begin(), values.end());
    table.shape[0] += cells.groups[0].shape()[0];
  }
  return table;
}

Capture load_capture(Path const& file, teletext::CaptureOptions const& options) {
  Card const card = detail::teletext::card_of(options);
  InputStream in(file);
  require_in(file, in.size().has_value(), "is a pipe; expected a file");
  CaptureReader reader(in, card, {});
  Array const lines(card.type, {reader.total(), card.line_length});
  require_lines(in, card, reader.read(lines.data(), reader.total()));
  Capture capture{dense<std::uint16_t>(lines.ref()), detail::teletext::for_card(card, {})};
  if (card.type == ScalarType::u8) {
    for (auto& sample : capture.lines.values) sample *= 256;
  }
  return capture;
}

std::string text_of(teletext::Page const& page) {
  require<DataError>(page.packets.size() % teletext::packet_size == 0,
                     "kernos::io::text_of: the page has ", page.packets.size(),
                     " bytes; expected a multiple of 42");
  return terminal_text(screen_of(page.packets), false);
}

Volumes load_volumes(Path const& file) {
  auto const image = read_nifti(file);
  return {image.grid, dense<float>(image.values.ref())};
}

commit::Scheme load_scheme(ImageGrid const& grid, Path const& file,
                           commit::GradientOptions const& options) {
  auto const rows = read_scheme(file);
  return commit::scheme_on(grid, {numbers_of(rows), static_cast<int>(rows.shape()[1])}, options);
}

commit::Scheme load_scheme(ImageGrid const& grid, Path const& bvals, Path const& bvecs,
                           commit::GradientOptions const& options) {
  auto const b = read_number_list(bvals);
  auto const vectors = read_bvecs(bvecs);
  require_in(bvecs, vectors.shape()[0] == std::ssize(b), "has ", vectors.shape()[0],
             " gradients, but ", bvals.string(), " has ", b.size(), " b-values");
  return commit::scheme_on(grid, b, numbers_of(vectors), options);
}

void read_streamlines(
    Path const& file, ImageGrid const& grid,
    std::function<void(Dense<double> const&, std::vector<std::int64_t> const&)> const& use) {
  auto const reader = open_tractogram(file);
  auto const to_world = reader->frame_on(grid).to_world;
  for (Streamlines batch; reader->read(batch, 1 << 20);) {
    auto points = dense<double>(batch.points_ref());
    detail::move_points(to_world, std::span(points.values));
    use(points, batch.offsets);
  }
}

void save_weights(Path const& file, std::vector<double> const& weights) {
  PendingFile const pending(file);
  write_weights(pending, weights);
  pending.commit();
}

}  // namespace kernos::io
