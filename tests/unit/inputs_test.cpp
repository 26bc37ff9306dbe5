// The readers with which a C++ program runs each job from files.

#include <cmath>

#include <kernos/config.hpp>
#include <kernos/io.hpp>

#include "in_folder.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/image/image_file.hpp"
#include "io/image/nifti.hpp"
#include "io/tractography/tck.hpp"

namespace kernos::test {
namespace {

using Inputs = InFolder;
using Numbers = std::vector<double>;
using Texts = std::vector<std::string>;

TEST_F(Inputs, AnImageComesInItsLogicalOrderAndInATypeThatHoldsIt) {
  io::PendingFile const file(folder / "image.npy");
  auto const writer =
      io::image_writer(file, io::plain_description({2, 3}), io::ScalarType::i16, true);
  writer.append(io::Array(std::vector<std::int16_t>{1, 2, 3, 4, 5, 300}, {3, 2}));
  writer.finish();
  file.commit();
  auto const image = io::load_array<float>(folder / "image.npy");
  EXPECT_EQ(image.shape, (io::Shape{2, 3}));
  EXPECT_EQ(image.values, (std::vector<float>{1, 3, 5, 2, 4, 300}));
  EXPECT_TRUE(fails_with<FileError>("image.npy: has the value 300, which uint8 cannot hold",
                                    [&] { io::load_array<std::uint8_t>(folder / "image.npy"); }));
}

TEST_F(Inputs, AnImageComesWithWhatIsMissingAndItsAxes) {
  io::PendingFile const file(folder / "a.h5");
  auto root = io::Hdf5::create(file);
  {
    auto const dataset = root.write(
        "v", io::Array(std::vector<std::int16_t>{1, 2, 3, 4, 5, -9, 7, 8}, {2, 2, 2}).ref());
    dataset.set("_FillValue", std::int64_t{-9});
    dataset.set("axis_names", std::string("t,y,x"));
  }
  std::move(root).close();
  file.commit();
  std::string const name = folder / "a.h5";
  auto const step = io::load_image<std::uint8_t>(name, {.select = "t=1"});
  EXPECT_EQ(step.image.values, (std::vector<std::uint8_t>{5, 0, 7, 8}));
  EXPECT_EQ(step.missing.values, (std::vector<std::uint8_t>{0, 1, 0, 0}));
  EXPECT_EQ(step.description.axes.front().kind, io::AxisKind::y);
  EXPECT_TRUE(std::isnan(io::load_array<float>(name, {.select = "t=-1"}).values[1]));
  EXPECT_EQ(io::load_array<std::uint8_t>(name, {.select = "t=0"}).values.size(), 4U);
  EXPECT_TRUE(fails_with<FileError>(
      "has missing values", [&] { io::load_array<std::int16_t>(name, {.select = "t=:"}); }));
  EXPECT_TRUE(fails_with<FileError>("--select t=0", [&] { io::load_array<float>(name); }));
}

TEST_F(Inputs, SourcesHaveTheirFields) {
  auto const sources =
      io::load_sources(save("survey.csv", "x,y,zinc,lead\n0,1,5,6\n2,3,7,8\n"), "lead");
  EXPECT_EQ(sources.points.values, (Numbers{0, 1, 2, 3}));
  EXPECT_EQ(sources.values.values, (Numbers{6, 8}));
  EXPECT_EQ(sources.fields, Texts{"lead"});
  EXPECT_EQ(covering_grid({0, 1}, {2, 3.5}, 1).size, (io::Shape{2, 3}));
}

TEST_F(Inputs, ANewTableGetsTheColumnsAndCodesOfTheFit) {
  auto const data = io::load_training_table(
      save("old.csv", "size,colour,kind\n1,red,pear\n2,green,apple\n"), {.target = "kind"});
  EXPECT_EQ(data.table.values, (Numbers{1, 1, 2, 0}));
  EXPECT_EQ(data.targets, (Numbers{1, 0}));
  EXPECT_EQ(data.task, ForestTask::classification);
  EXPECT_EQ(data.names.classes, (Texts{"apple", "pear"}));
  Forest const forest{.n_features = 2, .classes = {0, 1}, .trees = {}, .names = data.names};
  EXPECT_EQ(io::load_table(save("new.csv", "colour,size\nred,7\n"), forest).values,
            (Numbers{7, 1}));
}

TEST_F(Inputs, ACaptureGivesItsUsedLines) {
  auto const capture = io::load_capture(save("tape.vbi", std::string(std::size_t{18} * 2048, 'A')),
                                        {.card = teletext::CaptureCard::cx88});
  EXPECT_EQ(capture.lines.shape, (io::Shape{16, 2048}));
  EXPECT_EQ(capture.lines.values[0], 'A' * 256);
  EXPECT_EQ(capture.options.line_start_begin, 90);
  EXPECT_TRUE(
      fails_with<FileError>("no whole line", [&] { io::load_capture(save("short.vbi", "A")); }));
}

TEST_F(Inputs, TractographyComesOnTheImagesGrid) {
  ImageGrid const grid{{2, 1, 1}};
#if KERNOS_ENABLE_NIFTI
  io::PendingFile const image(folder / "dwi.nii");
  io::write_nifti(image, {grid, io::Array(std::vector<float>{1, 2, 3, 4}, {2, 1, 1, 2})});
  image.commit();
  EXPECT_EQ(io::load_volumes(folder / "dwi.nii").image.shape, (io::Shape{2, 1, 1, 2}));
#endif
  EXPECT_EQ(io::load_scheme(grid, save("bvals", "0 995"), save("bvecs", "0 1\n0 0\n0 0\n"),
                            {.b_step = {100}})
                .rows,
            (Numbers{0, 0, 0, 0, -1, 0, 0, 1000}));
  EXPECT_EQ(io::load_scheme(grid, save("scheme", "1 0 0 1000\n")).rows, (Numbers{1, 0, 0, 1000}));

  io::PendingFile const tracks(folder / "tracks.tck");
  io::write_tck(tracks, {{0, 0, 0, 1, 0, 0}, {0, 2}});
  tracks.commit();
  Numbers points;
  io::read_streamlines(folder / "tracks.tck", grid,
                       [&](auto const& batch, auto const&) { points = batch.values; });
  EXPECT_EQ(points, (Numbers{0, 0, 0, 1, 0, 0}));

  auto const groups = io::load_groups(save("assignments", "2 1\n1 2\n0 2\n"));
  EXPECT_EQ(connectome(groups, sum_by_group(groups, {1, 2, 4})), (Numbers{0, 3, 3, 0}));
  io::save_weights(folder / "weights.txt", {0.5});
  EXPECT_EQ(io::read_file(folder / "weights.txt"), "5.00000e-01\n");
}

}  // namespace
}  // namespace kernos::test
