#include "bindings/python/call.hpp"

#include "core/arrays/scalars.hpp"

namespace kernos::bindings {
namespace {

/// NumPy's, CuPy's and PyTorch's scalars and arrays become Python's own, without their axes.
nb::object plain(nb::handle given) {
  if (!nb::hasattr(given, "tolist")) return nb::borrow(given);
  return (nb::cast<int>(nb::getattr(given, "ndim", nb::int_(0))) > 1 ? given.attr("ravel")()
                                                                     : nb::borrow(given))
      .attr("tolist")();
}

std::optional<detail::Value> number_of(nb::handle given) {
  if (PyBool_Check(given.ptr()) != 0) return given.is(Py_True);
  if (std::int64_t whole = 0; nb::try_cast(given, whole, false)) return whole;
  if (std::uint64_t large = 0; nb::try_cast(given, large, false)) return large;
  if (double real = 0; (PyFloat_Check(given.ptr()) != 0 || PyLong_Check(given.ptr()) != 0) &&
                       nb::try_cast(given, real))
    return real;
  return {};
}

std::optional<detail::Value> value_of(nb::handle given) {
  if (auto number = number_of(given)) return number;
  if (nb::isinstance<nb::str>(given)) return nb::cast<std::string>(given);
  auto const own = plain(given);
  if (PySequence_Check(own.ptr()) == 0) return number_of(own);
  std::vector<double> list;
  for (nb::handle const item : own) {
    if (nb::isinstance<nb::str>(item) || !nb::try_cast(item, list.emplace_back())) return {};
  }
  return list;
}

NamedValues values_of(char const* call, nb::dict const& options) {
  NamedValues values;
  for (auto const& [key, given] : options) {
    if (given.is_none()) continue;
    auto name = nb::cast<std::string>(key);
    auto value = value_of(given);
    if (!value) {
      throw detail::OptionTypeError(concat(call, ": ", name, " is ",
                                           detail::excerpt(nb::repr(given).c_str()),
                                           "; expected a number, a text or a list of numbers"));
    }
    values.emplace_back(std::move(name), std::move(*value));
  }
  return values;
}

Place place_of(int device) {
  using namespace nb::device;
  if (device == cuda::value || device == cuda_managed::value) return Place::cuda;
  return device == rocm::value ? Place::hip : Place::host;
}

}  // namespace

Call::Call(char const* name, nb::kwargs given, nb::dict const& options)
    : Arguments(name, values_of(name, options)), given_(std::move(given)) {}

std::pair<ArrayRef, Place> Call::take(char const* name) {
  auto const& held = held_.emplace_back(value<nb::ndarray<nb::ro>>(name));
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
  ArrayRef ref{const_cast<void*>(held.data()), static_cast<detail::ScalarType>(type),
               static_cast<int>(held.ndim())};
  for (int axis = 0; axis < ref.rank; ++axis) {
    ref.extent[axis] = static_cast<std::int64_t>(held.shape(axis));
    ref.stride[axis] = held.stride(axis);
  }
  Place const where = place_of(held.device_type());
  if (where != Place::host) gpus_.emplace_back(name, held.device_id());
  return {ref, where};
}

ArrayRef Call::in(char const* name) {
  if (!has(name)) return {};
  auto const [ref, place] = take(name);
  return add_input(name, ref, place);
}

/// The package has seen that it is writable.
ArrayRef Call::out(char const* name) {
  if (!has(name)) return {};
  auto const [ref, place] = take(name);
  return add_output(name, ref, place);
}

nb::handle Call::function(char const* name) const {
  return has(name) ? value<nb::callable>(name) : nb::handle();
}

void Call::run_checked(std::function<void(Poll const&)> const& work) const {
  thread->run([&](Poll const& poll) {
    int const own = gpus_.empty() ? 0 : backend().gpu_number();
    for (auto const& [name, gpu] : gpus_) {
      require<DataError>(gpu == own, call(), ": ", name, " is on GPU ", gpu,
                         ", but Kernos uses GPU ", own, "; KOKKOS_DEVICE_ID chooses it");
    }
    work(poll);
  });
}

Backend const& chosen_backend(Call const& call) {
  auto const name = call.value<std::string>("backend");
  return name.empty() ? runtime::backends().front()
                      : runtime::backend_named(concat(call.call(), ": backend"), name);
}

nb::object to_numpy(detail::Array array) {
  auto owned = std::make_unique<detail::Array>(std::move(array));
  nb::capsule const owner(owned.get(),
                          [](void* held) noexcept { delete static_cast<detail::Array*>(held); });
  auto const& kept = *owned.release();
  std::vector<std::size_t> const shape(kept.shape().begin(), kept.shape().end());
  auto const type = detail::visit_scalar(kept.type(), []<class T>(T) { return nb::dtype<T>(); });
  return nb::ndarray<nb::numpy>(kept.data(), shape.size(), shape.data(), owner, nullptr, type)
      .cast();
}

void publish_rows(nb::module_& module, char const* name, std::vector<detail::Option> const& rows) {
  nb::list table;
  for (auto const& row : rows) {
    auto const& about = row.about;
    table.append(nb::make_tuple(
        about.name, row.get(),
        concat(about.help, about.choices != nullptr ? " [" + row.placeholder() + "]" : "")));
  }
  module.attr("tables")[name] = table;
}

}  // namespace kernos::bindings
