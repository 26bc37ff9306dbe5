#include <cmath>
#include <cstring>
#include <numeric>

#include <kernos/config.hpp>

#include "in_folder.hpp"
#include "io/geo/geotiff.hpp"
#include "io/geo/las.hpp"
#include "tiff_bytes.hpp"

namespace kernos::test {
namespace {

using namespace std::string_literals;
using io::Crs;

Doubles values_of(io::Array const& array) {
  Doubles values(array.size());
  for (std::int64_t i = 0; i < array.size(); ++i) values[i] = array[i];
  return values;
}

TEST(Crs, AnEpsgCodeKnowsItsKind) {
  for (int const code : {4326, 4269, 4258, 6318, 7844})
    EXPECT_EQ(Crs::from_epsg(code).describe(), io::concat("EPSG:", code, ", geographic"));
  for (int const code : {2154, 3857, 4087, 4647, 28992, 32612})
    EXPECT_EQ(Crs::from_epsg(code).describe(), io::concat("EPSG:", code, ", projected"));
  EXPECT_EQ(Crs().describe(), "none");
  EXPECT_TRUE(fails_with<OptionError>("is 102100", [] { Crs::from_epsg(102100); }));
}

TEST(Crs, WktGivesItsOwnCodeOrItsText) {
  auto const base = R"(GEOGCS["NAD83",AUTHORITY["EPSG","4269"]])"s;
  EXPECT_EQ(Crs::from_wkt(base), Crs::from_epsg(4269));
  EXPECT_EQ(Crs::from_wkt(R"(COMPD_CS["c",PROJCS["p",)" + base +
                          R"(,AUTHORITY["EPSG","26910"]],VERT_CS["v",AUTHORITY["EPSG","5703"]]])"),
            Crs::from_epsg(26910));
  EXPECT_EQ(Crs::from_wkt(R"(PROJCRS["p",ID["EPSG",2154]])"), Crs::from_epsg(2154));
  auto const own = Crs::from_wkt(R"(PROJCS["mine",)" + base + "]");
  EXPECT_EQ(own.describe(), "user-defined, projected");
  EXPECT_NE(own.text.find("mine"), std::string::npos);
  EXPECT_TRUE(Crs::from_wkt(R"(GEOGCS["mine"])").geographic());
}

class GeoFiles : public InFolder {};

template <class T>
void put(std::string& file, std::size_t at, std::vector<T> const& values) {
  file.replace(at, values.size() * sizeof(T), bytes(values));
}

/// Point i lies at (100 + i / 2, 200 - i, i / 4) and has class i % 3; point 4 is withheld.
std::string las(char minor, char format, std::uint32_t count) {
  bool const wide = format >= 6;
  std::uint16_t const head = minor == 4 ? 375 : 227, record = 41;
  auto const crs =
      wide ? R"(GEOGCS["g",AUTHORITY["EPSG","4326"]])"s + '\0' : bytes(Crs::from_epsg(32612).keys);
  std::string file(head + 54, '\0');
  file.replace(0, 4, "LASF");
  put<char>(file, 24, {1, minor});
  put(file, 94, Shorts{head});
  put(file, 96, Longs{static_cast<std::uint32_t>(file.size() + crs.size()), 1});
  file[104] = format;
  put(file, 105, Shorts{record});
  put(file, wide ? 247 : 107, Longs{count});
  put(file, 131, Doubles{0.5, 1, 0.25, 100, 200, 0});
  file.replace(head + 2, 15, "LASF_Projection");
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

TEST_F(GeoFiles, LasPointsAreScaledAndFiltered) {
  for (auto const& [minor, format] : {std::pair<char, char>{2, 1}, {2, 3}, {4, 6}, {4, 8}}) {
    io::LasFile const cloud(save("a.las", las(minor, format, 8)));
    EXPECT_EQ(cloud.crs().epsg(), format >= 6 ? 4326 : 32612);
    auto const column = [&](char const* name) {
      return io::require_column("", cloud.names(), name);
    };
    auto const read = cloud.numbers({{0, 1, 2}, {column("gps_time"), column("index")}}, {1}, 2);
    EXPECT_EQ(values_of(read[0]), (Doubles{100.5, 199, 0.25, 103.5, 193, 1.75}));
    EXPECT_EQ(values_of(read[1]), (Doubles{0.5, 1, 3.5, 7}));
    EXPECT_EQ(values_of(cloud.numbers({{column("classification")}}, {}, 1)[0]),
              (Doubles{0, 1, 2, 0, 2, 0, 1}));
  }
}

TEST_F(GeoFiles, LasPointsKeepTheirOrderOnManyThreads) {
  Doubles expected;
  for (int i = 2; i < 200000; i += 3) expected.push_back(200 - i);
  io::LasFile const cloud(save("a.las", las(4, 6, 200000)));
  EXPECT_TRUE(values_of(cloud.numbers({{1}}, {2}, 3)[0]) == expected);
}

TEST_F(GeoFiles, BadLasFilesAreRefused) {
  auto const refused = [&](std::string const& content, std::string const& text) {
    return fails_with<FileError>(
        "a.las: " + text, [&] { io::LasFile(save("a.las", content)).numbers({{0}}, {9}, 1); });
  };
  auto const whole = las(4, 6, 3);
  EXPECT_TRUE(refused(whole, "has no point of class 9; its classes are: 0, 1, 2"));
  EXPECT_TRUE(refused(las(2, static_cast<char>(128 + 1), 3), "is compressed (LAZ); unpack"));
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_TRUE(refused(whole.substr(0, size), size < 227 ? "has no valid header" : "is cut off"));
}

#if KERNOS_ENABLE_TIFF
constexpr std::uint16_t scale_tag = 33550, tie_tag = 33922, matrix_tag = 34264, keys_tag = 34735,
                        nodata_tag = 42113;
using Pair = std::vector<double>;

/// Gives the writer that many rows at a time.
io::Raster round_trip(io::Path const& path, io::RasterHeader const& header, io::Array const& values,
                      std::int64_t portion) {
  io::PendingFile const file(path);
  io::GeoTiffWriter writer(file, header, 3);
  auto const width = header.grid.size[0], height = header.grid.size[1];
  auto const bands = std::ssize(header.bands);
  auto const row_bytes = width * size_of(header.type);
  for (std::int64_t y = 0; y < height; y += portion) {
    auto const rows = std::min(portion, height - y);
    io::Array const part(header.type, {bands, rows, width});
    for (std::int64_t band = 0; band < bands; ++band) {
      std::memcpy(part.data() + band * rows * row_bytes,
                  values.data() + (band * height + y) * row_bytes, rows * row_bytes);
    }
    writer.append(part.ref());
  }
  writer.finish();
  return io::read_geotiff(file.path());
}

TEST_F(GeoFiles, ARasterSurvivesInAnyPortions) {
  io::RasterHeader header;
  header.grid.size = {1000, 70};
  header.grid.origin = {178440.1, 333760.7};
  header.bands = {{"zinc <ppm> & \"more\""}, {"", 0.1, -5}};
  header.nodata = -99999;
  header.crs = Crs::from_wkt(R"(PROJCS["mine"])");
  header.crs.numbers = {298.25, 6378137};
  Doubles cells(140000);
  std::iota(cells.begin(), cells.end(), 0.5);
  for (std::int64_t const portion : {1, 7, 16, 37, 70}) {
    header.grid.step = {portion == 7 ? -40.0 : 40.0, -0.3};
    auto const back = round_trip(folder / "a.tif", header, {cells, {2, 70, 1000}}, portion);
    EXPECT_TRUE(back.header == header) << portion;
    EXPECT_TRUE(values_of(back.values) == cells) << portion;
  }
}

TEST_F(GeoFiles, RowsFromTheSouthAreTurnedOver) {
  io::RasterHeader header;
  header.grid.size = {1000, 70};
  header.bands.resize(2);
  Doubles cells, turned;
  for (int row = 0; row < 140; ++row) {
    cells.insert(cells.end(), 1000, row);
    turned.insert(turned.end(), 1000, (row < 70 ? 69 : 209) - row);
  }
  for (std::int64_t const portion : {3, 70}) {
    auto const back = round_trip(folder / "a.tif", header, {cells, {2, 70, 1000}}, portion);
    EXPECT_EQ(back.header.grid.origin, (Pair{0, 70}));
    EXPECT_EQ(back.header.grid.step, (Pair{1, -1}));
    EXPECT_TRUE(values_of(back.values) == turned) << portion;
  }
}

TEST_F(GeoFiles, AColourTableAndPixelIsPointSurvive) {
  auto const page = PageBytes(1, 2, 8, {"\1\2"})
                        .with(scale_tag, Doubles{10, 20, 0})
                        .with(tie_tag, Doubles{1, 2, 0, 100, 200, 0})
                        .with(keys_tag, Shorts{1, 1, 0, 1, 1025, 0, 1, 2});
  auto raster = io::read_geotiff(save("a.tif", tiff_bytes({page}, true)));
  EXPECT_EQ(raster.header.grid.origin, (Pair{85, 250}));
  EXPECT_EQ(raster.header.grid.step, (Pair{10, -20}));
  raster.header.palette.assign(256, {1, 128, 255});
  EXPECT_TRUE(round_trip(folder / "b.tif", raster.header, raster.values, 1).header ==
              raster.header);
}

TEST_F(GeoFiles, BandsAreSeparatedAndLeftOutBlocksAreNoData) {
  auto const page =
      PageBytes(1, 17, 8,
                {std::string(256, '\0').replace(0, 4, "\1\2\3\4") + std::string(256, 1), ""})
          .with(tag::samples, Shorts{2})
          .with(tag::tile_width, Shorts{16})
          .with(tag::tile_height, Shorts{16})
          .with(nodata_tag, "255\0"s);
  auto const raster = io::read_geotiff(save("a.tif", tiff_bytes({page})));
  Doubles expected(34);
  expected[0] = 1, expected[1] = 3, expected[17] = 2, expected[18] = 4;
  expected[16] = expected[33] = 255;
  EXPECT_EQ(values_of(raster.values), expected);
  EXPECT_FALSE(raster.header.placed);
}

TEST_F(GeoFiles, NoDataIsRoundedAsTheCellsAre) {
  for (auto const& [text, cell] : {std::pair{"-0.1", -0.1F}, {"-3.40282e+38", -0x1.fffffep127F}}) {
    auto const page = PageBytes(1, 1, 32, {bytes<float>({cell})})
                          .with(tag::format, Shorts{3})
                          .with(nodata_tag, text + "\0"s);
    auto const raster = io::read_geotiff(save("a.tif", tiff_bytes({page})));
    EXPECT_EQ(raster.header.nodata, raster.values[0]);
  }
}

TEST_F(GeoFiles, RastersOffAGridAndUnfinishedOnesAreRefused) {
  auto const refused = [&](std::uint16_t id, Doubles const& numbers, char const* text) {
    auto const file = save("a.tif", tiff_bytes({PageBytes(1, 1, 8, {"a"}).with(id, numbers)}));
    return fails_with<FileError>(text, [&] { io::read_geotiff_header(file); });
  };
  EXPECT_TRUE(refused(matrix_tag, Doubles(16, 1), "a.tif: is rotated"));
  EXPECT_TRUE(refused(tie_tag, Doubles(18, 1), "a.tif: is placed only by control points"));

  io::RasterHeader header;
  header.grid.size = {2, 2};
  header.bands.resize(1);
  io::PendingFile const file(folder / "b.tif");
  io::GeoTiffWriter writer(file, header, 1);
  writer.append(io::Array(Doubles{1, 2}, {1, 2}).ref());
  EXPECT_TRUE(fails_with<FileError>("given 1 of its 2 rows", [&] { writer.finish(); }));
}
#endif

}  // namespace
}  // namespace kernos::test
