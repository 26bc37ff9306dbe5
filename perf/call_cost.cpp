// The same calls through the C++ and the C interface, for call_cost.py to time in turn.
#include <optional>
#include <stdexcept>

#include <kernos/commit.hpp>
#include <kernos/forest.hpp>
#include <kernos/interpolate.hpp>
#include <kernos/kernos.h>
#include <kernos/label.hpp>
#include <kernos/match.hpp>

namespace {

using Host = Kokkos::DefaultHostExecutionSpace;

template <class Data>
auto view(kernos_array const& array) {
  using View = Kokkos::View<Data, Kokkos::LayoutRight, Kokkos::HostSpace>;
  auto* const data = static_cast<typename View::pointer_type>(array.data);
  auto const& [a, b, c, unused] = array.extent;
  if constexpr (View::rank == 1)
    return View(data, a);
  else if constexpr (View::rank == 2)
    return View(data, a, b);
  else
    return View(data, a, b, c);
}

void check(int status) {
  if (status != KERNOS_OK) throw std::runtime_error(kernos_last_error());
}

constexpr int trees = 8;
std::optional<kernos::Forest> forest;
std::optional<kernos::ForestPredictor<Kokkos::HostSpace>> predictor;
std::optional<kernos::commit::Operator<Kokkos::HostSpace>> matrix;
kernos_forest* c_forest = nullptr;
kernos_operator* c_matrix = nullptr;

}  // namespace

extern "C" {

void cpp_label(kernos_array const* a) {
  kernos::label(Host{}, view<std::uint8_t**>(a[0]), view<int**>(a[1]), {.connectivity = 8});
}
void c_label(kernos_array const* a) {
  kernos_options options{};
  check(kernos_set_integer(&options, "connectivity", 8));
  check(kernos_label(a, a + 1, nullptr, &options));
  kernos_options_free(&options);
}

void cpp_interpolate(kernos_array const* a) {
  kernos::Grid const grid{.origin = {0, 0}, .step = {1, 1}, .size = {4096, 4096}};
  kernos::interpolate_idw(Host{}, view<double**>(a[0]), view<double*>(a[1]), grid,
                          view<double**>(a[2]));
}
void c_interpolate(kernos_array const* a) {
  double const origin[] = {0, 0}, step[] = {1, 1};
  check(kernos_interpolate_grid(a, a + 1, origin, step, a + 2, nullptr));
}

void cpp_match(kernos_array const* a) {
  kernos::match(Host{}, view<std::uint8_t**>(a[0]), view<float**>(a[1]), view<std::int64_t*>(a[2]),
                view<double*>(a[3]));
}
void c_match(kernos_array const* a) { check(kernos_match(a, a + 1, a + 2, a + 3, nullptr)); }

void cpp_fit(kernos_array const* a) {
  predictor.reset();
  forest =
      kernos::fit_forest(Host{}, view<float**>(a[0]), view<int*>(a[1]), {.n_estimators = trees});
}
void c_fit(kernos_array const* a) {
  kernos_options options{};
  check(kernos_set_integer(&options, "n_estimators", trees));
  kernos_forest_free(c_forest);
  check(kernos_forest_fit(a, a + 1, nullptr, &c_forest, &options));
  kernos_options_free(&options);
}

void cpp_predict(kernos_array const* a) {
  if (forest && !predictor) predictor.emplace(Host{}, *forest);
  if (predictor) predictor->predict(Host{}, view<float**>(a[0]), view<std::int64_t*>(a[1]));
}
void c_predict(kernos_array const* a) { check(kernos_forest_predict(c_forest, a, a + 1, nullptr)); }

/// x and y come first, and then the arrays from which the first call makes the operator.
void cpp_product(kernos_array const* a) {
  if (!matrix)
    matrix.emplace(
        Host{}, kernos::commit::OperatorArrays<Host>{
                    a[0].extent[0], a[1].extent[0] / a[6].extent[2], view<int*>(a[2]),
                    view<int*>(a[3]), view<int*>(a[4]), view<float*>(a[5]), view<float***>(a[6])});
  matrix->apply(Host{}, view<double*>(a[0]), view<double*>(a[1]));
}
void c_product(kernos_array const* a) {
  kernos_operator_arrays arrays{};
  arrays.streamlines = a[0].extent[0], arrays.voxels = a[1].extent[0] / a[6].extent[2];
  arrays.ic_streamline = a + 2, arrays.ic_voxel = a + 3, arrays.ic_direction = a + 4;
  arrays.ic_length = a + 5, arrays.ic_tables = a + 6;
  if (c_matrix == nullptr) check(kernos_operator_create(&arrays, &c_matrix));
  check(kernos_operator_apply(c_matrix, a, a + 1));
}

void start() { check(kernos_initialize()); }
void finish() {
  predictor.reset();
  matrix.reset();
  kernos_forest_free(c_forest);
  kernos_operator_free(c_matrix);
  check(kernos_finalize());
}
}
