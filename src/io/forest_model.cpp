#include "io/forest_model.hpp"

#include <kernos/io.hpp>

namespace kernos::io {
namespace {

constexpr char const* format = "kernos forest";
constexpr std::int64_t version = 1;

/// Calls visit(dataset, member, where each tree's part begins, extra items for each tree).
template <class Visit>
void each_array(std::vector<std::int64_t> const& node_begin,
                std::vector<std::int64_t> const& entry_begin, Visit const& visit) {
  visit("feature", &DecisionTree::feature, node_begin, 0);
  visit("threshold", &DecisionTree::threshold, node_begin, 0);
  visit("missing_left", &DecisionTree::missing_left, node_begin, 0);
  visit("right", &DecisionTree::right, node_begin, 0);
  visit("leaf_begin", &DecisionTree::leaf_begin, node_begin, 1);
  visit("leaf_class", &DecisionTree::leaf_class, entry_begin, 0);
  visit("leaf_weight", &DecisionTree::leaf_weight, entry_begin, 0);
}

}  // namespace

void write_forest(Hdf5 const& group, Forest const& forest) {
  std::vector<std::int64_t> node_begin{0}, entry_begin{0};
  for (auto const& tree : forest.trees) {
    node_begin.push_back(node_begin.back() + std::ssize(tree.feature));
    entry_begin.push_back(entry_begin.back() + std::ssize(tree.leaf_class));
  }
  group.stamp(format, version);
  group.set("task", std::string("classification"));
  group.set("n_features", forest.n_features);
  group.set("exact_node_rows", std::int64_t{detail::exact_node_rows});
  group.write("classes", forest.classes);
  group.write("node_begin", node_begin);
  group.write("entry_begin", entry_begin);
  each_array(node_begin, entry_begin,
             [&]<class T>(char const* name, std::vector<T> DecisionTree::*member, auto const& begin,
                          int extra) {
               std::vector<T> joined;
               joined.reserve(begin.back() + extra * forest.trees.size());
               for (auto const& tree : forest.trees)
                 joined.insert(joined.end(), (tree.*member).begin(), (tree.*member).end());
               group.write(name, joined);
             });
}

Forest read_forest(Hdf5 const& group) {
  group.require_format(format, version);
  auto const node_begin = group.read_vector<std::int64_t>("node_begin");
  auto const entry_begin = group.read_vector<std::int64_t>("entry_begin");
  require<FileError>(!node_begin.empty() && node_begin.size() == entry_begin.size(), group.name(),
                     ": is damaged: node_begin and entry_begin differ in length");
  double const features = group.number("n_features");
  Forest forest{features >= 1 && features < 0x1p62 ? static_cast<std::int64_t>(features) : 0,
                group.read_vector<std::int32_t>("classes"),
                std::vector<DecisionTree>(node_begin.size() - 1)};
  each_array(node_begin, entry_begin,
             [&]<class T>(char const* name, std::vector<T> DecisionTree::*member, auto const& begin,
                          int extra) {
               auto const joined = group.at(name).read(detail::scalar_type_of<T>());
               auto const trees = std::ssize(forest.trees);
               require<FileError>(begin.front() == 0 &&
                                      std::is_sorted(begin.begin(), begin.end()) &&
                                      begin.back() == joined.size() - extra * trees,
                                  group.name(), ": is damaged: ", name, " has ", joined.size(),
                                  " items, which its offsets do not fit");
               auto const all = joined.template as<T>().begin();
               for (std::int64_t i = 0; i < trees; ++i)
                 (forest.trees[i].*member)
                     .assign(all + begin[i] + extra * i, all + begin[i + 1] + extra * (i + 1));
             });
  try {
    detail::check_forest(forest);
  } catch (DataError const& error) {
    throw FileError(concat(group.name(), ": is damaged: ", error.what()));
  }
  return forest;
}

void save_forest(Path const& file, Forest const& forest) {
  detail::check_forest(forest);
  PendingFile pending(file);
  {
    auto const root = Hdf5::create(pending);
    write_forest(root, forest);
    root.flush();
  }
  pending.commit();
}

Forest load_forest(Path const& file) {
  return read_forest(Hdf5::open(Location::parse(file.string())));
}

}  // namespace kernos::io
