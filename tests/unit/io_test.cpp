#include <kernos/io.hpp>

#include "in_folder.hpp"
#include "io/tck.hpp"
#include "support.hpp"

namespace kernos::test {
namespace {

using Files = InFolder;

TEST_F(Files, AForestSurvivesSaving) {
  DecisionTree const stump{{1, -1, -1}, {0.1, 0, 0},     {1, 0, 0}, {2, -1, -1}, {0, 0, 1, 3},
                           {1, 0, 1},   {1, 0.75, 0.25}, {1},       {1}};
  DecisionTree const leaf{{-1}, {0}, {0}, {-1}, {0, 1}, {0}, {1}, {}, {}};
  ForestNames const names{{"a/b", "größe"}, {"no", "yes, sir"}, "answer", {{1, {"", "x"}}}};
  Forest const forest{
      ForestTask::classification, 2, {-4, 8}, {stump, leaf, stump}, 5, ~0ULL, true, names};
  io::save_forest(folder / "model.h5", forest);
  EXPECT_TRUE(io::load_forest(folder / "model.h5") == forest);
  EXPECT_TRUE(fails_with<FileError>("other.h5: cannot be read",
                                    [&] { io::load_forest(folder / "other.h5"); }));
}

TEST_F(Files, ATractogramReadsTheSameInAnyBatchSize) {
  io::Streamlines written{std::vector<float>(3 * 20L), {0, 7, 7, 8, 20}};
  for (std::size_t i = 0; i < written.points.size(); ++i) written.points[i] = static_cast<float>(i);
  io::PendingFile file(folder / "tracks.tck");
  io::write_tck(file, written);
  file.commit();

  for (Index const points : {1, 3, 8, 100}) {
    io::TckReader reader(file.target());
    io::Streamlines all, batch;
    while (reader.read(batch, points)) {
      Index const before = all.offsets.back();
      for (Index i = 1; i <= batch.size(); ++i) all.offsets.push_back(before + batch.offsets[i]);
      all.points.insert(all.points.end(), batch.points.begin(),
                        batch.points.begin() + 3 * batch.offsets.back());
    }
    EXPECT_EQ(all.offsets, written.offsets) << points;
    EXPECT_EQ(all.points, written.points) << points;
  }
}

}  // namespace
}  // namespace kernos::test
