#include "runtime/forest.hpp"

#include <cstring>

#include <kernos/io.hpp>

#include "bindings/python/call.hpp"

namespace kernos::bindings {
namespace {

using runtime::each_list;
using Texts = std::vector<std::string>;

constexpr int pickle_version = 2;
constexpr char const* name = "kernos.ensemble";

/// Its classes are always 0, 1 and so on: places in the estimator's classes_.
struct Fitted {
  runtime::Model model;
};

/// Of a SciPy matrix, X is the stored values.
runtime::TableRef table_of(Call& call) {
  if (!call.has("indptr")) return call.in("X");
  return {call.in("indptr"), call.in("indices"), call.in("X"), call.value<std::int64_t>("columns")};
}

runtime::TrainingArrays training_arrays(Call& call) {
  return {table_of(call), call.in("y"), call.in("sample_weight")};
}

/// Grows the trees that `earlier` lacks, if there is one. `ranks` is None for one alone.
Fitted fit(detail::Ranks* ranks, Fitted const* earlier, nb::dict const& options,
           nb::kwargs const& given) {
  Call call(name, given, options);
  auto settings = call.options<ForestOptions>();
  auto const data = training_arrays(call);
  settings.first_tree = call.value<int>("first_tree");
  auto const progress = call.function("progress");
  return call.run([&](Poll const& poll) {
    settings.progress = [&](Forest const& grown) {
      report(poll, progress, grown.first_tree + std::ssize(grown.trees));
    };
    if (earlier) {
      settings.seed = earlier->model.forest.seed;
      settings.first_tree = static_cast<int>(earlier->model.forest.trees.size());
    }
    Forest forest = runtime::fit_on_ranks(
        call.backend(), ranks != nullptr ? *ranks : detail::Ranks::alone(), data, settings);
    if (earlier) forest = join_forests(earlier->model.forest, std::move(forest));
    return Fitted{runtime::Model(std::move(forest))};
  });
}

nb::tuple score_out_of_bag(Fitted const& fitted, nb::dict const& options, nb::kwargs const& given) {
  Call call(name, given, options);
  auto const settings = call.options<ForestOptions>();
  auto const data = training_arrays(call);
  Forest const& forest = fitted.model.forest;
  OutOfBagExtras const extras{!forest.classes.empty(), call.value<bool>("importance")};
  auto found = call.run([&](Poll const&) {
    return runtime::out_of_bag(call.backend(), forest, data, settings, extras);
  });
  return nb::make_tuple(
      found.score, to_numpy(std::move(extras.probability ? found.probability : found.prediction)),
      to_numpy(std::move(found.importance)));
}

nb::object drawn_rows(nb::dict const& options, nb::kwargs const& given) {
  Call call(name, given, options);
  auto const settings = call.options<ForestOptions>();
  auto const data = training_arrays(call);
  return to_numpy(
      call.run([&](Poll const&) { return runtime::drawn_rows(call.backend(), data, settings); }));
}

/// The code of each label among the levels, or NaN.
nb::object codes_of(Texts const& levels,
                    std::vector<std::variant<std::string, double>> const& labels) {
  runtime::LevelIndex const index(levels);
  std::vector<double> codes;
  codes.reserve(labels.size());
  for (auto const& label : labels)
    codes.push_back(std::visit([&](auto const& value) { return index.code_of(value); }, label));
  return to_numpy(std::move(codes));
}

void predict_quantiles(Fitted& fitted, std::vector<double> const& quantiles,
                       nb::kwargs const& given) {
  Call call(name, given);
  auto const table = table_of(call);
  auto const result = call.out("quantiles");
  call.run([&](Poll const&) {
    fitted.model.on(call.backend()).predict_quantiles(table, quantiles, result);
  });
}

void predict(Fitted& fitted, nb::kwargs const& given) {
  Call call(name, given);
  auto const table = table_of(call);
  runtime::ForestOutputs const outputs{call.out("prediction"), call.out("probability"),
                                       call.out("spread"), call.out("leaves")};
  call.run([&](Poll const&) { fitted.model.on(call.backend()).predict(table, outputs); });
}

nb::tuple permute(Fitted const& fitted, nb::dict const& options, nb::kwargs const& given) {
  Call call(name, given, options);
  auto settings = call.options<PermutationOptions>();
  runtime::TrainingArrays const data{call.in("X"), call.in("y")};
  auto const progress = call.function("progress");
  auto found = call.run([&](Poll const& poll) {
    settings.progress = [&](std::int64_t features) { report(poll, progress, features); };
    return runtime::permutation_importance(call.backend(), fitted.model.forest, data, settings);
  });
  return nb::make_tuple(found.score, to_numpy(std::move(found.mean)),
                        to_numpy(std::move(found.deviation)));
}

/// Writes the model file, or with `exports` a file for another program, under the estimator's
/// classes and names.
void save(Fitted const& fitted, std::filesystem::path const& file, bool exports,
          nb::kwargs const& given) {
  Call const call(name, given);
  auto const classes = call.value<std::vector<std::int32_t>>("classes");
  ForestNames const names{call.value<Texts>("features"), call.value<Texts>("class_names"),
                          call.value<std::string>("target"),
                          call.value<std::map<std::int32_t, Texts>>("levels"),
                          call.value<Texts>("outputs")};
  call.run([&](Poll const&) {
    Forest named = fitted.model.forest;
    named.names = names;
    if (!classes.empty()) named.classes = classes;
    exports ? io::export_forest(file, named) : io::save_forest(file, named);
  });
}

/// The forest, and what save() takes.
nb::tuple load(std::filesystem::path const& file) {
  Forest forest = Call(name, {}).run([&](Poll const&) { return io::load_forest(file); });
  nb::dict about;
  about["classes"] = forest.classes;
  about["features"] = forest.names.features;
  about["class_names"] = forest.names.classes;
  about["target"] = forest.names.target;
  about["levels"] = forest.names.levels;
  about["outputs"] = forest.names.outputs;
  about["n_features"] = forest.n_features;
  std::iota(forest.classes.begin(), forest.classes.end(), 0);
  return nb::make_tuple(Fitted{runtime::Model(std::move(forest))}, about);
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
                        forest.classes, forest.seed, forest.trained_on_float64, lists,
                        forest.n_outputs, forest.has_quantiles);
}

void unpickle(Fitted& fitted, nb::tuple const& state) {
  require<DataError>(nb::len(state) > 0, "this forest's pickle is empty");
  int const version = nb::cast<int>(state[0]);
  require<DataError>(version >= 1 && version <= pickle_version,
                     "this forest was pickled in format ", version,
                     "; this Kernos reads formats 1 to ", pickle_version);
  require<DataError>(state.size() == (version == 1 ? 7 : 9), "this forest's pickle is cut short");
  Forest forest{nb::cast<bool>(state[1]) ? ForestTask::regression : ForestTask::classification,
                nb::cast<std::int64_t>(state[2]),
                nb::cast<std::vector<std::int32_t>>(state[3]),
                {},
                0,
                nb::cast<std::uint64_t>(state[4]),
                nb::cast<bool>(state[5])};
  if (version > 1) {
    forest.n_outputs = nb::cast<std::int64_t>(state[7]);
    forest.has_quantiles = nb::cast<bool>(state[8]);
  }
  auto const lists = nb::cast<std::vector<nb::bytes>>(state[6]);
  for (std::size_t next = 0; next < lists.size();) {
    std::size_t const end =
        next + (version == 1 ? runtime::lists_in_format_1 : runtime::lists_of_tree);
    each_list(forest.trees.emplace_back(), [&](auto& list) {
      if (next == end) return;
      require<DataError>(next < lists.size(), "this forest's pickle is cut short");
      nb::bytes const& bytes = lists[next++];
      list.resize(bytes.size() / sizeof list[0]);
      if (!list.empty()) std::memcpy(list.data(), bytes.data(), list.size() * sizeof list[0]);
    });
  }
  detail::check_forest(forest);
  new (&fitted) Fitted{runtime::Model(std::move(forest))};
}

}  // namespace

void bind_forest(nb::module_& module) {
  publish<ForestOptions>(module, "forest");
  publish<PermutationOptions>(module, "permutation");
  module.def("fit_forest", fit, "ranks"_a.none(), "earlier"_a.none(), "options"_a, "given"_a)
      .def("load_forest", load)
      .def("drawn_rows", drawn_rows)
      .def("levels_of", runtime::levels_of)
      .def("levels_are_numbers",
           [](Texts const& levels) { return runtime::LevelIndex(levels).are_numbers(); })
      .def("codes_of", codes_of);
  nb::class_<Fitted>(module, "Forest")
      .def("predict", predict)
      .def("permute", permute)
      .def("save", save)
      .def("require_float32_suffices",
           [](Fitted const& own) {
             runtime::require_float32_suffices(own.model.forest, "scikit-learn", "");
           })
      .def("importance", [](Fitted const& own) { return impurity_importance(own.model.forest); })
      .def_prop_ro("trees", [](Fitted const& own) { return own.model.forest.trees.size(); })
      .def_prop_ro("outputs", [](Fitted const& own) { return own.model.forest.n_outputs; })
      .def_prop_ro("seed", [](Fitted const& own) { return own.model.forest.seed; })
      .def("predict_quantiles", predict_quantiles)
      .def("out_of_bag", score_out_of_bag)
      .def("__getstate__", pickle)
      .def("__setstate__", unpickle);
}

}  // namespace kernos::bindings
