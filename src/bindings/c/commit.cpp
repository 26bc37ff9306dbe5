#include "runtime/commit.hpp"

#include "bindings/c/call.hpp"

using namespace kernos;
using namespace kernos::bindings;

struct kernos_operator : Kept<runtime::Operator> {};

int kernos_operator_create(kernos_operator_arrays const* arrays, kernos_operator** a) {
  return guarded("kernos_operator_create", nullptr, [&](CCall& call) {
    call.create("a", a, [&] {
      auto const& from = call.given("arrays", arrays);
      std::array const given{from.ic_streamline, from.ic_voxel,   from.ic_direction, from.ic_length,
                             from.ic_tables,     from.ec_voxel,   from.ec_direction, from.ec_tables,
                             from.iso_voxel,     from.iso_tables, from.position};
      std::array<ArrayRef, given.size()> lists;
      for (std::size_t i = 0; i < lists.size(); ++i)
        lists[i] = call.optional_in(runtime::operator_arrays[i], given[i]);
      return runtime::make_operator(call.backend(), from.streamlines, from.voxels, lists);
    });
  });
}

int64_t kernos_operator_rows(kernos_operator const* a) {
  return a != nullptr ? a->object->rows : 0;
}

int64_t kernos_operator_columns(kernos_operator const* a) {
  return a != nullptr ? a->object->columns : 0;
}

int kernos_operator_apply(kernos_operator const* a, kernos_array const* x, kernos_array const* y) {
  return guarded("kernos_operator_apply", nullptr, [&](CCall& call) {
    auto const& matrix = call.object("the operator", a);
    auto const in = call.in("x", x);
    matrix.apply(in, call.out("y", y), false);
  });
}

int kernos_operator_apply_transpose(kernos_operator const* a, kernos_array const* y,
                                    kernos_array const* x) {
  return guarded("kernos_operator_apply_transpose", nullptr, [&](CCall& call) {
    auto const& matrix = call.object("the operator", a);
    auto const in = call.in("y", y);
    matrix.apply(in, call.out("x", x), true);
  });
}

int kernos_operator_solve(kernos_operator const* a, kernos_array const* y,
                          kernos_array const* confidence, kernos_array const* x,
                          kernos_options const* options) {
  return guarded("kernos_operator_solve", options, [&](CCall& call) {
    auto const& matrix = call.object("the operator", a);
    auto const signal = call.in("y", y), weights = call.optional_in("confidence", confidence);
    matrix.solve(signal, weights, call.out("x", x), call.options<commit::SolverOptions>());
  });
}

void kernos_operator_free(kernos_operator* a) { delete a; }
