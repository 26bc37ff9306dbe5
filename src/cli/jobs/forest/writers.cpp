#include <cmath>

#include "cli/jobs/forest/stream.hpp"
#include "core/arrays/scalars.hpp"
#include "io/cf/cf.hpp"
#include "io/geo/crs.hpp"
#include "io/geo/geotiff.hpp"
#include "io/hdf5/hdf5_variable.hpp"
#include "io/plot/picture.hpp"
#include "io/table/csv_writer.hpp"
#include "io/variable/cells.hpp"

namespace kernos::cli::forest {
namespace {

using io::ArrayRef;
using io::ScalarType;
using io::Shape;

/// Calls visit(name, array) for those that are given.
template <class Visit>
void each_array(Predictions const& arrays, Visit const& visit) {
  using Entry = std::pair<char const*, Array const*>;
  for (auto const& [name, array] :
       {Entry{"prediction", &arrays.prediction}, Entry{"probability", &arrays.probability},
        Entry{"spread", &arrays.spread}, Entry{"leaves", &arrays.leaves},
        Entry{"quantiles", &arrays.quantiles}}) {
    if (!array->shape().empty()) visit(std::string(name), *array);
  }
}

/// Of a class, or of an output.
std::string name_of_mean(Forest const& forest, std::size_t place) {
  auto const& names = forest.classes.empty() ? forest.names.outputs : forest.names.classes;
  if (!names.empty()) return names[place];
  return forest.classes.empty() ? std::to_string(place) : std::to_string(forest.classes[place]);
}

std::int64_t width_of(Array const& array) {
  return io::product(Shape(array.shape().begin() + 1, array.shape().end()));
}

/// The columns of all the arrays, side by side.
std::vector<ArrayRef> columns_of(Predictions const& arrays) {
  std::vector<ArrayRef> columns;
  each_array(arrays, [&](std::string const&, Array const& array) {
    std::int64_t const width = width_of(array);
    for (std::int64_t i = 0; i < width; ++i)
      columns.push_back(
          {array.data() + i * size_of(array.type()), array.type(), 1, {array.shape()[0]}, {width}});
  });
  return columns;
}

std::vector<std::string> names_of_columns(Stream const& stream) {
  std::vector<std::string> names;
  each_array(stream.room_for(0), [&](std::string const& name, Array const& array) {
    if (array.shape().size() == 1) return names.push_back(name);
    auto const& quantiles = stream.extras().quantiles;
    for (std::int64_t i = 0; i < width_of(array); ++i) {
      if (name == "leaves") {
        names.push_back(concat("leaf_", i));
      } else if (name != "quantiles") {
        names.push_back(concat(name, "_", name_of_mean(stream.forest(), i)));
      } else {
        names.push_back(concat("quantile_", quantiles[i % quantiles.size()]));
        if (array.shape().size() == 3)
          names.back() += concat("_", name_of_mean(stream.forest(), i / quantiles.size()));
      }
    }
  });
  return names;
}

/// The shape of so many rows of an array. A raster's cells keep their rows and columns.
Shape placed(Stream const& stream, std::int64_t rows, Array const& array) {
  auto const& raster = stream.source().raster;
  Shape shape = raster ? Shape{rows / raster->axes[1].size, raster->axes[1].size} : Shape{rows};
  shape.insert(shape.end(), array.shape().begin() + 1, array.shape().end());
  return shape;
}

void write_blocks(Blocks const& blocks, Stream& stream) {
  while (auto const portion = stream.next()) {
    each_array(*portion, [&](std::string const& name, Array const& array) {
      Shape const shape = placed(stream, portion->rows, array);
      Shape start(shape.size());
      start[0] = placed(stream, portion->first, array)[0];
      blocks.write(name, start, detail::row_major_ref(array.data(), array.type(), shape));
    });
  }
}

/// Each is a dataset in the group /kept.
void write_kept(io::Hdf5 const& parent, Kept const& kept) {
  if (kept.columns.empty()) return;
  auto const group = parent.create_group("kept");
  auto const cells = kept.read(0, io::TableSource::all_rows);
  for (std::size_t i = 0; i < kept.columns.size(); ++i) {
    auto const name = io::replaced(kept.source->columns[kept.columns[i]], "/", "_");
    auto const labels = cells.labels.find(kept.columns[i]);
    if (labels == cells.labels.end()) {
      group.write(name, cells.groups[i].ref());
      continue;
    }
    std::vector<std::string> texts(cells.groups[i].size());
    for (std::int64_t row = 0; row < std::ssize(texts); ++row) {
      double const code = cells.groups[i][row];
      if (code >= 0 && code < static_cast<double>(labels->second.size()))
        texts[row] = labels->second[static_cast<std::size_t>(code)];
    }
    group.write_text(name, texts);
  }
}

void lay_out(io::Hdf5 const& group, Stream const& stream, Kept const& kept) {
  write_kept(group, kept);
  each_array(stream.room_for(0), [&](std::string const& name, Array const& array) {
    group.create_dataset(name, array.type(), placed(stream, stream.source().rows, array));
  });
  auto const& raster = stream.source().raster;
  auto const& forest = stream.forest();
  if (!forest.classes.empty()) group.write("classes", forest.classes);
  if (!forest.names.classes.empty()) group.write_text("class_names", forest.names.classes);
  if (!forest.names.outputs.empty()) group.write_text("output_names", forest.names.outputs);
  if (!stream.extras().quantiles.empty())
    group.at("quantiles").set("quantiles", stream.extras().quantiles);
  if (!raster) return;
  auto const prediction = group.at("prediction");
  if (!forest.classes.empty()) prediction.set("nodata", std::int64_t{stream.no_class()});
  io::write_description(prediction, *raster);
  if (auto const grid = io::grid_of(*raster)) {
    prediction.set("origin", grid->origin);
    prediction.set("step", grid->step);
  }
}

void write_csv(io::PendingFile const& file, int threads, Stream& stream, Kept const& kept) {
  auto const& forest = stream.forest();
  auto names = names_of_columns(stream);
  for (std::int64_t at = 0; auto const column : kept.columns) {
    auto const& name = kept.source->columns[column];
    require<OptionError>(std::ranges::count(names, name) == 0, "--keep has '", name,
                         "', which the output has already; rename that column, or write HDF5");
    names.insert(names.begin() + at++, name);
  }
  io::CsvWriter writer(file, names, threads);
  stream.each_in_order([&](Portion const& portion) {
    auto cells = kept.read(portion.first, portion.rows);
    std::vector<io::CsvColumn> columns;
    columns.reserve(names.size());
    for (std::size_t i = 0; i < kept.columns.size(); ++i)
      columns.push_back({cells.groups[i].ref(), cells.labels[kept.columns[i]]});
    for (auto const& column : columns_of(portion)) columns.push_back({column});
    if (!forest.names.classes.empty()) {
      for (auto& code : portion.prediction.as<std::int32_t>())
        code = static_cast<std::int32_t>(std::ranges::lower_bound(forest.classes, code) -
                                         forest.classes.begin());
      columns[kept.columns.size()].labels = forest.names.classes;
    }
    writer.append(columns);
  });
  writer.finish();
}

/// A map of classes alone takes bytes if they fit; any other holds real numbers.
io::cf::Typed describe_map(Stream const& stream, io::Description const& layout) {
  auto const& forest = stream.forest();
  auto names = names_of_columns(stream);
  for (std::size_t i = 0; i < forest.names.classes.size(); ++i)
    names[0] += concat(i == 0 ? ": " : ", ", forest.classes[i], " ", forest.names.classes[i]);
  io::Description about = io::with_bands(layout, names);
  about.holds_classes = !forest.classes.empty();
  about.place.crs = io::without_heights(about.place.crs);
  bool const is_real = forest.classes.empty() || names.size() > 1;
  bool const fits_bytes = !is_real && forest.classes.front() >= 0 && forest.classes.back() < 255;
  about.nodata = is_real ? std::nan("") : fits_bytes ? 255 : stream.no_class();
  for (int code = 0; code < 255 && fits_bytes; ++code)
    about.palette.push_back(io::label_colour(code));
  return {about, is_real ? ScalarType::f64 : fits_bytes ? ScalarType::u8 : ScalarType::i32};
}

void write_map(io::PendingFile const& file, Stream& stream, io::Description const& layout) {
  auto const map = describe_map(stream, layout);
  std::int64_t const width = layout.axes[1].size;
  io::GeoTiffWriter writer(file, map.about, map.type);
  stream.each_in_order([&](Portion const& portion) {
    auto const columns = columns_of(portion);
    Array const cells(map.type, {std::ssize(columns), portion.rows / width, width});
    detail::visit_scalar(map.type, [&]<class T>(T) {
      T* out = cells.as<T>().data();
      for (auto const& column : columns) {
        double const blank = !is_integer(column.type) ? std::nan("")
                             : &column == &columns[0] ? stream.no_class()
                                                      : -1;
        for (std::int64_t row = 0; row < portion.rows; ++row) {
          auto const value = detail::element<double>(column, row * column.stride[0]);
          *out++ = static_cast<T>(value == blank ? map.about.nodata.value_or(0) : value);
        }
      }
    });
    writer.append(cells.ref());
  });
  writer.finish();
}

/// Of every n-th row and column, if the raster is large.
void write_picture(io::PendingFile const& file, Stream& stream, io::Description const& layout) {
  std::int64_t const width = layout.axes[1].size, height = layout.axes[0].size;
  std::int64_t const step = 1 + (std::max(width, height) - 1) / 4096;
  require<OptionError>(stream.forest().n_outputs == 1,
                       "a picture shows one output; write a .tif or .h5 file");
  std::vector<double> shown;
  stream.each_in_order([&](Portion const& portion) {
    for (std::int64_t first = 0; first < portion.rows; first += width) {
      if ((portion.first + first) / width % step != 0) continue;
      for (std::int64_t x = 0; x < width; x += step) shown.push_back(portion.prediction[first + x]);
    }
  });
  auto const picture =
      detail::row_major_ref(shown.data(), {1 + (height - 1) / step, 1 + (width - 1) / step});
  stream.forest().classes.empty() ? io::write_value_picture(file, picture, std::nan(""))
                                  : io::write_label_picture(file, picture, stream.no_class());
}

/// Maps and pictures are compressed, so nothing is known of their size.
void require_room(Output const& output, Stream const& stream) {
  if (stream.source().raster && !output.is_hdf5()) return;
  std::int64_t const rows = stream.source().rows;
  double row_bytes = 0;
  each_array(stream.room_for(1), [&](std::string const&, Array const& array) {
    // In a table, a digit and a comma or more.
    row_bytes += static_cast<double>(output.is_hdf5() ? array.bytes() : 2 * array.size());
  });
  output.require_room(concat(rows, " rows"), row_bytes * static_cast<double>(rows));
}

}  // namespace

void write_predictions(Run& run, Output const& output, Stream& stream, Kept const& kept) {
  require_room(output, stream);
  if (output.is_hdf5())
    return run.write_hdf5(
        output, [&](io::Hdf5 const& group) { lay_out(group, stream, kept); },
        [&](Blocks const& blocks) { write_blocks(blocks, stream); });
  run.timed(Phase::write, [&] {
    if (!run.leads()) return stream.each_in_order({});
    auto const& raster = stream.source().raster;
    if (!raster) return write_csv(output.file(), run.file_threads(), stream, kept);
    if (io::extension_of(output.location().file) == ".png")
      return write_picture(output.file(), stream, *raster);
    write_map(output.file(), stream, *raster);
  });
}

}  // namespace kernos::cli::forest
