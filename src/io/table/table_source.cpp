#include "io/table/table_source.hpp"

#include <utility>

#include "core/arrays/scalars.hpp"
#include "io/geo/geotiff_reader.hpp"
#include "io/image/image_formats.hpp"

namespace kernos::io {
namespace {

/// The narrower of float32 and float64 that holds every value of a type.
ScalarType real_type_for(ScalarType type) {
  return type == ScalarType::f32 || size_of(type) <= 2 ? ScalarType::f32 : ScalarType::f64;
}

/// Some columns of a matrix with any strides, with NaN for `nodata`.
Array pick(ArrayRef const& from, Columns const& columns, std::optional<double> nodata = {}) {
  Array picked(real_type_for(from.type), {from.extent[0], std::ssize(columns)});
  double const blank = nodata.value_or(std::numeric_limits<double>::quiet_NaN());
  detail::visit_scalar(from.type, [&]<class T>(T) {
    using Real = std::conditional_t<std::is_same_v<T, float> || sizeof(T) <= 2, float, double>;
    Real* out = picked.as<Real>().data();
    for (std::int64_t row = 0; row < from.extent[0]; ++row) {
      T const* const values = static_cast<T const*>(from.data) + row * from.stride[0];
      for (auto const column : columns) {
        auto const value = static_cast<Real>(values[column * from.stride[1]]);
        *out++ = value == blank ? std::numeric_limits<Real>::quiet_NaN() : value;
      }
    }
  });
  return picked;
}

std::vector<std::string> numbered(std::int64_t count) {
  std::vector<std::string> names(count);
  for (std::int64_t i = 0; i < count; ++i) names[i] = std::to_string(i);
  return names;
}

class CsvSource : public TableSource {
 public:
  CsvSource(Path const& file, int threads, std::vector<std::string> const& known_names)
      : table_(file, threads, known_names) {
    name = file;
    rows = table_.rows();
    has_names = table_.has_header();
    columns = has_names ? table_.names() : numbered(std::ssize(table_.names()));
    is_csv = true;
    has_row_names = table_.has_row_names();
    for (std::size_t i = 0; i < columns.size(); ++i) is_text.push_back(!table_.is_numeric(i));
  }

  Cells read(std::vector<Columns> const& groups, std::int64_t first_row,
             std::int64_t wanted) override {
    return table_.cells(groups, is_text, first_row, wanted);
  }

  std::int64_t skip(std::int64_t first_row, std::int64_t wanted) override {
    return table_.rows_from(first_row, wanted);
  }

  std::string place_of(std::int64_t row) const override {
    return concat("line ", table_.line_of(row));
  }

 private:
  Table table_;
};

/// The group of a matrix may also hold feature_names, and levels/NAME for a column of codes.
class MatrixSource : public TableSource {
 public:
  MatrixSource(std::string const& location, Reading const& reading)
      : file_(Location::parse(location).file), dataset_(find_dataset(location, 2, 2)) {
    auto const info = dataset_.info();
    name = dataset_.name();
    rows = info.shape[0];
    require_in(name, info.shape[1] <= 1 << 30, "has ", info.shape[1],
               " columns; the limit is 2^30");
    reading.admit(concat("naming ", info.shape[1], " columns"),
                  static_cast<double>(info.shape[1]) * sizeof(std::string));
    type_ = real_type_for(info.type.value_or(ScalarType::f64));
    columns = text_beside(file_, dataset_, "feature_names");
    has_names = std::ssize(columns) == info.shape[1];
    if (!has_names) columns = numbered(info.shape[1]);
    is_text.resize(columns.size());

    auto const root = Hdf5::open(file_);
    auto const group = Path(info.path).parent_path() / "levels";
    if (!has_names || !root.has(group)) return;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      auto const path = group.string() + "/" + columns[i];
      is_text[i] = root.has(path) && root.at(path).holds_text();
      if (is_text[i]) levels_[i] = root.at(path).read_text();
    }
  }

  Cells read(std::vector<Columns> const& groups, std::int64_t first_row,
             std::int64_t wanted) override {
    auto block = naming_file(name, [&] {
      return dataset_.read_block({first_row, 0},
                                 {std::min(wanted, rows - first_row), std::ssize(columns)}, type_);
    });
    Cells cells{std::vector<Array>(groups.size()), levels_};
    for (std::size_t i = groups.size(); i-- > 1;) cells.groups[i] = pick(block.ref(), groups[i]);
    bool const whole =
        groups[0].size() == columns.size() &&
        std::ranges::adjacent_find(groups[0], std::greater_equal()) == groups[0].end();
    cells.groups[0] = whole ? std::move(block) : pick(block.ref(), groups[0]);
    return cells;
  }

  std::vector<std::string> beside(std::string const& other) const override {
    return text_beside(file_, dataset_, other);
  }

 private:
  Path file_;
  Hdf5 dataset_;
  ScalarType type_;
  std::map<std::size_t, std::vector<std::string>> levels_;
};

/// Gives whole rows of the raster.
class RasterSource : public TableSource {
 public:
  explicit RasterSource(Path const& file) : reader_(file) {
    auto const& header = reader_.header();
    name = file;
    raster = header;
    rows = header.grid.size[0] * header.grid.size[1];
    for (auto const& band : header.bands) columns.push_back(band.name);
    has_names = std::ranges::count(columns, "") == 0;
    if (!has_names) columns = numbered(std::ssize(columns));
    is_text.resize(columns.size());
  }

  Cells read(std::vector<Columns> const& groups, std::int64_t first_row,
             std::int64_t wanted) override {
    auto const& header = reader_.header();
    std::int64_t const width = header.grid.size[0];
    std::int64_t const lines = std::clamp<std::int64_t>(wanted / width, 1, header.grid.size[1]);
    if (first_row == end_) {
      strip_ = reader_.read(lines);
      begin_ = std::exchange(end_, end_ + strip_.shape()[1] * width);
    }
    ArrayRef const part{strip_.data() + (first_row - begin_) * size_of(strip_.type()),
                        strip_.type(),
                        2,
                        {std::min(lines * width, end_ - first_row), std::ssize(columns)},
                        {1, end_ - begin_}};
    Cells cells;
    for (auto const& group : groups) cells.groups.push_back(pick(part, group, header.nodata));
    return cells;
  }

  std::int64_t skip(std::int64_t first_row, std::int64_t wanted) override {
    return read({Columns{}}, first_row, wanted).groups[0].shape()[0];
  }

 private:
  GeoTiffReader reader_;
  Array strip_;  // the cells [begin_, end_) of each band
  std::int64_t begin_ = 0, end_ = 0;
};

}  // namespace

std::vector<std::string> text_beside(Path const& file, Hdf5 const& dataset,
                                     std::string const& name) {
  auto const root = Hdf5::open(file);
  auto const path = Path(dataset.info().path).parent_path() / name;
  return root.has(path) && root.at(path).holds_text() ? root.at(path).read_text()
                                                      : std::vector<std::string>();
}

std::unique_ptr<TableSource> open_source(std::string const& name, Reading const& reading,
                                         std::vector<std::string> const& known_names) {
  auto const location = Location::parse(name);
  if (location.is_hdf5()) return std::make_unique<MatrixSource>(name, reading);
  if (is_tiff(extension_of(location.file))) return std::make_unique<RasterSource>(location.file);
  return std::make_unique<CsvSource>(location.file, reading.threads, known_names);
}

}  // namespace kernos::io
