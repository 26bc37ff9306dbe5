#include "forest/options.hpp"

#include <kernos/types/commit.hpp>
#include <kernos/types/label.hpp>

#include "fails_with.hpp"

namespace kernos::test {
namespace {

using detail::Value;
using namespace std::string_literals;

enum class Side { left, far_right };

/// All that a new option takes.
struct Example {
  KERNOS_OPTION(int, count, 3, "How many", .least = 1, .most = 9);
  int unlisted = 0;
  KERNOS_OPTION(std::optional<double>, scale, {}, "How large", .positive = true);
  KERNOS_OPTION(Side, side, Side::left, "Where", .choices = "left|far-right");
  KERNOS_OPTION(std::vector<int>, picks, {}, "Which", .least = 0);
  KERNOS_OPTION(bool, twice, false, "Do it twice");
};

template <class Options>
Options read(detail::NamedValues const& given) {
  Options options;
  detail::read_options("call", given, options);
  detail::check_ranges("call", options);
  return options;
}

TEST(Options, AStructListsItsRowsInOrder) {
  Example example;
  std::string rows;
  for (auto const& row : detail::options_of(example))
    rows += row.about.name + ":"s + row.placeholder() + " ";
  EXPECT_EQ(rows, "count:N scale:X side:left|far-right picks:N,... twice:N ");
}

TEST(Options, TextAndTypedValuesMeanTheSame) {
  for (detail::NamedValues const& given : {detail::NamedValues{{"count", "4e0"s},
                                                               {"scale", "2"s},
                                                               {"side", "Far_Right"s},
                                                               {"picks", "1, 2"s},
                                                               {"twice", "true"s}},
                                           {{"count", 4.0},
                                            {"scale", std::int64_t{2}},
                                            {"side", "far-right"s},
                                            {"picks", std::vector{1.0, 2.0}},
                                            {"twice", std::int64_t{1}}}}) {
    auto const example = read<Example>(given);
    EXPECT_TRUE(example.count == 4 && example.scale == 2 && example.side == Side::far_right &&
                example.twice);
    EXPECT_EQ(example.picks, (std::vector{1, 2}));
  }
}

TEST(Options, ARefusalNamesTheOptionItsValueAndWhatWasExpected) {
  auto const refuses = [](char const* name, Value const& value, std::string const& text) {
    return fails_with<OptionError>(text, [&] { read<Example>({{name, value}}); });
  };
  EXPECT_TRUE(refuses("count", 2.5, "call: count is 2.5; expected a whole number"));
  EXPECT_TRUE(refuses("count", std::int64_t{1} << 32, "expected a whole number from -2147483648"));
  EXPECT_TRUE(refuses("count", "10"s, "call: count is 10; expected 1 to 9"));
  EXPECT_TRUE(refuses("scale", "nan"s, "scale is nan; expected a finite number above 0"));
  EXPECT_TRUE(refuses("side", "up"s, "side is 'up'; expected left|far-right"));
  EXPECT_TRUE(refuses("picks", "3,-1"s, "picks is -1; expected 0 or more"));
  EXPECT_TRUE(refuses("twice", 2.0, "twice is 2; expected true or false"));
  EXPECT_TRUE(refuses("unlisted", 1.0, "'unlisted' is not one of its options"));
}

template <class Options>
void expect_defaults_survive_text() {
  Options defaults, again;
  detail::check_ranges("call", defaults);
  auto const rows = detail::options_of(defaults), others = detail::options_of(again);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    auto const text = detail::to_string(rows[i].get().value_or(""));
    if (text.empty()) continue;
    others[i].set(text, rows[i].about.name);
    EXPECT_EQ(detail::to_string(others[i].get().value_or("")), text);
  }
}

TEST(Options, EveryDefaultIsInRangeAndReadsBackFromItsText) {
  expect_defaults_survive_text<LabelOptions>();
  expect_defaults_survive_text<ForestOptions>();
  expect_defaults_survive_text<commit::DictionaryOptions>();
  expect_defaults_survive_text<commit::ModelOptions>();
  expect_defaults_survive_text<commit::SolverOptions>();
}

TEST(Options, OneIsACountAndOnePointZeroIsAll) {
  auto const features = [](Value const& value) {
    return detail::forest::count_of(read<ForestOptions>({{"max_features", value}}).max_features,
                                    70);
  };
  EXPECT_EQ(features("1"s), 1);
  EXPECT_EQ(features(std::int64_t{1}), 1);
  EXPECT_EQ(features("1.0"s), 70);
  EXPECT_EQ(features(1.0), 70);
  EXPECT_EQ(features(0.11), 7);
  EXPECT_EQ(features("sqrt"s), 8);
  EXPECT_EQ(features("LOG2"s), 6);
  EXPECT_EQ(detail::forest::count_of(CountOrShare::part(0.11), 70, true), 8);
  EXPECT_TRUE(fails_with<OptionError>("max_samples is 'sqrt'", [] {
    read<ForestOptions>({{"max_samples", "sqrt"s}});
  }));
}

}  // namespace
}  // namespace kernos::test
