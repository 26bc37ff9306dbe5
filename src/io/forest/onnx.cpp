// One TreeEnsembleRegressor of ai.onnx.ml 3, with a target for each class or output. That operator
// has no sets, so a split by one becomes a chain of tests for equality, one for each of its levels.

#include <cmath>
#include <limits>

#include <protozero/pbf_writer.hpp>

#include <kernos/config.hpp>

#include "forest/model.hpp"
#include "forest/narrowing.hpp"
#include "io/forest/forest_export.hpp"

namespace kernos::io {
namespace {

using protozero::pbf_writer;

// The field numbers of onnx.proto.
namespace model {
constexpr int ir_version = 1, producer_name = 2, producer_version = 3, doc_string = 6, graph = 7,
              opset_import = 8, metadata_props = 14;
}
namespace graph {
constexpr int node = 1, name = 2, input = 11, output = 12;
}
namespace node {
constexpr int input = 1, output = 2, op_type = 4, attribute = 5, domain = 7;
}
namespace attribute {
constexpr int name = 1, one_int = 3, one_string = 4, floats = 7, ints = 8, strings = 9, type = 20;
enum Type { int_type = 2, string_type = 3, floats_type = 6, ints_type = 7, strings_type = 8 };
}  // namespace attribute

constexpr char const* ml_domain = "ai.onnx.ml";
constexpr std::int64_t protobuf_limit = std::numeric_limits<std::int32_t>::max();

/// A node, or one test of its chain; or one of a leaf's values.
struct Item {
  DecisionTree const& tree;
  std::int64_t number, node;
  std::int64_t step = 0, value = 0, target = 0;

  bool splits() const { return tree.feature[node] >= 0; }
  std::span<std::int32_t const> set() const { return detail::forest::set_of(tree, node); }

  /// The tests of a chain come in turn, and the later nodes move up.
  std::int64_t id_of(std::int64_t other) const {
    return other + (tree.set_begin.empty() ? 0 : (*added)[other]);
  }
  std::int64_t id() const { return id_of(node) + step; }
  bool ends_chain() const { return step + 1 >= std::ssize(set()); }

  std::vector<std::int64_t> const* added = nullptr;  // for each node, the further tests before it
};

/// Calls visit(name, whether it lists entries and not nodes, value of an Item) for each list.
template <class Visit>
void each_list(Visit const& visit) {
  using Int = std::int64_t;
  auto const tree_id = [](Item const& at) { return at.number; };
  auto const node_id = [](Item const& at) { return at.id(); };
  visit("nodes_treeids", false, tree_id);
  visit("nodes_nodeids", false, node_id);
  visit("nodes_modes", false, [](Item const& at) {
    return std::string_view(!at.splits() ? "LEAF" : at.set().empty() ? "BRANCH_LEQ" : "BRANCH_EQ");
  });
  visit("nodes_featureids", false,
        [](Item const& at) -> Int { return std::max(at.tree.feature[at.node], 0); });
  visit("nodes_values", false, [](Item const& at) {
    return at.set().empty() ? detail::float_threshold(at.tree.threshold[at.node])
                            : static_cast<float>(at.set()[at.step]);
  });
  visit("nodes_truenodeids", false,
        [](Item const& at) -> Int { return at.splits() ? at.id_of(at.node + 1) : 0; });
  visit("nodes_falsenodeids", false, [](Item const& at) -> Int {
    return !at.splits() ? 0 : at.ends_chain() ? at.id_of(at.tree.right[at.node]) : at.id() + 1;
  });
  visit("nodes_missing_value_tracks_true", false,
        [](Item const& at) -> Int { return at.tree.missing_left[at.node] != 0; });
  visit("target_treeids", true, tree_id);
  visit("target_nodeids", true, node_id);
  visit("target_ids", true, [](Item const& at) -> Int { return at.target; });
  visit("target_weights", true,
        [](Item const& at) { return static_cast<float>(at.tree.leaf_value[at.value]); });
}

template <class Visit>
void each_item(Forest const& forest, bool entries, Visit const& visit) {
  for (std::int64_t number = 0; number < std::ssize(forest.trees); ++number) {
    auto const& tree = forest.trees[number];
    std::vector<std::int64_t> added(tree.set_begin.size());
    for (std::size_t node = 1; node < added.size(); ++node)
      added[node] =
          added[node - 1] + std::max(tree.set_begin[node] - tree.set_begin[node - 1] - 1, 0);
    for (Item at{.tree = tree, .number = number, .node = 0, .added = &added};
         at.node < std::ssize(tree.feature); ++at.node) {
      for (at.step = 0; !entries && at.step < std::max<std::int64_t>(1, std::ssize(at.set()));
           ++at.step)
        visit(at);
      std::int64_t const width = forest.n_outputs,
                         end = entries ? tree.leaf_begin[at.node + 1] * width : 0;
      for (at.value = tree.leaf_begin[at.node] * width; at.value < end; ++at.value) {
        at.target = tree.leaf_class[at.value / width] + at.value % width;
        visit(at);
      }
    }
  }
}

std::int64_t encoded_bytes(std::int64_t value) { return protozero::length_of_varint(value); }
std::int64_t encoded_bytes(float) { return 4; }
std::int64_t encoded_bytes(std::string_view text) { return 2 + std::ssize(text); }

std::int64_t bytes_of_lists(Forest const& forest) {
  std::int64_t bytes = 0;
  each_list([&](char const*, bool entries, auto const& value_of) {
    each_item(forest, entries, [&](Item const& at) { bytes += encoded_bytes(value_of(at)); });
  });
  return bytes;
}

template <class Fill>
void add_attribute(pbf_writer& to, char const* name, attribute::Type type, Fill const& fill) {
  pbf_writer out(to, node::attribute);
  out.add_string(attribute::name, name);
  out.add_enum(attribute::type, type);
  fill(out);
}

void add_ensemble(pbf_writer& to, Forest const& forest) {
  pbf_writer out(to, graph::node);
  out.add_string(node::input, "X");
  out.add_string(node::output, "Y");
  out.add_string(node::op_type, "TreeEnsembleRegressor");
  out.add_string(node::domain, ml_domain);
  add_attribute(out, "aggregate_function", attribute::string_type,
                [](pbf_writer& value) { value.add_string(attribute::one_string, "AVERAGE"); });
  add_attribute(out, "n_targets", attribute::int_type, [&](pbf_writer& value) {
    value.add_int64(attribute::one_int, detail::outputs_of(forest));
  });
  each_list([&]<class ValueOf>(char const* name, bool entries, ValueOf const& value_of) {
    using T = std::invoke_result_t<ValueOf, Item>;
    constexpr bool text = std::is_same_v<T, std::string_view>, real = std::is_same_v<T, float>;
    auto const type = text   ? attribute::strings_type
                      : real ? attribute::floats_type
                             : attribute::ints_type;
    add_attribute(out, name, type, [&](pbf_writer& values) {
      if constexpr (text) {
        each_item(forest, entries, [&](Item const& at) {
          values.add_string(attribute::strings, value_of(at).data(), value_of(at).size());
        });
      } else {
        std::conditional_t<real, protozero::packed_field_float, protozero::packed_field_int64> list(
            values, real ? attribute::floats : attribute::ints);
        each_item(forest, entries, [&](Item const& at) { list.add_element(value_of(at)); });
      }
    });
  });
}

/// A float32 tensor of any number of rows.
void add_matrix(pbf_writer& to, int field, char const* name, std::int64_t columns) {
  constexpr int value_name = 1, value_type = 2, tensor_type = 1, elem_type = 1, float32 = 1,
                tensor_shape = 2, dim = 1, dim_value = 1, dim_param = 2;
  pbf_writer value(to, field);
  value.add_string(value_name, name);
  pbf_writer type(value, value_type);
  pbf_writer tensor(type, tensor_type);
  tensor.add_int32(elem_type, float32);
  pbf_writer shape(tensor, tensor_shape);
  pbf_writer(shape, dim).add_string(dim_param, "rows");
  pbf_writer(shape, dim).add_int64(dim_value, columns);
}

void add_header(pbf_writer& out, Forest const& forest) {
  constexpr int key = 1, value = 2;
  out.add_int64(model::ir_version, 8);
  out.add_string(model::producer_name, "Kernos");
  out.add_string(model::producer_version, KERNOS_VERSION);
  if (forest.trained_on_float64)
    out.add_string(model::doc_string,
                   "Trained on float64; thresholds are rounded down to float32.");
  for (auto const& [domain, version] : {std::pair("", 17), std::pair(ml_domain, 3)}) {
    pbf_writer opset(out, model::opset_import);
    opset.add_string(key, domain);
    opset.add_int64(value, version);
  }
  for (auto const& [name, text] : metadata_of(forest)) {
    pbf_writer entry(out, model::metadata_props);
    entry.add_string(key, name);
    entry.add_string(value, text);
  }
}

}  // namespace

void write_onnx(PendingFile const& file, Forest const& forest) {
  detail::forest::require_float32_suffices(forest, "ONNX", ", or export it as .tl");
  each_item(forest, true, [&](Item const& at) {
    double const value = at.tree.leaf_value[at.value];
    require_in(file.target(), std::abs(value) <= std::numeric_limits<float>::max(),
               "ONNX holds leaves as float32, and the forest predicts ", value,
               "; export it as .tl");
  });
  std::string content;
  pbf_writer out(content);
  add_header(out, forest);
  constexpr std::int64_t frame_bytes = 4096;
  std::int64_t const bytes = std::ssize(content) + bytes_of_lists(forest) + frame_bytes;
  require_in(file.target(), bytes <= protobuf_limit, "would have ", bytes,
             " bytes, and an ONNX file holds 2 GB; export the forest as .tl, or fit a smaller one");
  content.reserve(bytes);
  {
    pbf_writer body(out, model::graph);
    add_ensemble(body, forest);
    body.add_string(graph::name, "forest");
    add_matrix(body, graph::input, "X", forest.n_features);
    add_matrix(body, graph::output, "Y", detail::outputs_of(forest));
  }
  file.write(content);
}

}  // namespace kernos::io
