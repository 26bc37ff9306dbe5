#include "io/image/image_file.hpp"

#include <cmath>
#include <future>
#include <set>

#include <zlib.h>

#include <kernos/config.hpp>

#include "core/arrays/scalars.hpp"
#include "in_folder.hpp"
#include "io/base/parallel.hpp"
#include "io/hdf5/hdf5_variable.hpp"
#include "io/plot/picture.hpp"
#include "io/variable/formats.hpp"
#include "tiff_bytes.hpp"

namespace kernos::test {
namespace {

using namespace std::string_literals;
using io::ScalarType;
using io::Shape;

struct StoredImage : io::StoredImage {
  io::Description about = {};

  Shape shape() const { return detail::shape_of(ref()); }
};

StoredImage image_of(io::Array values, bool reversed = false) {
  StoredImage image{{{std::move(values)}, reversed}};
  image.about = io::plain_description(image.shape());
  image.about.name = "image";
  return image;
}

StoredImage read_image(std::string const& name, std::string const& selection = "") {
  auto const variable = io::as_image(io::open_variable(name, {selection}));
  return {io::read_image(variable), variable.about};
}

/// In logical scan order.
Doubles pixels_of(StoredImage const& image) {
  auto const ref = image.ref();
  Doubles pixels;
  for (std::int64_t i = 0; i < ref.size(); ++i) {
    std::int64_t offset = 0, rest = i;
    for (int axis = ref.rank - 1; axis >= 0; rest /= ref.extent[axis--])
      offset += rest % ref.extent[axis] * ref.stride[axis];
    pixels.push_back(detail::element<double>(ref, offset));
  }
  return pixels;
}

StoredImage noise(ScalarType type, Shape const& stored, bool reversed = false) {
  StoredImage image = image_of({type, stored}, reversed);
  std::mt19937_64 random(1);
  detail::visit_scalar(type, [&]<class T>(T) {
    for (T& value : image.values.as<T>()) value = static_cast<T>(random());
  });
  return image;
}

std::vector<std::string> written_names() {
  std::vector<std::string> names{"a.npy", "a.h5"};
  if (KERNOS_ENABLE_TIFF) names.emplace_back("a.TIFF");
  if (KERNOS_ENABLE_NIFTI) names.insert(names.end(), {"a.nii", "a.Nii.GZ"});
  return names;
}

std::string npy(std::string const& type, std::string const& shape, std::string const& data) {
  auto const header = "{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + ", }\n";
  return "\x93NUMPY\2\0"s + bytes(Longs{static_cast<std::uint32_t>(header.size())}) + header + data;
}

class ImageFiles : public InFolder {
 protected:
  io::Path write(std::string const& name, StoredImage const& image) const {
    io::PendingFile const file(folder / name);
    bool const reversed = io::stores_reversed(name, image.is_reversed);
    io::Array values(image.values.type(), image.values.shape());
    std::ranges::copy(image.values.raw(), values.data());
    if (reversed != image.is_reversed) values = io::transposed(std::move(values));
    if (io::has_hdf5_extension(name)) {
      auto [dataset, chunks] =
          io::Hdf5::create(file).create_deflated("image", values.type(), values.shape());
      io::write_description(dataset, image.about);
      chunks.append(values);
    } else {
      auto const writer = io::image_writer(file, image.about, values.type(), reversed);
      writer.append(values);
      writer.finish();
    }
    file.commit();
    return file.target();
  }

  StoredImage read(std::string const& name, std::string const& content) const {
    return read_image(save(name, content));
  }

  /// In one line that names the file, and with nothing printed.
  testing::AssertionResult refused(std::string const& name, std::string const& content,
                                   std::string const& text) const {
    std::string message;
    testing::internal::CaptureStderr();
    try {
      read(name, content);
    } catch (FileError const& error) {
      message = error.what();
    }
    auto const printed = testing::internal::GetCapturedStderr();
    if (message.starts_with((folder / name).string()) && message.find(text) != std::string::npos &&
        message.find('\n') == std::string::npos && printed.empty())
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "thrown: " << message << "; printed: " << printed;
  }
};

TEST_F(ImageFiles, EveryTypeAndOrderSurvivesEveryFormat) {
  for (auto const& name : written_names()) {
    for (int type = 0; type <= static_cast<int>(ScalarType::f64); ++type) {
      for (Shape const& shape : {Shape{5, 37}, {34, 3, 35}, {1, 4, 6}, {4, 6, 1}, {1, 1}}) {
        for (bool const reversed : {false, true}) {
          SCOPED_TRACE(io::concat(name, " ", type, " ", io::to_string(shape), " ", reversed));
          auto const image = noise(static_cast<ScalarType>(type), shape, reversed);
          auto const back = read_image(write(name, image));
          EXPECT_EQ(back.values.type(), image.values.type());
          EXPECT_EQ(back.shape(), image.shape());
          EXPECT_EQ(pixels_of(back), pixels_of(image));
        }
      }
    }
  }
}

TEST_F(ImageFiles, ASelectionGivesThatPartInEveryFormat) {
  auto names = written_names();
  names.emplace_back("a.zarr");
  if (KERNOS_ENABLE_NETCDF) names.emplace_back("a.nc");
  if (KERNOS_ENABLE_TIFF) names.emplace_back("a.ome.tif");
  std::mt19937_64 random(1);
  for (auto const& name : names) {
    for (bool const reversed : {false, true}) {
      auto const image = noise(ScalarType::u16, {5, 600, 530}, reversed);
      auto const all = pixels_of(image);
      auto const file = write(name, image);
      for (int trial = 0; trial < 4; ++trial) {
        io::Box box = io::Box::whole(image.shape());
        std::string selection;
        for (int axis = 0; axis < 3; ++axis) {
          if (random() % 3 == 0) continue;
          box.start[axis] = static_cast<std::int64_t>(random() % box.shape[axis]);
          box.shape[axis] =
              1 + static_cast<std::int64_t>(random() % (box.shape[axis] - box.start[axis]));
          selection +=
              io::concat(axis, "=", box.start[axis], ":", box.start[axis] + box.shape[axis], ",");
        }
        auto const part = read_image(file, selection);
        EXPECT_EQ(part.shape(), box.shape) << name << " " << selection;
        EXPECT_TRUE(pixels_of(part) == pixels_of(image_of(io::cropped({all, image.shape()}, box))))
            << name << " " << selection;
      }
    }
  }
}

TEST_F(ImageFiles, LongAxesAndManyStripsSurvive) {
  auto const image = noise(ScalarType::u16, {40000, 70});  // past NIfTI-1's extents
  for (auto const& name : written_names())
    EXPECT_TRUE(pixels_of(read_image(write(name, image))) == pixels_of(image)) << name;
}

TEST_F(ImageFiles, ThreadsShareOutPagesOrStrips) {
  int const usual = io::host_threads();
  io::set_host_threads(3);
  for (Shape const& shape : {Shape{7, 5, 4}, Shape{2, 1000, 800}}) {
    auto const image = noise(ScalarType::u8, shape);
    for (auto const& name : written_names())
      EXPECT_TRUE(pixels_of(read_image(write(name, image))) == pixels_of(image)) << name;
  }
  io::set_host_threads(usual);
}

TEST_F(ImageFiles, TwoThreadsMayUseHdf5) {
  auto const image = noise(ScalarType::u8, {5, 4});
  auto const survives = [&](std::string const& name) {
    bool same = true;
    for (int i = 0; i < 200; ++i) {
      same &= pixels_of(read_image(write(name, image))) == pixels_of(image);
    }
    return same;
  };
  auto other = std::async(std::launch::async, survives, "a.h5");
  EXPECT_TRUE(survives("b.h5"));
  EXPECT_TRUE(other.get());
}

TEST_F(ImageFiles, TheVoxelSizePassesBetweenFormats) {
  for (auto const& name : written_names()) {
    if (name == "a.npy") continue;
    for (Doubles const& size : {Doubles{2.5, 0.25, 0.125}, {0.5, 4}}) {
      auto image = noise(ScalarType::u8, Shape(size.size(), 3));
      for (std::size_t i = 0; i < size.size(); ++i) io::set_step(image.about, i, size[i], "micron");
      auto const back = read_image(write(name, image)).about;
      EXPECT_EQ(io::voxel_size_of(back), size) << name;
      EXPECT_EQ(back.place.unit, "um") << name;
    }
  }
}

TEST_F(ImageFiles, CutOffAndForeignFilesAreRefused) {
  auto const image = noise(ScalarType::u16, {4, 30, 30});
  for (auto const& name : written_names()) {
    auto const whole = io::read_file(write(name, image));
    for (std::size_t size = 0; size < whole.size() - 20; size += 1 + size / 8)
      EXPECT_TRUE(refused(name, whole.substr(0, size), "")) << name << " " << size;
    EXPECT_TRUE(refused(name, std::string(1000, 'x'), "")) << name;
  }
  EXPECT_TRUE(refused("a.jpg", "x", "expected .tif"));
}

TEST_F(ImageFiles, NpyTypesAreRead) {
  auto const flags = read("a.npy", npy("'|b1'", "(1, 2)", "\1\0"s));
  EXPECT_EQ(flags.values.type(), ScalarType::u8);
  EXPECT_EQ(pixels_of(flags), (Doubles{1, 0}));
  EXPECT_EQ(pixels_of(read("a.npy", npy("'>i2'", "(2L, 1L)", "\1\2\xFF\xFE"))), (Doubles{258, -2}));
  EXPECT_EQ(pixels_of(read("a.npy", npy("'<f2'", "(1, 3)", bytes(Shorts{0x3E00, 0xC000, 1})))),
            (Doubles{1.5, -2, 0x1p-24}));
  EXPECT_TRUE(refused("a.npy", npy("'<c8'", "(1, 1)", "12345678"), "holds the type <c8"));
  EXPECT_TRUE(refused("a.npy", npy("[('a', '|u1')]", "(1, 1)", "1"), "holds records"));
  EXPECT_TRUE(refused("a.npy", npy("'|u1'", "(4000000000, 4000000000)", "1"), "is cut off"));
}

TEST_F(ImageFiles, OnlySurplusAxesOfLengthOneAreDropped) {
  EXPECT_EQ(read("a.npy", npy("'|u1'", "(1, 2, 1, 3, 2)", "123456789012")).shape(),
            (Shape{2, 3, 2}));
  EXPECT_EQ(read("a.npy", npy("'|u1'", "(0, 3)", "")).shape(), (Shape{0, 3}));
  EXPECT_TRUE(refused("a.npy", npy("'|u1'", "(2, 2, 2, 2)", "1234567890123456"),
                      "is 2 x 2 x 2 x 2; expected an image with 2 or 3 axes, so choose along one"));
  EXPECT_TRUE(refused("a.npy", npy("'|u1'", "(3,)", "123"), "2 or 3 axes"));
  EXPECT_EQ(read_image(write("a.h5", noise(ScalarType::u8, {2, 1, 3, 4}))).shape(),
            (Shape{2, 3, 4}));
}

#if KERNOS_ENABLE_NIFTI
TEST_F(ImageFiles, NiftiKeepsItsPlacement) {
  for (std::int64_t const width : {5, 33000}) {
    auto image = noise(ScalarType::i16, {2, 3, width}, true);
    io::NiftiPlacement const place{
        1, 4, {0.5, 0.5, -0.5}, {-90, 12, 7}, -1, 3, {0, 2, 0, -9, 1, 0, 0, 8, 0, 0, -3, 7}};
    for (std::size_t i = 0; i < 3; ++i) {
      image.about.axes[i].kind = io::kind_named({"xyz"[i]});
      io::set_step(image.about, i, 1 + static_cast<double>(i), "mm");
    }
    image.about.place.nifti = place;
    auto const back = read_image(write("a.nii.gz", image)).about;
    EXPECT_TRUE(back.place.nifti == place) << width;
    EXPECT_EQ(io::voxel_size_of(back), (Doubles{1, 2, 3}));
  }
}

TEST_F(ImageFiles, NiftiScalingGivesRealNumbers) {
  auto content = io::read_file(write("a.nii", image_of({Shorts{1, 6}, {1, 2}}, true)));
  constexpr int slope_at = 112, dims_at = 40;
  EXPECT_EQ(read("a.nii", content.replace(slope_at, 8, bytes<float>({1, 0}))).values.type(),
            ScalarType::u16);
  EXPECT_EQ(pixels_of(read("a.nii", content.replace(slope_at, 8, bytes<float>({0.5, -4})))),
            (Doubles{-3.5, -1}));
  EXPECT_TRUE(
      refused("a.nii", content.replace(dims_at, 10, bytes(Shorts{4, 1, 1, 1, 2})), "--select t=0"));
}

TEST_F(ImageFiles, AGzipChecksumIsCompared) {
  auto content = io::read_file(write("a.nii.gz", noise(ScalarType::u8, {300, 300})));
  content[content.size() / 2] ^= 1;
  EXPECT_TRUE(refused("a.nii.gz", content, "damaged"));
}
#endif

#if KERNOS_ENABLE_TIFF
TEST_F(ImageFiles, TiffSamplesOfFewBitsKeepTheirValues) {
  auto const pixels = [&](PageBytes const& page) {
    return pixels_of(read("a.tif", tiff_bytes({page})));
  };
  PageBytes const one_bit(2, 3, 1, {"\xA0\x60"});
  EXPECT_EQ(pixels(one_bit), (Doubles{1, 0, 1, 0, 1, 1}));
  EXPECT_EQ(pixels(one_bit.with(tag::photometric, Shorts{0})), pixels(one_bit));
  EXPECT_EQ(pixels({1, 3, 2, {"\x6C"}}), (Doubles{1, 2, 3}));
  EXPECT_EQ(pixels({2, 1, 4, {"\x70\xF0"}}), (Doubles{7, 15}));
  EXPECT_EQ(pixels({1, 2, 12, {"\xAB\xC1\x23"}}), (Doubles{0xABC, 0x123}));
}

TEST_F(ImageFiles, TiffTilesMayOverhang) {
  auto const page = PageBytes(2, 17, 8, {std::string(256, 5), std::string(256, 9)})
                        .with(tag::tile_width, Shorts{16})
                        .with(tag::tile_height, Shorts{16});
  Doubles expected(34, 5);
  expected[16] = expected[33] = 9;
  EXPECT_EQ(pixels_of(read("a.tif", tiff_bytes({page}))), expected);
}

TEST_F(ImageFiles, ImageJMayDescribeAStackInOneDirectory) {
  auto const stack = [](int slices) {
    auto const text = io::concat("ImageJ=1.53\nimages=", slices, "\nunit=\\u00B5m\nspacing=2.5\n");
    return tiff_bytes({PageBytes(1, 2, 16, {bytes(Shorts{1, 2, 3, 4, 5, 600}, true)})
                           .with(tag::description, text + '\0')},
                      true);
  };
  auto const image = read("a.tif", stack(3));
  EXPECT_EQ(image.shape(), (Shape{3, 1, 2}));
  EXPECT_EQ(pixels_of(image), (Doubles{1, 2, 3, 4, 5, 600}));
  EXPECT_EQ(io::voxel_size_of(image.about), (Doubles{2.5, 1, 1}));
  EXPECT_EQ(image.about.place.unit, "um");
  EXPECT_TRUE(refused("a.tif", stack(3000), "is cut off"));
}

TEST_F(ImageFiles, ImageJsSignedPixelsAreShiftedBack) {
  auto const page = PageBytes(1, 3, 16, {bytes(Shorts{0, 32768, 32773}, true)})
                        .with(tag::description, "ImageJ=1.53t\ncf=0\nc0=-32768.0\nc1=1.0\n\0"s);
  EXPECT_EQ(pixels_of(read("a.tif", tiff_bytes({page}, true))), (Doubles{-32768, 0, 5}));
}

TEST_F(ImageFiles, TiffsThatAreNoStackAreRefused) {
  PageBytes const page(1, 2, 8, {"ab"}), small(1, 1, 8, {"a"});
  EXPECT_TRUE(refused("a.tif", tiff_bytes({page, small}), "page 2 is 1 x 1 with 8-bit"));
  EXPECT_EQ(read("a.tif", tiff_bytes({page, small.with(tag::subfile, Longs{1}), page})).shape(),
            (Shape{2, 1, 2}));
  EXPECT_TRUE(refused("a.tif",
                      tiff_bytes({PageBytes(1, 1, 8, {"rgb"}).with(tag::samples, Shorts{3})}),
                      "--select c=0"));
  for (auto const* text :
       {"ImageJ=1.53\nimages=4\nchannels=2\nslices=2\n",
        R"(<OME><Image><Pixels SizeC="2" SizeZ="2" SizeX="2" SizeY="3"/></Image></OME>)",
        R"({"shape": [2, 2, 3, 2], "axes": "ZCYX"})"}) {
    std::vector pages(4, PageBytes(3, 2, 8, {"abcdef"}).with(tag::description, text + "\0"s));
    EXPECT_TRUE(refused("a.tif", tiff_bytes(pages), "has the axes z = 2, c = 2, y = 3, x = 2"))
        << text;
  }
  EXPECT_TRUE(refused("a.tif", tiff_bytes({{2000000000, 2000000000, 8, {"ab"}}}), "damaged"));
}

TEST_F(ImageFiles, TiffCompressesWhatShrinks) {
  EXPECT_LT(file_size(write("a.tif", image_of({Longs(1000000, 7), {1000, 1000}}))), 100000U);
}

TEST_F(ImageFiles, TiffKeepsAScansResolution) {
  auto image = noise(ScalarType::u8, {2, 2});
  image.about.place.resolution = {300, 600, false};
  EXPECT_TRUE(read_image(write("a.tif", image)).about.place == image.about.place);
}
#endif

#if KERNOS_ENABLE_PNG
/// Each of the rows begins with its filter type.
std::string png(Longs const& width_height, char bits, char colour, char interlace,
                std::string const& rows) {
  auto const chunk = [](std::string const& body) {
    auto const sum = crc32(0, reinterpret_cast<Bytef const*>(body.data()), body.size());
    return bytes(Longs{static_cast<std::uint32_t>(body.size() - 4)}, true) + body +
           bytes(Longs{static_cast<std::uint32_t>(sum)}, true);
  };
  std::string packed(compressBound(rows.size()), '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<Bytef const*>(rows.data()), rows.size());
  return "\x89PNG\r\n\x1A\n" +
         chunk("IHDR" + bytes(width_height, true) + bits + colour + '\0' + '\0' + interlace) +
         (colour == 3 ? chunk("PLTE" + std::string(12, 'x')) : "") +
         chunk("IDAT" + packed.substr(0, size)) + chunk("IEND");
}

TEST_F(ImageFiles, PngGivesStoredValues) {
  EXPECT_EQ(pixels_of(read("a.png", png({3, 1}, 1, 0, 0, "\0\xA0"s))), (Doubles{1, 0, 1}));
  EXPECT_EQ(pixels_of(read("a.png", png({3, 1}, 2, 3, 0, "\0\x6C"s))), (Doubles{1, 2, 3}));
  EXPECT_EQ(pixels_of(read("a.PNG", png({1, 1}, 16, 0, 0, "\0\1\2"s))), Doubles{258});
  EXPECT_EQ(pixels_of(read("a.png", png({3, 2}, 8, 0, 1, "\0\1\0\3\0\2\0\4\5\6"s))),
            (Doubles{1, 2, 3, 4, 5, 6}));
}

TEST_F(ImageFiles, BadPngsAreRefused) {
  EXPECT_TRUE(refused("a.png", png({1, 1}, 8, 2, 0, "\0rgb"s), "c = 3 (red, green, blue)"));
  EXPECT_TRUE(refused("a.png", png({2000000, 2000000}, 8, 0, 0, "\0"s), "promises"));
  auto const whole = png({1, 1}, 8, 0, 0, "\0\1"s);
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_TRUE(refused("a.png", whole.substr(0, size), "cut off")) << size;
}

TEST_F(ImageFiles, APictureFollowsTheLogicalAxes) {
  auto const draw = [&](StoredImage const& image) {
    io::PendingFile const file(folder / "a.png");
    io::write_label_picture(file, image.ref());
    return io::read_file(file.path());
  };
  auto const reversed = noise(ScalarType::u8, {4, 5, 6}, true);
  EXPECT_EQ(draw(reversed), draw(image_of({pixels_of(reversed), reversed.shape()})));
}
#endif

TEST(LabelColours, AreDistinctAndNeverDark) {
  std::set<io::Colour> seen;
  for (int code = -1000; code < 100000; ++code) {
    auto const colour = io::label_colour(code), next = io::label_colour(code + 1);
    ASSERT_TRUE(seen.insert(colour).second) << code;
    ASSERT_GE(std::ranges::min(colour), 50) << code;
    ASSERT_GE(std::hypot(colour[0] - next[0], colour[1] - next[1], colour[2] - next[2]), 100);
  }
}

}  // namespace
}  // namespace kernos::test
