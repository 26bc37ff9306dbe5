#include <cstring>

#include "bindings/python/call.hpp"
#include "forest/tree_lists.hpp"

namespace kernos::detail::bindings {
namespace {

constexpr int pickle_version = 1;

struct Fitted {
  std::shared_ptr<Runtime> runtime;  // none until it has been used
  Model model;
  OutOfBag out_of_bag{};
};

ForestOptions options_of(Call const& call) {
  ForestOptions options;
  options.task = call.choice("task", {"classification", "regression"}, options.task);
  options.criterion =
      call.choice("criterion", {"gini", "entropy", "squared_error"}, Criterion::gini);
  options.splitter = call.choice("splitter", {"binned", "exact"}, options.splitter);
  call.read("n_estimators", options.n_estimators);
  call.read("max_bins", options.max_bins);
  call.read("max_depth", options.max_depth);
  call.read("max_features", options.max_features);
  call.read("min_samples_split", options.min_samples_split);
  call.read("min_samples_leaf", options.min_samples_leaf);
  call.read("bootstrap", options.bootstrap);
  call.read("max_samples", options.max_samples);
  call.read("random_state", options.seed);
  std::vector<double> class_weights;
  call.read("class_weight", class_weights);
  for (int i = 0; i < std::ssize(class_weights); ++i)
    options.class_weight.of_class[i] = class_weights[i];
  return options;
}

Fitted fit(bool oob_score, nb::kwargs const& given) {
  Call call("kernos.ensemble", given);
  auto options = options_of(call);
  Examples const data{call.array("X"), call.array("y"), call.array("sample_weight")};
  Fitted fitted;
  call.run([&](Backend const& backend, Runtime::Poll const& poll) {
    options.progress = [&](Forest const&) { poll(); };
    fitted.model.forest = backend.fit(data, options);
    if (oob_score) fitted.out_of_bag = backend.out_of_bag(fitted.model.forest, data, options);
  });
  return fitted;
}

void predict(Fitted& fitted, nb::kwargs const& given) {
  Call call("kernos.ensemble", given);
  auto const table = call.array("X"), prediction = call.array("prediction"),
             probability = call.array("probability"), leaves = call.array("leaves");
  fitted.runtime = call.runtime;
  call.run([&](Backend const&, auto const&) {
    fitted.model.predictor(call).predict(table, prediction, probability, leaves);
  });
}

/// The lists are little-endian, as every machine is that Kernos builds on.
nb::tuple pickle(Fitted& fitted) {
  Forest& forest = fitted.model.forest;
  nb::list lists;
  for (auto& tree : forest.trees) {
    each_list(tree, [&](auto const& list) {
      lists.append(nb::bytes(list.data(), list.size() * sizeof list[0]));
    });
  }
  return nb::make_tuple(pickle_version, forest.task == ForestTask::regression, forest.n_features,
                        forest.classes, forest.seed, forest.trained_on_float64, lists);
}

void unpickle(Fitted& fitted, nb::tuple const& state) {
  require<DataError>(nb::len(state) > 0, "this forest's pickle is empty");
  int const version = nb::cast<int>(state[0]);
  require<DataError>(version == pickle_version, "this forest was pickled in format ", version,
                     "; this Kernos reads format ", pickle_version);
  require<DataError>(state.size() == 7, "this forest's pickle is cut short");
  Forest forest{nb::cast<bool>(state[1]) ? ForestTask::regression : ForestTask::classification,
                nb::cast<std::int64_t>(state[2]),
                nb::cast<std::vector<std::int32_t>>(state[3]),
                {},
                0,
                nb::cast<std::uint64_t>(state[4]),
                nb::cast<bool>(state[5])};
  auto const lists = nb::cast<std::vector<nb::bytes>>(state[6]);
  for (std::size_t next = 0; next < lists.size();) {
    each_list(forest.trees.emplace_back(), [&](auto& list) {
      require<DataError>(next < lists.size(), "this forest's pickle is cut short");
      nb::bytes const& bytes = lists[next++];
      list.resize(bytes.size() / sizeof list[0]);
      if (!list.empty()) std::memcpy(list.data(), bytes.data(), list.size() * sizeof list[0]);
    });
  }
  check_forest(forest);
  new (&fitted) Fitted{nullptr, {std::move(forest)}};
}

}  // namespace

void bind_forests(nb::module_& module) {
  module.def("fit_forest", fit);
  nb::class_<Fitted>(module, "Forest")
      .def("predict", predict)
      .def("importance", [](Fitted const& own) { return impurity_importance(own.model.forest); })
      .def_prop_ro("trees", [](Fitted const& own) { return own.model.forest.trees.size(); })
      .def_prop_ro("oob_score", [](Fitted const& own) { return own.out_of_bag.score; })
      .def_prop_ro("oob_prediction", [](Fitted const& own) { return own.out_of_bag.prediction; })
      .def("__getstate__", pickle)
      .def("__setstate__", unpickle);
}

}  // namespace kernos::detail::bindings
