#include <cmath>
#include <cstring>
#include <numeric>

#include <kernos/config.hpp>

#include "in_folder.hpp"
#include "io/geo/geotiff.hpp"
#include "io/geo/las.hpp"
#include "io/geo/point_cloud.hpp"
#include "io/variable/formats.hpp"
#include "tiff_bytes.hpp"

namespace kernos::test {
namespace {

using namespace std::string_literals;
using io::Shape;

Doubles values_of(io::Array const& array) {
  Doubles values(array.size());
  for (std::int64_t i = 0; i < array.size(); ++i) values[i] = array[i];
  return values;
}

class GeoFiles : public InFolder {};

template <class T>
void put(std::string& file, std::size_t at, std::vector<T> const& values) {
  file.replace(at, values.size() * sizeof(T), bytes(values));
}

/// Point i lies at (100 + i / 2, 200 - i, i / 4) and has class i % 3; point 4 is withheld.
std::string las(char minor, char format, std::uint32_t count, bool has_crs = false) {
  bool const wide = format >= 6;
  std::uint16_t const head = minor == 4 ? 375 : 227, record = 41;
  auto const crs =
      wide
          ? R"(GEOGCS["g",DATUM["d",SPHEROID["s",6378137,298]],PRIMEM["p",0],UNIT["degree",0.0174532925199433]])"s +
                '\0'
          : bytes(Shorts{1, 1, 0, 3, 1024, 0, 1, 1, 3072, 0, 1, 32612, 0, 0, 0, 0});
  std::string file(head + 54, '\0');
  file.replace(0, 4, "LASF");
  put<char>(file, 24, {1, minor});
  put(file, 94, Shorts{head});
  put(file, 96, Longs{static_cast<std::uint32_t>(file.size() + crs.size()), 1});
  file[104] = format;
  put(file, 105, Shorts{record});
  put(file, wide ? 247 : 107, Longs{count});
  put(file, 131, Doubles{0.5, 1, 0.25, 100, 200, 0});
  if (has_crs) file.replace(head + 2, 15, "LASF_Projection");
  put(file, head + 18,
      Shorts{static_cast<std::uint16_t>(wide ? 2112 : 34735),
             static_cast<std::uint16_t>(crs.size())});
  file += crs;
  for (std::uint32_t i = 0; i < count; ++i) {
    std::string point(record, '\0');
    put(point, 0, Longs{i, -i, i});
    point[wide ? 16 : 15] = static_cast<char>(i % 3);
    if (i == 4) point[15] = static_cast<char>(point[15] | (wide ? 4 : 128));
    put(point, wide ? 22 : 20, Doubles{0.5 * i});
    file += point;
  }
  return file;
}

io::PointCloud read_las(std::string const& file, std::string const& fields, Shape const& classes,
                        int threads = 1) {
  return io::read_point_cloud({file}, {.payload = io::Payload::values,
                                       .coords = "x,y,z",
                                       .fields = fields,
                                       .point_classes = classes,
                                       .threads = threads});
}

TEST_F(GeoFiles, LasPointsAreScaledAndFiltered) {
  for (auto const& [minor, format] : {std::pair<char, char>{2, 1}, {2, 3}, {4, 6}, {4, 8}}) {
    auto const file = save("a.las", las(minor, format, 8, KERNOS_ENABLE_GDAL));
    auto const cloud = read_las(file, "gps_time,index", {1}, 2);
    EXPECT_EQ(values_of(cloud.points), (Doubles{100.5, 199, 0.25, 103.5, 193, 1.75}));
    EXPECT_EQ(values_of(cloud.known), (Doubles{0.5, 1, 3.5, 7}));
    EXPECT_EQ(values_of(read_las(file, "classification", {}).known),
              (Doubles{0, 1, 2, 0, 2, 0, 1}));
    if (!KERNOS_ENABLE_GDAL) continue;
    EXPECT_EQ(cloud.crs.geographic, format >= 6);
    EXPECT_EQ(io::epsg_of(cloud.crs).value_or(0), format >= 6 ? 0 : 32612);
  }
}

TEST_F(GeoFiles, LasPointsKeepTheirOrderOnManyThreads) {
  Doubles expected;
  for (int i = 2; i < 200000; i += 3) expected.push_back(200 - i);
  EXPECT_TRUE(values_of(read_las(save("a.las", las(4, 6, 200000)), "y", {2}, 3).known) == expected);
}

TEST_F(GeoFiles, BadLasFilesAreRefused) {
  auto const refused = [&](std::string const& content, std::string const& text) {
    return fails_with<FileError>("a.las: " + text,
                                 [&] { read_las(save("a.las", content), "z", {9}); });
  };
  auto const whole = las(4, 6, 3);
  EXPECT_TRUE(refused(whole, "has no point of class 9; its classes are: 0, 1, 2"));
  EXPECT_TRUE(refused(
      las(2, static_cast<char>(128 + 1), 3).substr(0, 320),
      KERNOS_ENABLE_LAZ ? "is cut off or damaged" : "this Kernos was built without LAZ; unpack"));
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_TRUE(refused(whole.substr(0, size), size < 227 ? "has no valid header" : "is cut off"));
}

#if KERNOS_ENABLE_TIFF && KERNOS_ENABLE_GDAL
constexpr std::uint16_t scale_tag = 33550, tie_tag = 33922, keys_tag = 34735, nodata_tag = 42113;

struct Raster {
  io::Description about;
  Doubles values;  // NaN where missing

  explicit Raster(std::string const& file) {
    auto const variable = io::open_variable(file);
    about = variable.about;
    values =
        values_of(with_nan(variable.read(io::Box::whole(variable.shape())), io::ScalarType::f64));
  }

  Grid grid() const { return io::grid_of(io::layout_of(about)).value_or(Grid{}); }
};

/// Gives the writer that many rows at a time.
Raster round_trip(io::Path const& path, io::Description const& about, Doubles const& cells,
                  std::int64_t portion) {
  io::PendingFile const file(path);
  io::GeoTiffWriter writer(file, about, io::ScalarType::f64);
  Shape const shape = shape_of(about);
  for (std::int64_t y = 0; y < shape[1]; y += portion)
    writer.append(io::cropped({cells, shape},
                              {{0, y, 0}, {shape[0], std::min(portion, shape[1] - y), shape[2]}})
                      .ref());
  writer.finish();
  file.commit();
  return Raster(path);
}

TEST_F(GeoFiles, ARasterSurvivesInAnyPortions) {
  auto const crs = io::crs_from("+proj=aea +lat_0=30 +lon_0=10 +lat_1=43 +lat_2=62 +datum=WGS84");
  std::vector<std::string> const names{"zinc <ppm> & \"more\"", ""};
  Doubles cells(140000);
  std::iota(cells.begin(), cells.end(), 0.5);
  for (std::int64_t const portion : {1, 7, 16, 37, 70}) {
    Grid const grid{{178440.1, 333760.7}, {portion == 7 ? -40.0 : 40.0, -0.3}, {1000, 70}};
    auto about = io::with_bands(io::layout_of(grid, crs), names);
    about.nodata = -99999;
    about.attributes["units"] = "mg/kg";
    auto const back =
        round_trip(folder / (portion == 16 ? "a.cog.tif" : "a.tif"), about, cells, portion);
    EXPECT_TRUE(back.grid() == grid) << portion;
    EXPECT_EQ(back.about.axes.front().labels, names);
    EXPECT_EQ(back.about.nodata, about.nodata);
    EXPECT_TRUE(back.about.attributes == about.attributes);
    EXPECT_FALSE(back.about.place.crs.definition.empty() ||
                 io::contradict(back.about.place.crs, crs));
    EXPECT_TRUE(back.values == cells) << portion;
  }
}

TEST_F(GeoFiles, RowsFromTheSouthAreTurnedOver) {
  auto const about = io::with_bands(io::layout_of(Grid{{0, 0}, {1, 1}, {1000, 70}}, {}), {"", ""});
  Doubles cells, turned;
  for (int row = 0; row < 140; ++row) {
    cells.insert(cells.end(), 1000, row);
    turned.insert(turned.end(), 1000, (row < 70 ? 69 : 209) - row);
  }
  for (std::int64_t const portion : {3, 70}) {
    auto const back = round_trip(folder / "a.tif", about, cells, portion);
    EXPECT_TRUE(back.grid() == (Grid{{0, 70}, {1, -1}, {1000, 70}}));
    EXPECT_TRUE(back.values == turned) << portion;
  }
}

TEST_F(GeoFiles, PixelIsPointGivesCentres) {
  auto const page = PageBytes(1, 2, 8, {"\1\2"})
                        .with(scale_tag, Doubles{10, 20, 0})
                        .with(tie_tag, Doubles{1, 2, 0, 100, 200, 0})
                        .with(keys_tag, Shorts{1, 1, 0, 1, 1025, 0, 1, 2});
  EXPECT_TRUE(Raster(save("a.tif", tiff_bytes({page}, true))).grid() ==
              (Grid{{85, 250}, {10, -20}, {2, 1}}));
}

TEST_F(GeoFiles, BandsAreSeparatedAndLeftOutBlocksAreMissing) {
  auto const page =
      PageBytes(1, 17, 8,
                {std::string(256, '\0').replace(0, 4, "\1\2\3\4") + std::string(256, 1), ""})
          .with(tag::samples, Shorts{2})
          .with(tag::tile_width, Shorts{16})
          .with(tag::tile_height, Shorts{16});
  Doubles expected(34);
  expected[0] = 1, expected[1] = 3, expected[17] = 2, expected[18] = 4;
  expected[16] = expected[33] = -1;
  for (auto const& form :
       {page, page.with(nodata_tag, "255\0"s), page.with(scale_tag, Doubles{1, 1, 0})}) {
    auto values = Raster(save("a.tif", tiff_bytes({form}))).values;
    std::ranges::replace_if(
        values, [](double x) { return std::isnan(x); }, -1);
    EXPECT_EQ(values, expected);
  }
}

TEST_F(GeoFiles, NoDataIsRoundedAsTheCellsAre) {
  for (auto const& [text, cell] : {std::pair{"-0.1", -0.1F},
                                   {"-3.40282e+38", -0x1.fffffep127F},
                                   {"-3.40282e+38", -3.40282e+38F}}) {
    auto const page = PageBytes(1, 1, 32, {bytes<float>({cell})})
                          .with(tag::format, Shorts{3})
                          .with(nodata_tag, text + "\0"s);
    EXPECT_TRUE(std::isnan(Raster(save("a.tif", tiff_bytes({page}))).values[0]));
  }
}

TEST_F(GeoFiles, RastersOffAGridAndUnfinishedOnesAreRefused) {
  auto const pinned =
      save("a.tif", tiff_bytes({PageBytes(1, 1, 8, {"a"}).with(tie_tag, Doubles(18, 1))}));
  EXPECT_TRUE(fails_with<FileError>("a.tif: is placed only by control points",
                                    [&] { io::read_layout(pinned); }));

  io::PendingFile const file(folder / "b.tif");
  io::GeoTiffWriter writer(file,
                           io::with_bands(io::layout_of(Grid{{0, 0}, {1, 1}, {2, 2}}, {}), {""}),
                           io::ScalarType::f64);
  writer.append(io::Array(Doubles{1, 2}, {1, 2}).ref());
  EXPECT_TRUE(fails_with<FileError>("given 1 of its 2 rows", [&] { writer.finish(); }));
}

/// The second grid crosses the date line, and the third holds a pole.
TEST(Reprojection, InterpolatedRowsAreWithinAMillionthOfACell) {
  for (auto const& [code, grid] :
       {std::pair{"EPSG:32633", Grid{{3e5, 6e6}, {30, -9000}, {3000, 5}}},
        {"EPSG:32660", {{5e5, 5e6}, {500, -9000}, {1500, 5}}},
        {"EPSG:3413", {{-5e5, 3e4}, {1000, -9000}, {1000, 7}}}}) {
    auto const layout = io::layout_of(grid, io::crs_from(code));
    auto const change = io::reprojection(layout.place.crs, io::wgs84());
    detail::Interval const cells{grid.size[0], io::product(grid.size)};
    auto const quick = io::reprojected_centres(layout, cells, change),
               exact = io::centres_of(layout, cells);
    io::reprojection(io::wgs84(), layout.place.crs)(quick);
    for (std::int64_t i = 0; i < exact.size(); ++i)
      ASSERT_NEAR(quick[i], exact[i], 2e-6 * grid.step[0]) << code << " " << i;
  }
}
#endif

}  // namespace
}  // namespace kernos::test
