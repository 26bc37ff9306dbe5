#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings/arguments.hpp"
#include "bindings/python/runtime.hpp"

namespace kernos::detail::bindings {

namespace nb = nanobind;

/// One call from Python. Its arrays and options come by name, so that an error can name them.
class Call : public Arguments {
 public:
  Call(char const* name, nb::kwargs given) : Arguments(name), given_(std::move(given)) {}

  bool has(char const* name) const { return given_.contains(name) && !given_[name].is_none(); }

  /// Leaves the value as it is if the option is missing or None.
  template <class T>
  void read(char const* name, T& value) const {
    if (has(name) && !nb::try_cast(given_[name], value)) {
      auto const text = concat(call(), ": ", name, " is ", nb::repr(given_[name]).c_str(),
                               ", which has the wrong type or is out of range");
      throw nb::type_error(text.c_str());
    }
  }

  /// The place of a text option among the choices.
  template <class Enum>
  Enum choice(char const* name, std::vector<std::string> const& choices, Enum usual) const {
    if (!has(name)) return usual;
    std::string text, expected;
    read(name, text);
    for (std::size_t i = 0; i < choices.size(); ++i) {
      if (choices[i] == text) return static_cast<Enum>(i);
      expected += (i > 0 ? " or " : "") + choices[i];
    }
    throw OptionError(concat(call(), ": ", name, " is '", text, "'; expected ", expected));
  }

  /// Not given, if it is missing or None. The package has made every output writable.
  ArrayRef array(char const* name) {
    if (!has(name)) return {};
    auto& held = held_.emplace_back();
    read(name, held);
    auto const [code, bits, lanes] = held.dtype();
    auto const is = [own = code](nb::dlpack::dtype_code kind) {
      return own == static_cast<int>(kind);
    };
    using enum nb::dlpack::dtype_code;
    require<DataError>(
        lanes == 1 && bits <= 64 && (is(Int) || is(UInt) || is(Bool) || (is(Float) && bits >= 32)),
        call(), ": ", name, " must hold integers, float32 or float64");
    int const type =
        is(Float) ? 8 + (bits > 32) : 2 * ((bits > 8) + (bits > 16) + (bits > 32)) + is(Int);
    require<DataError>(held.ndim() <= ArrayRef::max_rank, call(), ": ", name, " has ", held.ndim(),
                       " axes");
    ArrayRef ref{const_cast<void*>(held.data()), static_cast<ScalarType>(type),
                 static_cast<int>(held.ndim())};
    for (int axis = 0; axis < ref.rank; ++axis)
      ref.extent[axis] = static_cast<std::int64_t>(held.shape(axis)),
      ref.stride[axis] = held.stride(axis);
    Place const where = place_of(held.device_type());
    if (where != Place::host) gpus_.emplace_back(name, held.device_id());
    return add(name, ref, where);
  }

  /// Calls work(backend, poll) on Kokkos's thread.
  template <class Work>
  void run(Work const& work) const {
    runtime->run([&](Runtime::Poll const& poll) {
      Backend const& chosen = backend();
      for (auto const& [name, gpu] : gpus_) {
        require<DataError>(gpu == chosen.device(), call(), ": ", name, " is on GPU ", gpu,
                           ", but Kernos uses GPU ", chosen.device(),
                           "; KOKKOS_DEVICE_ID chooses it");
      }
      work(chosen, poll);
    });
  }

  std::shared_ptr<Runtime> runtime = Runtime::get();

 private:
  static Place place_of(int device) {
    using namespace nb::device;
    if (device == cuda::value || device == cuda_managed::value) return Place::cuda;
    return device == rocm::value ? Place::hip : Place::host;
  }

  nb::kwargs given_;
  std::vector<nb::ndarray<nb::ro>> held_;
  std::vector<std::pair<char const*, int>> gpus_;
};

void bind_forests(nb::module_& module);

}  // namespace kernos::detail::bindings
