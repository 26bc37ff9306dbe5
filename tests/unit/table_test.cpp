#include "io/table/table.hpp"

#include <cmath>
#include <numeric>

#include "in_folder.hpp"
#include "io/table/csv_writer.hpp"

namespace kernos::test {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;
using Numbers = std::vector<double>;

constexpr double gap = -777;  // stands for NaN, so that lists compare

class Tables : public InFolder {
 protected:
  io::Table table(std::string const& text, int threads = 1) const {
    return {save("t.csv", text), threads};
  }

  static Numbers numbers(io::Table const& table, Names const& names) {
    io::Columns columns;
    for (auto const& name : names)
      columns.push_back(io::require_column("t.csv", table.names(), name));
    auto const arrays = table.numbers({columns});
    Numbers values;
    for (double const value : arrays.front().as<double>())
      values.push_back(std::isnan(value) ? gap : value);
    return values;
  }

  Numbers xyz(std::string const& text) const { return numbers(table(text), {"x", "y", "z"}); }

  testing::AssertionResult refused(std::string const& text, std::string const& message) const {
    return fails_with<FileError>("t.csv: " + message, [&] { xyz(text); });
  }
};

TEST_F(Tables, EveryWayOfSavingGivesTheSameNumbers) {
  for (char const* text : {
           "x,y,z\n1.5,2,-3\n4,5.25,6000\n",
           "\xEF\xBB\xBFX,Y,Z\r\n1.5,2,-3\r\n4,5.25,6000",
           "x,y,z\r1.5,2,-3\r4,5.25,6e3\r",
           "x;y;z\n1,5;2;-3\n4;5,25;6000\n",
           "sep=;\nx;y;z;;\n1,5;2;\u22123;;\n;;;;\n4;5,25;6.000,0;;\n;;;;\n",
           "x\ty\tsite\tz\n1.5\t2\tOld Mill\t-3\n4\t5.25\t\t6 000\n",
           "x|y|z\n1.5|2|-3\n4|5.25|+6000\n",
           "x, y, z\n1.5, 2, -3\n4 , 5.25 , 6000\n",
           "\"x\",\"y\",\"z\"\n\"1,5\",\"2\",\"-3\"\n\"\",\"\",\"\"\n\"4\",\"5,25\",\"6000\"\n",
           "Survey 2024\n\nx,y,z\n\n1.5,2,-3\n\n4,5.25,6000\n\n",
           "Survey,,\nSheet,3,\n,,\nx,y,z\n1.5,2,-3\n4,5.25,6000\n",
           "Soil, north field, draft\nx,y,z\n1.5,2,-3\n4,5.25,6000\n",
           "x,y,z\nm,m,ppm\n1.5,2,-3\n4,5.25,6000\n",
           "# made by hand\nx,y,z\n1.5,2,-3\n# 1,2,3\n#note\n4,5.25,6000\n",
           "id,x,y,z\n#1,1.5,2,-3\n2,4,5.25,6000\n",
           "note,z,y,x\n\"a,\n\"\"b\"\"\",-3,2,1.5\n5\" pipe,6000,5.25,4\n",
           ",x,y,z\n0,1.5,2,-3\n1,4,5.25,6000\n",
           "\"x\" \"y\" \"z\"\n\"1\" 1.5 2 -3\n\"2\" 4 5.25 6000\n",
           "x y z\n1 1.5 2 -3\n7 4 5.25 6000\n",
           "x\ty\tz\nMill\t1.5\t2\t-3\nFord\t4\t5.25\t6000\n",
           "Survey data\n1.5 2 -3\n4 5.25 6000\n",
           "# z y x\n-3 2 1.5\n6000 5.25 4\n",
           "//Z,Y,X\n-3,2,1.5\n6000,5.25,4\n",
           ",,,\n,1.5,2,-3\n,4,5.25,6000\n",
           "1.5 2 -3\n4 5.25 6000\n",
           "2\n  1,5 \t 2  -3 \n  4  5,25\t6000\n",
           "1.5,2,-3\n4,5.25,6000\n",
       }) {
    SCOPED_TRACE(text);
    Numbers values;
    EXPECT_NO_THROW(values = xyz(text));
    EXPECT_EQ(values, (Numbers{1.5, 2, -3, 4, 5.25, 6000}));
  }
}

TEST_F(Tables, TheHeaderIsFound) {
  EXPECT_EQ(table("x,y,2019,2020,2021\n1,2,3,4,5\n").names(),
            (Names{"x", "y", "2019", "2020", "2021"}));
  EXPECT_EQ(table("Staff,\nname,town\nAda,York\nBo,Ely\n").names(), (Names{"name", "town"}));
  EXPECT_EQ(table("a,b\n").rows(), 0);
  auto const bare = table("1 2 3 4 oak\n");
  EXPECT_FALSE(bare.has_header());
  EXPECT_EQ(bare.names(), (Names{"x", "y", "z", "3", "4"}));
  EXPECT_TRUE(bare.is_numeric(3));
  EXPECT_FALSE(bare.is_numeric(4));
}

TEST_F(Tables, ColumnsThatPandasNumberedAreNoRow) {
  EXPECT_EQ(numbers(table("0,1,2\n1.5,2,3\n"), {"0", "1", "2"}), (Numbers{1.5, 2, 3}));
  auto const indexed = table(",0,1\n0,7,8\n1,9,4\n");
  EXPECT_TRUE(indexed.has_row_names());
  EXPECT_EQ(numbers(indexed, {"0", "1"}), (Numbers{7, 8, 9, 4}));
  EXPECT_EQ(xyz("0,1,2\n3,4,5\n"), (Numbers{0, 1, 2, 3, 4, 5}));
}

TEST_F(Tables, MissingValuesAreNaN) {
  EXPECT_EQ(xyz("x,y,z\n1,,NA\n#N/A,nan,2\n3,4,null\n"),
            (Numbers{1, gap, gap, gap, gap, 2, 3, 4, gap}));
}

TEST_F(Tables, AFailedFormulaStartsNoComment) {
  for (char const* text : {"x y z\n#N/A 1 2\n3 4 5\n", "x\ty\tz\n#N/A\t1\t2\n3\t4\t5\n",
                           "#N/A,1,2\n3,4,5\n", "# x y z\n#N/A 1 2\n3 4 5\n"})
    EXPECT_EQ(xyz(text), (Numbers{gap, 1, 2, 3, 4, 5})) << text;
  for (char const* text :
       {"x y z\n3 4 5\n#DIV/0! 1 2\n", "x,y,z\n3,4,5\n#DIV/0!,1,2\n",
        "\nx,y,z\n#DIV/0!,#REF!,#NUM!\n3,4,5\n6,7,8\n", "\n\n#DIV/0!,1,2\n3,4,5\n"})
    EXPECT_TRUE(fails_with<FileError>("line 3, column 'x', has '#DIV/0!'", [&] { xyz(text); }));
}

TEST_F(Tables, ADoubtfulMarkIsSettledByTheOtherNumbers) {
  EXPECT_EQ(xyz("x;y;z\n1,234;0,5;7\n"), (Numbers{1.234, 0.5, 7}));
  EXPECT_EQ(xyz("x;y;z\n1,234;1,000.5;7\n"), (Numbers{1234, 1000.5, 7}));
  EXPECT_EQ(xyz("x;y;z\n1.234;1.000,5;7\n"), (Numbers{1234, 1000.5, 7}));
  EXPECT_EQ(xyz("x;y;z\n1.234;5;7\n"), (Numbers{1.234, 5, 7}));
  EXPECT_TRUE(refused("x;y;z\n1,234;5;7\n", "line 2, column 'x', has '1,234', whose mark"));
  EXPECT_TRUE(refused("x;y;z\n1.234;0,5;7\n", "line 2, column 'x', has '1.234', whose mark"));
}

TEST_F(Tables, FaultsAreNamedWithTheirPlace) {
  EXPECT_TRUE(refused("x,y,z\n\n1,2,3\n4,5m,6\n7,8,9\n",
                      "line 4, column 'y', has '5m'; expected a number"));
  EXPECT_TRUE(refused("x,y,z\nabc,2,3\n4,5,6\n", "line 2, column 'x', has 'abc'"));
  EXPECT_TRUE(refused("x,y,z\n1,2,3\n4,5,1.2.3\n", "line 3, column 'z'"));
  EXPECT_TRUE(refused("x,y,z\n1,2,3\n4,5", "line 3 has 2 cells; expected 3"));
  EXPECT_TRUE(refused("1 2\n3 4 5\n6 7 8\n", "line 1 has 2 cells; expected 3"));
  EXPECT_TRUE(refused("x,y,z\n1,5,2,5,3,5\n1,5,2,5,3,5\n",
                      "line 2 has 6 cells; expected 3, as in the header (a comma"));
  EXPECT_TRUE(refused("x,north,z\n1,2,3\n", "has no column 'y'; its columns are x, north, z"));
  EXPECT_TRUE(refused("x,y,z,y\n1,2,3,4\n", "has several columns named 'y'"));
  EXPECT_TRUE(refused("\xFF\xFEx\0,\0y\0"s, "is UTF-16"));
  EXPECT_TRUE(refused("", "is empty"));
  EXPECT_TRUE(refused("\n# nothing\n", "has only blank rows"));
}

TEST_F(Tables, ALongTableReadsTheSameOnAnyThreads) {
  // Most line ends are inside quotes, and some cells are longer than a thread's part.
  std::string text = "id,note\n", lines;
  for (int i = 0; i < 700000; ++i) lines += "1,2\n";
  Numbers ids(30000);
  std::iota(ids.begin(), ids.end(), 0);
  for (int i = 0; i < 30000; ++i)
    text +=
        io::concat(i, ",\"", lines.substr(0, i == 20000 ? lines.size() : 40 * (1 + i % 3)), "\"\n");
  for (int const threads : {1, 3}) {
    auto const read = table(text, threads);
    EXPECT_TRUE(numbers(read, {"id"}) == ids);
    auto const notes = read.cells({{1}}, {false, true}, 0, read.rows());
    EXPECT_EQ(notes.labels.at(1).size(), 4U);
    EXPECT_EQ(notes.groups[0][20000], 3);
    EXPECT_EQ(notes.groups[0][29999], 29999 % 3);
  }
  auto const line = std::ranges::count(text, '\n') + 1;
  auto const bad = table(text + "oops,\n" + text.substr(8) + "later,\n", 3);
  EXPECT_TRUE(fails_with<FileError>(io::concat("line ", line, ", column 'id', has 'oops'"),
                                    [&] { numbers(bad, {"id"}); }));
}

TEST_F(Tables, WrittenTextIsNoFormula) {
  Names const labels{"=1+1", "a,\"b\"", "-5", "plain"};
  std::vector<int> const codes{0, 1, 2, 3, -1};
  Numbers const values{500000, 0.1, NAN, -1e-300, NAN};
  io::PendingFile const file(folder / "out.csv");
  io::CsvWriter writer(file, {"@name", "value"}, 2);
  writer.append({{detail::row_major_ref(codes.data(), {5}), labels},
                 {detail::row_major_ref(values.data(), {5})}});
  writer.finish();
  EXPECT_EQ(io::read_file(file.path()),
            "\"'@name\",value\n\"'=1+1\",500000\n\"a,\"\"b\"\"\",0.1\n-5,\nplain,-1e-300\n,NA\n");
  io::Table const back(file.path(), 1);
  EXPECT_EQ(back.names(), (Names{"@name", "value"}));
  auto const cells = back.cells({{0}}, {true, false}, 0, back.rows());
  EXPECT_EQ(cells.labels.at(0), labels);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(cells.groups[0][i], i);
  EXPECT_TRUE(std::isnan(cells.groups[0][4]));
}

TEST_F(Tables, WrittenNumbersReadBackExactly) {
  std::mt19937_64 random(1);
  Numbers values(300000);
  for (double& value : values)
    value = std::ldexp(static_cast<double>(random()), static_cast<int>(random() % 200) - 150);
  io::PendingFile const file(folder / "out.csv");
  io::CsvWriter writer(file, {"a", "b"}, 3);
  for (auto* const first : {values.data(), &values[150000]}) {
    io::ArrayRef a{first, io::ScalarType::f64, 1, {75000}, {2}}, b = a;
    b.data = first + 1;
    writer.append({{a}, {b}});
  }
  writer.finish();
  EXPECT_TRUE(numbers({file.path(), 3}, {"a", "b"}) == values);
}

}  // namespace
}  // namespace kernos::test
