#include "cli/jobs/interpolate/writers.hpp"

#include <cmath>
#include <limits>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/arrays/scalars.hpp"
#include "io/table/csv_writer.hpp"

namespace kernos::cli::interpolate {
namespace {

using detail::row_major_ref;
using io::ArrayRef;

enum class Format { hdf5, geotiff, csv, png };

Format format_of(Output const& output) {
  auto const extension = io::extension_of(output.location().file);
  if (output.is_hdf5()) return Format::hdf5;
  return extension == ".csv" ? Format::csv : extension == ".png" ? Format::png : Format::geotiff;
}

using Sink = std::function<void(Strip const&)>;

void each_own_strip(Run& run, Job const& job, Strips& strips, Sink const& sink) {
  for (std::int64_t round = 0; round < strips.rounds(); ++round) {
    Strip const strip = run.timed(Phase::compute, [&] { return strips.solve(round); });
    sink(strip);
    run.progress().update("targets", strip.first + strip.size, product(job.targets.shape));
  }
}

/// Hands rank 0 the strips of all ranks, in order.
void each_strip(Run& run, Job const& job, Strips& strips, Sink const& sink) {
  constexpr std::array members{&Strip::main, &Strip::count, &Strip::distance, &Strip::share,
                               &Strip::dist2};
  each_own_strip(run, job, strips, [&](Strip const& own) {
    if (run.leads() && own.size > 0) sink(own);
    Parcel<ArrayRef> sent{own.start, {}};
    sent.numbers.insert(sent.numbers.end(), own.shape.begin(), own.shape.end());
    for (auto const member : members) sent.arrays.push_back((own.*member).ref());
    receive_in_turn(run.ranks(), sent, [&](Parcel<Array>& parcel) {
      auto const middle = parcel.numbers.begin() + std::ssize(own.start);
      Strip strip =
          strips.room_for({parcel.numbers.begin(), middle}, {middle, parcel.numbers.end()});
      for (std::size_t i = 0; i < members.size(); ++i)
        strip.*members[i] = std::move(parcel.arrays[i]);
      if (strip.size > 0) sink(strip);
    });
  });
}

/// One of a strip's arrays.
struct Layer {
  char const* name;
  Array Strip::*array;
};

std::vector<Layer> layers_of(Job const& job) {
  if (job.method == Method::knn) return {{"index", &Strip::main}, {"dist2", &Strip::dist2}};
  std::vector<Layer> layers{{job.method == Method::idw ? "values" : "classes", &Strip::main}};
  if (job.count) layers.push_back({"count", &Strip::count});
  if (job.distance) layers.push_back({"distance", &Strip::distance});
  if (job.share) layers.push_back({"share", &Strip::share});
  return layers;
}

/// One number for each target: a band of a raster, or a column of a table.
struct Plane {
  std::string name;
  Array Strip::*array;
  std::int64_t part;  // the field, or the rank

  ArrayRef in(Strip const& strip, Job const& job) const {
    Array const& all = strip.*array;
    bool const lists = job.method == Method::knn;
    auto plane = row_major_ref(all.data() + part * (lists ? 1 : strip.size) * size_of(all.type()),
                               all.type(), {strip.size});
    if (lists) plane.stride[0] = job.options.k;
    return plane;
  }
};

std::vector<Plane> planes_of(Job const& job) {
  std::vector<Plane> planes;
  for (auto const& [name, array] : layers_of(job)) {
    bool const lists = job.method == Method::knn;
    for (std::int64_t part = 0; part < (lists ? job.options.k : job.fields()); ++part) {
      planes.push_back({lists                   ? concat(name, "_", part + 1)
                        : array == &Strip::main ? job.sources.fields[part].name
                                                : concat(job.sources.fields[part].name, "_", name),
                        array, part});
    }
  }
  return planes;
}

/// Copies adjacent numbers into part of an array, with `nodata` for NaN.
void convert(ArrayRef const& from, Array const& to, std::int64_t first, double nodata) {
  detail::visit_scalar(to.type(), [&](auto target) {
    auto const cells = to.as<decltype(target)>().subspan(first, from.size());
    auto const copy = [&](auto const* numbers) {
      for (auto& cell : cells) {
        double const number = *numbers++;
        cell = static_cast<decltype(target)>(std::isnan(number) ? nodata : number);
      }
    };
    from.type == ScalarType::f64 ? copy(static_cast<double const*>(from.data))
                                 : copy(static_cast<std::int32_t const*>(from.data));
  });
}

void describe_places(io::Hdf5 const& group, Job const& job) {
  if (auto const& grid = job.targets.grid) {
    group.set("origin", grid->origin);
    group.set("step", grid->step);
    group.set("size", grid->size);
  }
  auto const& crs = job.sources.crs;
  if (auto const code = crs.epsg()) group.set("epsg", std::int64_t{*code});
  if (!crs.empty()) group.set("crs_keys", Shape(crs.keys.begin(), crs.keys.end()));
  if (!crs.numbers.empty()) group.set("crs_numbers", crs.numbers);
  if (!crs.text.empty()) group.set("crs_text", crs.text);
}

void lay_out(io::Hdf5 const& group, Job const& job, Strips const& strips) {
  describe_places(group, job);
  auto const layers = layers_of(job);
  Shape const whole = job.with_own_axes(job.targets.shape);
  bool const narrow = job.method == Method::idw && job.value_type() == ScalarType::f32;
  Strip const like = strips.room_for({}, {0});
  for (auto const& [name, array] : layers) {
    group.create_dataset(
        name, narrow && array == &Strip::main ? ScalarType::f32 : (like.*array).type(), whole);
  }
  if (job.method == Method::knn) return;
  auto const main = group.at(layers.front().name);
  main.set("nodata", narrow ? static_cast<float>(job.options.nodata) : job.options.nodata);
  main.set("names", field_names(job));
  if (!job.sources.labels.empty())
    main.set("labels", fmt::format("{}", fmt::join(job.sources.labels, ",")));
}

void write_hdf5(Run& run, Output const& output, Job const& job, Strips& strips) {
  auto const layers = layers_of(job);
  run.write_hdf5(
      output, [&](io::Hdf5 const& group) { lay_out(group, job, strips); },
      [&](Blocks const& blocks) {
        each_own_strip(run, job, strips, [&](Strip const& strip) {
          for (auto const& [name, array] : layers)
            blocks.write(name, job.with_own_axes(strip.start, true), (strip.*array).ref());
        });
      });
  if (!job.targets.leave_one_out) return;
  output.amend_hdf5([&](io::Hdf5 const& group) {
    auto const main = group.at(layers.front().name);
    if (strips.accuracy) main.set("accuracy", *strips.accuracy);
    for (auto const& [name, figures] : by_figure(strips.errors)) main.set(name, figures);
  });
}

/// A raster of classes keeps its type if that holds everything.
ScalarType band_type(Job const& job) {
  if (job.method == Method::idw) return job.value_type();
  if (job.distance || job.share) return ScalarType::f64;
  auto const& raster = job.sources.raster;
  if (job.count || !raster || !is_integer(raster->type)) return ScalarType::i32;
  bool const holds_nodata = detail::visit_scalar(raster->type, [&](auto stored) {
    using Limits = std::numeric_limits<decltype(stored)>;
    return job.options.nodata >= static_cast<double>(Limits::lowest()) &&
           job.options.nodata <= static_cast<double>(Limits::max());
  });
  return holds_nodata ? raster->type : ScalarType::i32;
}

void write_geotiff(Run& run, io::PendingFile const& file, Job const& job, Grid const& grid,
                   Strips& strips) {
  auto const planes = planes_of(job);
  io::RasterHeader header;
  header.grid = grid;
  header.type = band_type(job);
  double const nodata = job.options.nodata;
  header.nodata = header.type == ScalarType::f32 ? static_cast<float>(nodata) : nodata;
  header.crs = job.sources.crs;
  if (job.method == Method::majority && job.sources.raster)
    header.palette = job.sources.raster->palette;
  for (auto const& plane : planes)
    header.bands.push_back(plane.array == &Strip::main ? job.sources.fields[plane.part]
                                                       : io::Band{plane.name});

  io::GeoTiffWriter writer(file, header, run.file_threads());
  each_strip(run, job, strips, [&](Strip const& strip) {
    if (std::ssize(planes) == job.fields() && strip.main.type() == header.type)
      return writer.append(strip.main.ref());
    Array const rows(header.type, {std::ssize(planes), strip.shape[0], strip.shape[1]});
    for (std::int64_t band = 0; band < std::ssize(planes); ++band)
      convert(planes[band].in(strip, job), rows, band * strip.size, nodata);
    writer.append(rows.ref());
  });
  writer.finish();
}

/// float64 [target, axis].
Array coordinates_of(Strip const& strip, Job const& job) {
  std::int64_t const dims = job.sources.dims();
  Array points(ScalarType::f64, {strip.size, dims});
  auto const out = points.as<double>();
  auto const& grid = job.targets.grid;
  if (!grid) {
    Array const& all = job.targets.leave_one_out ? job.sources.points : job.targets.points;
    std::ranges::copy(all.as<double>().subspan(strip.first * dims, out.size()), out.begin());
    return points;
  }
  for (std::int64_t i = 0; i < strip.size; ++i) {
    for (std::int64_t d = 0, rest = strip.first + i; d < dims; rest /= grid->size[d++]) {
      out[i * dims + d] =
          grid->origin[d] + (static_cast<double>(rest % grid->size[d]) + 0.5) * grid->step[d];
    }
  }
  return points;
}

ArrayRef column_of(Array const& matrix, std::int64_t column, std::int64_t width) {
  auto ref = row_major_ref(matrix.data() + column * size_of(matrix.type()), matrix.type(),
                           {matrix.size() / width});
  ref.stride[0] = width;
  return ref;
}

void write_csv(Run& run, io::PendingFile const& file, Job const& job, Strips& strips) {
  auto const planes = planes_of(job);
  auto const& sources = job.sources;
  int const dims = sources.dims();
  std::vector<std::string> names(sources.axes.begin(), sources.axes.begin() + dims);
  for (auto const& plane : planes) names.push_back(plane.name);
  std::int64_t const measured = job.targets.leave_one_out ? std::ssize(sources.fields) : 0;
  for (std::int64_t i = 0; i < measured; ++i) names.push_back(sources.fields[i].name + "_measured");

  io::CsvWriter writer(file, names, run.file_threads());
  each_strip(run, job, strips, [&](Strip const& strip) {
    Array const points = coordinates_of(strip, job);
    std::list<Array> copies;
    // The lowest int32 only stands in for the NaN that classes lack.
    auto const with_blanks = [&](ArrayRef const& known) -> io::CsvColumn {
      if (job.method != Method::majority || job.options.nodata != -0x1p31 ||
          !sources.labels.empty())
        return {known, sources.labels};
      Array const& copy = copies.emplace_back(ScalarType::f64, Shape{known.size()});
      convert(known, copy, 0, 0);
      std::ranges::replace(copy.as<double>(), -0x1p31, std::numeric_limits<double>::quiet_NaN());
      return {copy.ref()};
    };
    std::vector<io::CsvColumn> columns;
    columns.reserve(names.size());
    for (int d = 0; d < dims; ++d) columns.push_back({column_of(points, d, dims)});
    for (auto const& plane : planes) {
      auto const numbers = plane.in(strip, job);
      columns.push_back(plane.array == &Strip::main ? with_blanks(numbers)
                                                    : io::CsvColumn{numbers});
    }
    for (std::int64_t i = 0; i < measured; ++i)
      columns.push_back(with_blanks(column_of(sources.known, i, measured)));
    writer.append(columns);
  });
  writer.finish();
}

/// The first field with north up; of a volume, the middle layer.
void write_png(Run& run, io::PendingFile const& file, Job const& job, Grid const& grid,
               Strips& strips) {
  Shape shape = job.targets.shape, start(shape.size());
  if (shape.size() == 3) start[0] = shape[0] / 2, shape[0] = 1;
  Strip const strip = run.timed(Phase::compute, [&] { return strips.solve(start, shape); });
  auto const row_bytes = grid.size[0] * static_cast<std::int64_t>(size_of(strip.main.type()));
  auto const row = [&](std::int64_t y) { return strip.main.data() + y * row_bytes; };
  for (std::int64_t y = 0; grid.step[1] > 0 && y < grid.size[1] / 2; ++y)
    std::swap_ranges(row(y), row(y + 1), row(grid.size[1] - 1 - y));
  auto const map = row_major_ref(row(0), strip.main.type(), {grid.size[1], grid.size[0]});
  if (job.method == Method::idw) return io::write_value_picture(file, map, job.options.nodata);
  io::write_palette_picture(
      file, map, job.options.nodata,
      job.sources.raster ? std::span(job.sources.raster->palette) : std::span<io::Colour const>());
}

}  // namespace

std::string field_names(Job const& job) {
  std::string names;
  for (auto const& field : job.sources.fields) names += (names.empty() ? "" : ",") + field.name;
  return names;
}

void check_output(Output const& output, Job const& job) {
  Format const format = format_of(output);
  auto const& shape = job.targets.shape;
  auto const name = output.location().file.string();
  require<OptionError>(format == Format::hdf5 || format == Format::csv || shape.size() == 2 ||
                           (format == Format::png && shape.size() == 3),
                       "--output is '", name, "', but the targets are ",
                       shape.size() == 3 ? "a volume" : "points",
                       "; expected a name that ends in .h5 or .csv");
  require<OptionError>(format != Format::png || shape.back() * shape[shape.size() - 2] <= 1 << 28,
                       "--output is '", name, "', but the grid has ", io::to_string(shape),
                       " cells; a picture may have 2^28, so write a GeoTIFF");
}

void write_result(Run& run, Output const& output, Job const& job, Strips& strips) {
  Format const format = format_of(output);
  if (format == Format::hdf5) return write_hdf5(run, output, job, strips);
  run.timed(Phase::write, [&] {
    if (!run.leads()) return each_strip(run, job, strips, {});
    auto const& grid = job.targets.grid;
    if (format == Format::csv || !grid) return write_csv(run, output.file(), job, strips);
    if (format == Format::png) return write_png(run, output.file(), job, *grid, strips);
    write_geotiff(run, output.file(), job, *grid, strips);
  });
}

}  // namespace kernos::cli::interpolate
