// Schemes, lists, groups and points, as other programs save them.

#include <cmath>

#include "in_folder.hpp"
#include "io/geo/point_cloud.hpp"
#include "io/table/number_rows.hpp"
#include "io/tractography/groups.hpp"
#include "io/tractography/scheme.hpp"

namespace kernos::test {
namespace {

using Numbers = std::vector<double>;

Numbers numbers_of(io::Array const& array) {
  return {array.as<double>().begin(), array.as<double>().end()};
}

struct TextFiles : InFolder {
  void expect_the_plain_scheme(char const* text) {
    EXPECT_EQ(numbers_of(io::read_scheme(save("a.scheme", text))),
              (Numbers{0, 0, 0, 0, 0.6, 0.8, 0, 1000}))
        << text;
  }
};

TEST_F(TextFiles, ASchemeLosesTheNumbersOfItsRowsAndColumns) {
  for (char const* text : {
           "\"\",\"x\",\"y\",\"z\",\"b\"\n\"1\",0,0,0,0\n\"2\",0.6,0.8,0,1000\n",
           "\"\";\"x\";\"y\";\"z\";\"b\"\r\n\"1\";0;0;0;0\r\n\"2\";0,6;0,8;0;1000\r\n",
           "\"x\" \"y\" \"z\" \"b\"\n\"1\" 0 0 0 0\n\"2\" 0.6 0.8 0 1000\n",
           ",0,1,2,3\n0,0.0,0.0,0.0,0.0\n1,0.6,0.8,0.0,1000.0\n",
           "0,1,2,3\n0.0,0.0,0.0,0.0\n0.6,0.8,0.0,1000.0\n",
           "# name: a\n# type: matrix\n# rows: 2\n# columns: 4\n 0 0 0 0\n 0.6 0.8 0 1000\n\n\n",
           "Gradients of scan\n0 0 0 0\n0.6 0.8 0 1000\n",
       })
    expect_the_plain_scheme(text);
}

TEST_F(TextFiles, AHeaderOrdersTheColumnsOfADirection) {
  for (char const* text : {
           "b,x,y,z\n0,0,0,0\n1000,0.6,0.8,0\n",
           "# bval Grad_X Grad_Y Grad_Z\n\n0 0 0 0\n1000 0.6 0.8 0\n",
           ",gz,gy,gx,b\n0,0,0,0,0\n1,0,0.8,0.6,1000\n",
           "# b = 1000 max\n0 0 0 0\n0.6 0.8 0 1000\n",
       })
    expect_the_plain_scheme(text);
  EXPECT_EQ(numbers_of(io::read_scheme(save("a.scheme", "G D d TE x y z\n4 5 6 7 1 2 3\n"))),
            (Numbers{1, 2, 3, 4, 5, 6, 7}));
  EXPECT_TRUE(fails_with<FileError>("another order", [&] {
    io::read_scheme(save("a.scheme", "x y z TE G D d\n1 2 3 7 4 5 6\n"));
  }));
  EXPECT_EQ(numbers_of(io::read_bvecs(save("bvecs", "y x z\n2 1 3\n5 4 6\n8 7 9\n"))),
            (Numbers{1, 2, 3, 4, 5, 6, 7, 8, 9}));
}

TEST_F(TextFiles, ARowWithASpoiltCellIsNeitherATitleNorAComment) {
  for (auto const& [text, cause] : std::vector<std::pair<char const*, char const*>>{
           {"x,y,z\n#DIV/0!,0,1\n0,1,0\n", "line 2 has '#DIV/0!'"},
           {"0,1,0\n#REF!,0,1\n", "line 2 has '#REF!'"},
           {"0 1 0\n0 #VALUE! 1\n", "line 2 has '#VALUE!'"},
           {"x,y,z\nabout 0.6,0.8,0\n0,1,0\n", "line 2 has 'about 0.6'"},
           {"0,6;0,8;O\n0;1;0\n", "line 1 has 'O'"},
       }) {
    auto const file = save("bvecs", text);
    EXPECT_TRUE(fails_with<FileError>(cause, [&] { io::read_bvecs(file); })) << text;
  }
  EXPECT_TRUE(fails_with<FileError>("line 1 has '#NUM!'",
                                    [&] { io::read_number_list(save("a", "#NUM!\n1\n2\n")); }));
  auto const missing = io::read_number_list(save("a", "#Names\n#N/A\n1 # #REF!\n"));
  ASSERT_EQ(missing.size(), 2);
  EXPECT_TRUE(std::isnan(missing[0]));
  EXPECT_EQ(missing[1], 1);
}

TEST_F(TextFiles, AListMayBeARowOrAColumn) {
  for (char const* text : {
           "0 1 2\n",
           ",0\n,1\n,2\n",
           "\"\",\"x\"\n\"1\",0\n\"2\",1\n\"3\",2\n",
           ",0\n0,0\n1,1\n2,2\n",
           "0,1,2\n0,1,2\n",
           "a;b;c\n1;0;1;2\n",
       })
    EXPECT_EQ(io::read_number_list(save("bvals", text)), (Numbers{0, 1, 2})) << text;
}

TEST_F(TextFiles, ADoubtfulMarkIsSettledByTheOtherNumbers) {
  auto const read = [&](char const* text) { return io::read_number_list(save("list", text)); };
  EXPECT_EQ(read("1,234;\u22120,5"), (Numbers{1.234, -0.5}));
  EXPECT_EQ(read("1.500;2.000,5"), (Numbers{1500, 2000.5}));
  EXPECT_EQ(read("1.500;2"), (Numbers{1.5, 2}));
  EXPECT_TRUE(fails_with<FileError>("line 1 has a number whose '.' may mark thousands",
                                    [&] { read("1.500;0,5"); }));
}

TEST_F(TextFiles, AGradientMayBeMissingAsRSpellsIt) {
  auto const vectors = io::read_bvecs(save("bvecs", "NA NA NA\n0 1 0\n"));
  EXPECT_EQ(vectors.shape(), (io::Shape{2, 3}));
  EXPECT_TRUE(std::isnan(vectors[0]));
}

TEST_F(TextFiles, RowNamesAreNoGroups) {
  for (char const* text :
       {",a,b\n0,5,2\n1,1,1\n2,2,5\n", "a b\n1 5 2\n2 1 1\n3 2 5\n", ",g\n0,7\n1,3\n2,7\n",
        ",0\n0,7\n1,3\n2,7\n", "\"\",\"x\"\n\"1\",7\n\"2\",3\n\"3\",7\n"}) {
    EXPECT_EQ(io::load_groups(save("groups", text)).of_streamline, (std::vector{1, 0, 1})) << text;
  }
}

TEST_F(TextFiles, RowNamesAreNoFieldToInterpolate) {
  auto const cloud = io::read_point_cloud({save("a.csv", ",x,y,zinc\n0,1,2,3\n1,4,5,6\n")},
                                          {.payload = io::Payload::values});
  EXPECT_EQ(numbers_of(cloud.known), (Numbers{3, 6}));
}

}  // namespace
}  // namespace kernos::test
