#include "io/forest/forest_model.hpp"

#include <kernos/io.hpp>

#include "forest/model.hpp"
#include "io/base/deflate.hpp"
#include "io/base/parallel.hpp"

namespace kernos::io {
namespace {

constexpr char const* format = "kernos forest";
constexpr std::int64_t version = 1;

using Offsets = std::vector<std::int64_t>;

/// Where each tree's part of the datasets begins, and their end.
struct TreeOffsets {
  Offsets nodes{0}, entries{0}, gains{0};

  /// Calls visit(dataset, member, offsets, extra items for each tree).
  template <class Visit>
  void each_array(Visit const& visit) const {
    visit("feature", &DecisionTree::feature, nodes, 0);
    visit("threshold", &DecisionTree::threshold, nodes, 0);
    visit("missing_left", &DecisionTree::missing_left, nodes, 0);
    visit("right", &DecisionTree::right, nodes, 0);
    visit("leaf_begin", &DecisionTree::leaf_begin, nodes, 1);
    visit("leaf_class", &DecisionTree::leaf_class, entries, 0);
    visit("leaf_value", &DecisionTree::leaf_value, entries, 0);
    visit("gain_feature", &DecisionTree::gain_feature, gains, 0);
    visit("gain_share", &DecisionTree::gain_share, gains, 0);
  }
};

/// Finds the damage that leaves a tree well formed, such as a changed threshold.
std::int64_t checksum_of(Forest const& forest) {
  std::uint32_t crc = 0;
  auto const add = [&](auto const& values) {
    crc = add_to_crc32(crc, std::as_bytes(std::span(values)));
  };
  add(forest.classes);
  TreeOffsets().each_array([&](char const*, auto member, Offsets const&, int) {
    for (auto const& tree : forest.trees) add(tree.*member);
  });
  return crc;
}

void write_trees(Hdf5 const& group, std::vector<DecisionTree> const& trees) {
  TreeOffsets offsets;
  for (auto const& tree : trees) {
    offsets.nodes.push_back(offsets.nodes.back() + std::ssize(tree.feature));
    offsets.entries.push_back(offsets.entries.back() + std::ssize(tree.leaf_class));
    offsets.gains.push_back(offsets.gains.back() + std::ssize(tree.gain_feature));
  }
  group.write("node_begin", offsets.nodes);
  group.write("entry_begin", offsets.entries);
  group.write("gain_begin", offsets.gains);
  offsets.each_array([&]<class T>(char const* name, std::vector<T> DecisionTree::*member,
                                  Offsets const& begin, int extra) {
    auto const dataset = group.create_dataset(name, detail::scalar_type_of<T>(),
                                              {begin.back() + extra * std::ssize(trees)});
    for (std::int64_t i = 0; i < std::ssize(trees); ++i) {
      auto const& values = trees[i].*member;
      dataset.write_block({begin[i] + extra * i},
                          detail::row_major_ref(values.data(), {std::ssize(values)}));
    }
  });
}

void write_names(Hdf5 const& group, ForestNames const& names) {
  if (!names.target.empty()) group.set("target", names.target);
  if (!names.features.empty()) group.write_text("feature_names", names.features);
  if (!names.classes.empty()) group.write_text("class_names", names.classes);
  if (names.levels.empty()) return;
  std::vector<std::int32_t> features;
  std::vector<std::string> texts;
  for (auto const& [feature, levels] : names.levels) {
    features.insert(features.end(), levels.size(), feature);
    texts.insert(texts.end(), levels.begin(), levels.end());
  }
  group.write("level_feature", features);
  group.write_text("level_text", texts);
}

std::vector<DecisionTree> read_trees(Hdf5 const& group) {
  TreeOffsets const offsets{group.read_vector<std::int64_t>("node_begin"),
                            group.read_vector<std::int64_t>("entry_begin"),
                            group.read_vector<std::int64_t>("gain_begin")};
  require<DataError>(!offsets.nodes.empty() && offsets.nodes.size() == offsets.entries.size() &&
                         offsets.nodes.size() == offsets.gains.size(),
                     "node_begin, entry_begin and gain_begin differ in length");
  require<DataError>(
      std::ranges::adjacent_find(offsets.nodes, std::greater_equal()) == offsets.nodes.end(),
      "node_begin does not rise");
  std::vector<DecisionTree> trees(offsets.nodes.size() - 1);
  offsets.each_array([&]<class T>(char const* name, std::vector<T> DecisionTree::*member,
                                  Offsets const& begin, int extra) {
    auto const dataset = group.at(name);
    auto const shape = dataset.info().shape;
    require<DataError>(shape.size() == 1 && begin.front() == 0 && std::ranges::is_sorted(begin) &&
                           begin.back() == shape[0] - extra * std::ssize(trees),
                       name, " has ", to_string(shape), " items, which its offsets do not fit");
    dataset.require_stored();
    auto const start_of = [&](std::int64_t tree) { return begin[tree] + extra * tree; };
    // HDF5 serves one thread, so it reads several trees at once, and all threads share them out.
    for (std::int64_t first = 0, end = 1; first < std::ssize(trees); first = end++) {
      while (end < std::ssize(trees) && start_of(end + 1) - start_of(first) <= 1 << 22) ++end;
      auto const block = dataset.read_block({start_of(first)}, {start_of(end) - start_of(first)},
                                            detail::scalar_type_of<T>());
      auto const place_of = [&](std::int64_t tree) {
        return block.template as<T>().begin() + (start_of(tree) - start_of(first));
      };
      in_parallel(end - first, host_threads(), [&](std::int64_t i) {
        (trees[first + i].*member).assign(place_of(first + i), place_of(first + i + 1));
      });
    }
  });
  return trees;
}

void check_on_all_threads(Forest const& forest) {
  namespace steps = detail::forest;
  steps::check_outline(forest);
  in_parallel(std::ssize(forest.trees), host_threads(),
              [&](std::int64_t i) { steps::refuse_tree(i, steps::fault_in_tree(forest, i)); });
}

template <class T>
T whole_number(Hdf5 const& group, std::string const& key) {
  auto const value = parse_number<T>(group.text(key));
  if (!value) throw DataError(concat("expected a whole number in the attribute ", key));
  return *value;
}

ForestNames read_names(Hdf5 const& group) {
  auto const optional = [&](char const* path) {
    return group.has(path) ? group.at(path).read_text() : std::vector<std::string>();
  };
  ForestNames names{optional("feature_names"), optional("class_names"), group.text("target"), {}};
  if (!group.has("level_feature") && !group.has("level_text")) return names;
  auto const features = group.read_vector<std::int32_t>("level_feature");
  auto const texts = group.at("level_text").read_text();
  require<DataError>(features.size() == texts.size(),
                     "level_feature and level_text differ in length");
  for (std::size_t i = 0; i < texts.size(); ++i) names.levels[features[i]].push_back(texts[i]);
  return names;
}

ForestTask read_task(Hdf5 const& group) {
  auto const text = group.text("task");
  for (auto const task : {ForestTask::classification, ForestTask::regression}) {
    if (text == name_of(task)) return task;
  }
  throw DataError(
      concat("the task is '", excerpt(text), "'; expected classification or regression"));
}

}  // namespace

void write_forest(Hdf5 const& group, Forest const& forest) {
  group.stamp(format, version);
  group.set("task", std::string(name_of(forest.task)));
  group.set("n_features", forest.n_features);
  group.set("first_tree", std::int64_t{forest.first_tree});
  group.set("seed", forest.seed);
  group.set("trained_on_float64", forest.trained_on_float64);
  group.set("exact_node_rows", std::int64_t{detail::exact_node_rows});
  group.set("checksum", checksum_of(forest));
  group.write("classes", forest.classes);
  write_trees(group, forest.trees);
  write_names(group, forest.names);
}

Forest read_forest(Hdf5 const& group) try {
  group.require_format(format, version);
  Forest forest{read_task(group),
                whole_number<std::int64_t>(group, "n_features"),
                group.read_vector<std::int32_t>("classes"),
                read_trees(group),
                whole_number<int>(group, "first_tree"),
                whole_number<std::uint64_t>(group, "seed"),
                whole_number<int>(group, "trained_on_float64") != 0,
                read_names(group)};
  check_on_all_threads(forest);
  require<DataError>(
      !group.has("importance") || group.at("importance").info().shape == Shape{forest.n_features},
      "n_features is ", forest.n_features, ", which its importances do not fit");
  require<DataError>(!group.attribute("checksum") ||
                         whole_number<std::int64_t>(group, "checksum") == checksum_of(forest),
                     "the trees do not have the checksum that they were saved with");
  return forest;
} catch (DataError const& error) {
  throw FileError(concat(group.name(), ": is damaged: ", error.what()));
}

void save_forest(Path const& file, Forest const& forest) {
  require_in(file, extension_of(file) != ".onnx" && extension_of(file) != ".tl",
             "a model is saved as HDF5; export it for this format");
  check_on_all_threads(forest);
  PendingFile pending(file);
  auto root = Hdf5::create(pending);
  write_forest(root, forest);
  std::move(root).close();
  pending.commit();
}

Forest load_forest(Path const& file) {
  return read_forest(Hdf5::open(Location::parse(file.string())));
}

}  // namespace kernos::io
