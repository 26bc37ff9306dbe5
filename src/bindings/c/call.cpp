// Statuses, arrays and options, and the start and end of the library.

#include "bindings/c/call.hpp"

#include <atomic>

#include <kernos/config.hpp>

#include "core/floating_point.hpp"
#include "core/start.hpp"

namespace kernos::bindings {
namespace {

thread_local std::string last_error;
std::atomic<int> live_objects = 0;
bool owns_kokkos = false;

int fail(int status, char const* message) noexcept {
  try {
    last_error = message;
  } catch (std::bad_alloc const&) {
    last_error.clear();
  }
  return status;
}

int set(char const* setter, kernos_options* options, char const* name,
        std::function<detail::Value(CCall&)> const& value) {
  return guarded(setter, nullptr, [&](CCall& call) {
    void*& held = call.given("options", options).list;
    std::pair<std::string, detail::Value> entry{call.text("name", name), value(call)};
    if (held == nullptr) held = new NamedValues;
    auto& list = *static_cast<NamedValues*>(held);
    std::erase_if(list, [&](auto const& other) { return other.first == entry.first; });
    list.push_back(std::move(entry));
  });
}

}  // namespace

Counted::Counted() { ++live_objects; }
Counted::~Counted() { --live_objects; }

Place CCall::place(char const* name, int device) const {
  require<DataError>(device >= 0 && device <= KERNOS_HIP, call(), ": ", name, " has the device ",
                     device, "; expected KERNOS_HOST, KERNOS_CUDA or KERNOS_HIP");
  return static_cast<Place>(device);
}

ArrayRef CCall::ref(char const* name, kernos_array const* pointer) const {
  kernos_array const& array = given(name, pointer);
  require<DataError>(
      array.type >= 0 && array.type <= KERNOS_FLOAT64, call(), ": ", name, " has the type ",
      array.type,
      ", which Kernos does not read; expected integers, logicals, or reals of 32 or 64 bits");
  require<DataError>(array.rank >= 0 && array.rank <= ArrayRef::max_rank, call(), ": ", name,
                     " has the rank ", array.rank, "; expected 0 to 4");
  ArrayRef result = row_major_ref(array.data, static_cast<detail::ScalarType>(array.type),
                                  {array.extent, array.extent + array.rank});
  if (std::count(array.stride, array.stride + array.rank, 0) < array.rank)
    std::copy_n(array.stride, array.rank, result.stride.begin());
  return result;
}

ArrayRef CCall::in(char const* name, kernos_array const* array) {
  ArrayRef const checked = ref(name, array);
  return add_input(name, checked, place(name, array->device));
}

ArrayRef CCall::out(char const* name, kernos_array const* array) {
  ArrayRef const checked = ref(name, array);
  return add_output(name, checked, place(name, array->device));
}

int guarded(char const* name, kernos_options const* options,
            std::function<void(CCall&)> const& work) noexcept {
  try {
    detail::DefaultFloatingPoint const arithmetic;
    bool const has_options = options != nullptr && options->list != nullptr;
    CCall call(name, has_options ? *static_cast<NamedValues const*>(options->list) : NamedValues());
    work(call);
    return KERNOS_OK;
  } catch (OptionError const& error) {
    return fail(KERNOS_OPTION_ERROR, error.what());
  } catch (MemoryError const& error) {
    return fail(KERNOS_MEMORY_ERROR, error.what());
  } catch (std::bad_alloc const&) {
    return fail(KERNOS_MEMORY_ERROR, "out of memory");
  } catch (DataError const& error) {
    return fail(KERNOS_DATA_ERROR, error.what());
  } catch (FileError const& error) {
    return fail(KERNOS_FILE_ERROR, error.what());
  } catch (std::exception const& error) {
    return fail(KERNOS_FAILURE, error.what());
  }
}

}  // namespace kernos::bindings

using namespace kernos::bindings;

int kernos_initialize() {
  return guarded("kernos_initialize", nullptr,
                 [](CCall&) { owns_kokkos |= kernos::detail::start_kokkos(); });
}

int kernos_finalize() {
  return guarded("kernos_finalize", nullptr, [](CCall&) {
    require<kernos::Error>(!owns_kokkos || live_objects == 0,
                           "kernos_finalize: ", live_objects.load(),
                           " objects have not been freed");
    if (std::exchange(owns_kokkos, false)) kernos::detail::stop_kokkos();
  });
}

char const* kernos_last_error() { return last_error.c_str(); }
char const* kernos_version() { return KERNOS_VERSION; }

int kernos_set_integer(kernos_options* options, char const* name, int64_t value) {
  return set("kernos_set_integer", options, name, [value](CCall&) { return value; });
}

int kernos_set_real(kernos_options* options, char const* name, double value) {
  return set("kernos_set_real", options, name, [value](CCall&) { return value; });
}

int kernos_set_text(kernos_options* options, char const* name, char const* value) {
  return set("kernos_set_text", options, name,
             [value](CCall& call) { return std::string(call.text("value", value)); });
}

int kernos_set_list(kernos_options* options, char const* name, double const* values,
                    int64_t count) {
  return set("kernos_set_list", options, name, [&](CCall& call) {
    require<kernos::DataError>(count >= 0, call.call(), ": count is ", count);
    return count == 0 ? std::vector<double>()
                      : std::vector(&call.given("values", values), values + count);
  });
}

void kernos_options_free(kernos_options* options) {
  if (options != nullptr) delete static_cast<NamedValues*>(std::exchange(options->list, nullptr));
}
