#include "bindings/job_options.hpp"
#include "bindings/python/components.hpp"

namespace kernos::bindings {

runtime::Components& renewed(Call const& call, Components& own) {
  if (own.backend != &call.backend()) own.object = runtime::make_components(call.backend());
  own.backend = &call.backend();
  return *own.object;
}

runtime::Components& found(Call& call, Components const& own) {
  require<Error>(own.object != nullptr, call.call(), ": find() has not been called");
  return call.object("the image", own);
}

nb::list described(std::vector<runtime::Column> const& columns) {
  nb::list list;
  for (auto const& [column, values] : columns)
    list.append(nb::make_tuple(column, to_string(values.type), shape_of(values)));
  return list;
}

namespace {

constexpr char const* name = "kernos.Components";

/// The package works out these two options, and they cost less here than by name.
LabelOptions options_for(Call const& call, ArrayRef const& image, int connectivity, bool binary) {
  LabelOptions options = call.has_options() ? label_options(call, image.rank) : LabelOptions{};
  options.connectivity = connectivity;
  if (binary) options.mode = LabelMode::binary;
  return options;
}

runtime::PixelTests tests_of(Call& call) {
  return {call.in("missing"), call.in("threshold"), call.in("below")};
}

std::int64_t label(nb::handle pixels, nb::handle out, int connectivity, bool binary,
                   nb::dict const& options, nb::dict const& test_images) {
  Call call("kernos.label", nb::borrow<nb::kwargs>(test_images), options);
  auto const image = call.in("label_image", pixels);
  auto const tests = tests_of(call);
  call.allow_overwriting();
  auto const labels = call.out("out", out);
  auto const chosen = options_for(call, image, connectivity, binary);
  return call.run(
      [&](Poll const&) { return runtime::label(call.backend(), image, labels, chosen, tests); });
}

std::int64_t find(Components& own, int connectivity, bool binary, nb::dict const& options,
                  nb::kwargs const& given) {
  Call call(name, given, options);
  auto const image = call.in("image");
  auto const tests = tests_of(call);
  return call.run([&](Poll const&) {
    return renewed(call, own).find(image, options_for(call, image, connectivity, binary), tests);
  });
}

std::int64_t assign(Components& own, nb::dict const& options, nb::kwargs const& given) {
  Call call(name, given, options);
  auto const labels = call.in("labels"), missing = call.in("missing");
  auto const chosen = region_options(call, labels.rank);
  return call.run([&](Poll const&) { return renewed(call, own).assign(labels, chosen, missing); });
}

double otsu_threshold(Components const& own) {
  Call call(name, {});
  auto const& components = found(call, own);
  return call.run([&](Poll const&) { return components.otsu_threshold(); });
}

void paint(Components const& own, nb::kwargs const& given) {
  Call call(name, given);
  auto& components = found(call, own);
  call.run([&, labels = call.out("out")](Poll const&) { components.paint(labels); });
}

/// Describes the columns, and if they `are_given` by their names, fills them.
nb::list measure(Components const& own, int axes, std::vector<std::string> const& intensities,
                 bool are_given, nb::dict const& options, nb::kwargs const& given) {
  Call call(name, given, options);
  auto& components = found(call, own);
  auto const request = measurement_of(call, axes);
  runtime::MeasuredImages images{call.in("image"), {}, call.in("weight")};
  for (auto const& one : intensities) images.intensities.push_back(call.in(one.c_str()));
  auto columns = call.run([&](Poll const&) { return components.columns(request, images); });
  if (!are_given) return described(columns);
  for (auto& column : columns) {
    ArrayRef const room = call.out(column.name);
    // Another thread may have used the object in between.
    require<Error>(shape_of(room) == shape_of(column.values) && room.type == column.values.type,
                   name, ": the regions changed while they were measured");
    column.values.data = room.data;
  }
  call.run([&](Poll const&) { components.tabulate(request, images, columns); });
  return {};
}

nb::list contacts(Components const& own, int axes, nb::dict const& options) {
  Call call(name, {}, options);
  auto& components = found(call, own);
  auto const request = measurement_of(call, axes);
  return described(call.run([&](Poll const&) { return components.contacts(request.options); }));
}

void read(Components const& own, std::vector<std::string> const& columns, nb::kwargs const& given) {
  Call call(name, given);
  auto& components = found(call, own);
  std::vector<ArrayRef> outputs;
  outputs.reserve(columns.size());
  for (auto const& column : columns) outputs.push_back(call.out(column.c_str()));
  call.run([&](Poll const&) {
    for (std::size_t i = 0; i < columns.size(); ++i) components.read(columns[i], outputs[i]);
  });
}

nb::tuple check(Components const& own, nb::kwargs const& given) {
  Call call(name, given);
  auto& components = found(call, own);
  auto const faults =
      call.run([&, labels = call.in("labels")](Poll const&) { return components.check(labels); });
  return nb::make_tuple(faults.split_pairs, faults.merged_labels, faults.wrong_background,
                        faults.misnumbered_labels, faults.first_wrong);
}

}  // namespace

void bind_label(nb::module_& module) {
  publish<LabelOptions>(module, "label");
  publish<MeasureOptions>(module, "measure");
  publish<RegionOptions>(module, "regions");
  module.def("label", label);
  nb::class_<Components>(module, "Components")
      .def(nb::init<>())
      .def("find", find)
      .def("assign", assign)
      .def("otsu_threshold", otsu_threshold)
      .def("paint", paint)
      .def("measure", measure)
      .def("contacts", contacts)
      .def("read", read)
      .def("check", check);
}

}  // namespace kernos::bindings
