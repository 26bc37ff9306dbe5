#include "bindings/python/commit.hpp"

#include <nanobind/stl/tuple.h>

namespace kernos::bindings {
namespace {

using Numbers = std::vector<double>;
using Operator = Held<runtime::Operator>;
using Problem = Held<runtime::Problem>;

nb::object to_python(std::optional<commit::Trace> const& trace) {
  if (!trace) return nb::none();
  return nb::make_tuple(to_numpy(trace->objective), to_numpy(trace->step), trace->products,
                        trace->stop);
}

nb::tuple to_python(commit::Solution const& solution) {
  nb::list trials;
  for (auto const& trial : solution.trials)
    trials.append(nb::make_tuple(trial.lambda, trial.rmse, trial.streamlines_alive));
  return nb::make_tuple(solution.objective, solution.lambda, solution.lambda_max,
                        to_numpy(solution.group_weights), to_python(solution.trace),
                        to_python(solution.unpenalised), to_python(solution.debiased), trials,
                        solution.noise_sigma, solution.pruned_ec, solution.pruned_iso);
}

/// A long list is quicker as an array than item by item.
Numbers numbers_in(Call const& call, char const* name) {
  if (!call.has(name)) return {};
  auto const array = call.value<nb::ndarray<double const, nb::c_contig, nb::device::cpu>>(name);
  return {array.data(), array.data() + array.size()};
}

/// A SolverState as plain values, which pickle.
nb::tuple to_python(commit::SolverState state) {
  nb::list vectors;
  for (auto& vector : state.vectors) vectors.append(to_numpy(std::move(vector)));
  auto const& trace = state.trace;
  return nb::make_tuple(trace.objective, trace.step, trace.products, trace.stop, state.numbers,
                        vectors);
}

/// Reads the arguments that are not rows of the solver's table, and returns its progress function.
nb::handle read_start(Call const& call, commit::SolverOptions& solver) {
  using Vector = nb::ndarray<double const, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  using State =
      std::tuple<Numbers, Numbers, std::int64_t, std::string, Numbers, std::vector<Vector>>;
  solver.x0 = numbers_in(call, "x0");
  for (auto const& [objective, step, products, stop, numbers, vectors] :
       call.value<std::vector<State>>("resume")) {
    solver.resume.push_back({{objective, step, products, stop}, numbers});
    for (auto const& vector : vectors)
      solver.resume.back().vectors.emplace_back(vector.data(), vector.data() + vector.size());
  }
  return call.function("progress");
}

void report(Poll const& poll, nb::handle progress, commit::Progress const& now) {
  if (!progress.is_valid()) return poll({});
  // Python may keep the function that it is given, so that must outlive `now`.
  auto const source = std::make_shared<decltype(now.state)>(now.state);
  auto const state = [source = std::weak_ptr(source)] {
    nb::list solves;
    for (auto& solve : Call("", {}).run([&](Poll const&) {
           auto const copy = source.lock();
           require<Error>(copy != nullptr, "state() works only during the call of progress");
           return (*copy)();
         }))
      solves.append(to_python(std::move(solve)));
    return solves;
  };
  poll([&] { progress(now.solve, now.iteration, now.objective, nb::cpp_function(state)); });
}

Operator make_operator(std::int64_t streamlines, std::int64_t voxels, nb::kwargs const& given) {
  Call call("kernos.commit.Operator", given);
  std::array<ArrayRef, runtime::operator_arrays.size()> lists;
  for (std::size_t i = 0; i < lists.size(); ++i) lists[i] = call.in(runtime::operator_arrays[i]);
  return call.hold(call.backend(), [&] {
    return runtime::make_operator(call.backend(), streamlines, voxels, lists);
  });
}

/// Vectors on the host are copied to an operator on a GPU, as SciPy's solvers need.
detail::Transfers transfers_to(Call& call, Operator const& own) {
  if (call.backend().place == Place::host) return own.backend->transfers();
  call.add("the operator", own.backend->place);
  return {};
}

void apply(Operator const& own, bool transposed, nb::kwargs const& given) {
  Call call("kernos.commit.Operator", given);
  auto const in = call.in("vector"), out = call.out("out");
  call.run([&](Poll const&) {
    auto transfers = transfers_to(call, own);
    own.object->apply(transfers.in(in), transfers.out(out), transposed);
    transfers.fetch_outputs();
  });
}

nb::list solve(Operator const& own, nb::dict const& options, nb::kwargs const& given) {
  Call call("kernos.commit.Operator.solve", given, options);
  auto solver = call.options<commit::SolverOptions>();
  auto const progress = read_start(call, solver);
  auto const y = call.in("y"), confidence = call.in("confidence"), x = call.out("out");
  auto const solutions = call.run([&](Poll const& poll) {
    solver.progress = [&](commit::Progress const& now) { report(poll, progress, now); };
    auto transfers = transfers_to(call, own);
    auto found =
        own.object->solve(transfers.in(y), transfers.in(confidence), transfers.out(x), solver);
    transfers.fetch_outputs();
    return found;
  });
  nb::list list;
  for (auto const& solution : solutions) list.append(to_python(solution));
  return list;
}

// The package gives the next calls their arrays on the host.

Dictionary make_dictionary(ImageGrid const& grid, nb::dict const& options,
                           nb::kwargs const& given) {
  Call call("kernos.commit.Dictionary", given, options);
  runtime::GridImages const images{call.in("mask"),
                                   call.in("peaks"),
                                   call.in("iso_mask"),
                                   call.in("parcellation"),
                                   call.value<std::optional<ImageGrid>>("parcellation_grid"),
                                   call.value<commit::Frame>("peaks_frame")};
  auto const& backend = chosen_backend(call);
  return call.hold(backend, [&] {
    return runtime::make_dictionary(backend, detail::Ranks::alone(), grid, images,
                                    call.options<commit::DictionaryOptions>());
  });
}

void add(Dictionary const& own, nb::kwargs const& given) {
  Call call("kernos.commit.Dictionary.add", given);
  auto const points = call.in("points"), offsets = call.in("offsets");
  call.run([&](Poll const&) { own.object->add(points, offsets, detail::identity_affine); });
}

Problem make_problem(Dictionary const& dictionary, nb::dict const& options,
                     nb::kwargs const& given) {
  Call call("kernos.commit.Problem", given, options);
  runtime::Scan const scan{call.in("dwi"),
                           call.in("scheme"),
                           call.in("confidence"),
                           call.in("ic_responses"),
                           call.in("ec_responses"),
                           call.in("iso_responses"),
                           call.value<commit::Reading>("reading")};
  return call.hold(*dictionary.backend, [&] {
    return dictionary.object->make_problem(scan, call.options<commit::ModelOptions>(), [] {});
  });
}

nb::list fit(Problem const& own, nb::dict const& options, nb::kwargs const& given) {
  Call const call("kernos.commit.Problem.fit", given, options);
  commit::SolverOptions solver;
  commit::MapOptions maps;
  call.read_options(solver, maps);
  auto const progress = read_start(call, solver);
  auto fits = call.run([&](Poll const& poll) {
    solver.progress = [&](commit::Progress const& now) { report(poll, progress, now); };
    return own.object->fit(solver, maps);
  });
  nb::list list;
  for (auto& one : fits) {
    nb::dict named;
    for (auto& [name, map] : one.maps) named[name.c_str()] = to_numpy(std::move(map));
    list.append(nb::make_tuple(to_python(one.solution), to_numpy(std::move(one.weights)),
                               to_numpy(std::move(one.coefficients)), to_numpy(std::move(one.x)),
                               named, one.voxel_volume, std::move(one.groups)));
  }
  return list;
}

/// The rows, and how they were read.
nb::tuple scheme_on(ImageGrid const& grid, int columns, nb::dict const& options,
                    nb::kwargs const& given) {
  Call const call("kernos.commit", given, options);
  auto const gradients = call.options<commit::GradientOptions>();
  auto const frame = call.value<commit::Frame>("frame");
  auto scheme =
      call.has("scheme")
          ? commit::scheme_on(grid, {numbers_in(call, "scheme"), columns, frame}, gradients)
          : commit::scheme_on(grid, numbers_in(call, "bvals"), numbers_in(call, "bvecs"),
                              gradients);
  return nb::make_tuple(to_numpy(std::move(scheme.rows)), scheme.reading);
}

void bind_inputs(nb::module_& module) {
  using commit::Frame, commit::Resampling;
  nb::enum_<Frame>(module, "Frame").value("axes", Frame::axes).value("world", Frame::world);
  nb::enum_<Resampling>(module, "Resampling")
      .value("mask", Resampling::mask)
      .value("mean", Resampling::mean)
      .value("nearest", Resampling::nearest);
  nb::class_<commit::Reading>(module, "Reading").def_ro("flips", &commit::Reading::flips);
  module.def("scheme_on", scheme_on).def("can_resample", commit::can_resample);
  module.def("grid_difference", [](ImageGrid const& grid, ImageGrid const& expected) {
    return detail::describe_difference(grid, "the dictionary", expected, true);
  });
  module.def("resample", [](nb::ndarray<float const, nb::c_contig, nb::device::cpu> const& image,
                            ImageGrid const& from, ImageGrid const& to, Resampling how) {
    return to_numpy(commit::resample({image.data(), image.size()}, from, to, how));
  });
}

void bind_groups(nb::module_& module) {
  using commit::Groups;
  module.def("number_groups", [](bool are_pairs, nb::kwargs const& given) {
    Call const call("kernos.commit", given);
    auto groups = commit::number_groups(numbers_in(call, "labels"), are_pairs);
    groups.parcellation_regions = call.value<std::int64_t>("regions");
    return groups;
  });
  nb::class_<Groups>(module, "Groups")
      .def_ro("are_pairs", &Groups::are_pairs)
      .def_ro("labels", &Groups::labels)
      .def("regions", &Groups::regions)
      .def("numbers", [](Groups const& own) { return to_numpy(own.of_streamline); })
      .def("subgroups", [](Groups const& own,
                           Groups const& fine) { return to_numpy(number_subgroups(own, fine)); })
      .def("sums", [](Groups const& own, bool as_matrix, nb::kwargs const& given) {
        auto const sums = sum_by_group(own, numbers_in(Call("kernos.commit", given), "weights"));
        return to_numpy(as_matrix ? connectome(own, sums) : sums.weight);
      });
}

}  // namespace

void bind_commit(nb::module_& module) {
  publish<commit::DictionaryOptions>(module, "dictionary");
  publish<commit::GradientOptions>(module, "gradients");
  publish<commit::ModelOptions>(module, "model");
  publish<commit::SolverOptions>(module, "solver");
  publish<commit::MapOptions>(module, "maps");
  module.attr("operator_arrays") = runtime::operator_arrays;
  module.def("make_operator", make_operator).def("make_dictionary", make_dictionary);
  bind_inputs(module);
  bind_groups(module);
  nb::class_<ImageGrid>(module, "ImageGrid")
      .def(nb::init<std::array<std::int64_t, 3>, AxisSizes, detail::Affine>())
      .def_ro("size", &ImageGrid::size)
      .def_ro("affine", &ImageGrid::affine);
  nb::class_<Operator>(module, "Operator")
      .def_prop_ro(
          "shape",
          [](Operator const& own) { return nb::make_tuple(own.object->rows, own.object->columns); })
      .def("apply", apply)
      .def("solve", solve);
  nb::class_<Dictionary>(module, "Dictionary")
      .def("add", add)
      .def("problem", make_problem)
      .def("directions",
           [](Dictionary const& own) { return to_numpy(own.object->metadata().directions); })
      .def("kept", [](Dictionary const& own) {
        return to_numpy(Call("", {}).run([&](Poll const&) { return own.object->metadata().kept; }));
      });
  nb::class_<Problem>(module, "Problem")
      .def("fit", fit)
      .def("bad_voxels", [](Problem const& own) { return own.object->size().bad_voxels; })
      .def("voxels", [](Problem const& own) { return to_numpy(own.object->voxels()); })
      .def("matrix",
           [](Problem const& own) {
             return Operator{own.backend, own.object->matrix()};
           })
      .def("signal", [](Problem const& own) {
        return to_numpy(Call("", {}).run(
            [&](Poll const&) { return own.backend->transfers().to_host(own.object->signal()); }));
      });
}

}  // namespace kernos::bindings
