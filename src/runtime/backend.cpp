#include "core/arch/gpus.hpp"
#include "core/text.hpp"
#include "runtime/dispatch.hpp"

namespace kernos::runtime {
namespace {

using detail::concat;

detail::Gpu gpu_of(Backend const& backend) {
  return with_space(backend, [](auto const& exec) { return detail::gpu_of(exec); });
}

std::vector<Backend> list_backends() {
  std::vector<Backend> list;
  auto const add = [&](char const* space) {
    auto const name = detail::lower_case(space);
    Place const place = name == "cuda" ? Place::cuda : name == "hip" ? Place::hip : Place::host;
    list.push_back({name, place, static_cast<int>(list.size())});
  };
#define KERNOS_ADD(E) add(E::name());
  KERNOS_FOR_EACH_SPACE(KERNOS_ADD)
#undef KERNOS_ADD
  return list;
}

}  // namespace

char const* describe(Place place) {
  return std::array{"the host", "a CUDA GPU", "a HIP GPU"}.at(static_cast<std::size_t>(place));
}

int Backend::threads() const {
  return place == Place::host
             ? with_space(*this, [](auto const& exec) { return exec.concurrency(); })
             : 1;
}

std::string Backend::description() const {
  return place == Place::host ? concat(threads(), threads() == 1 ? " thread" : " threads")
                              : gpu_of(*this).name;
}

int Backend::gpu_number() const { return gpu_of(*this).number; }

std::string Backend::gpu_address() const { return gpu_of(*this).bus_address; }

Transfers Backend::transfers() const {
  return with_space(*this, [](auto const& exec) { return Transfers::to(exec); });
}

std::vector<Backend> const& backends() {
  static auto const list = list_backends();
  return list;
}

Backend const& backend_named(std::string_view source, std::string_view name) {
  std::string built;
  for (auto const& backend : backends()) {
    if (backend.name == name) return backend;
    built += (built.empty() ? "" : ", ") + backend.name;
  }
  throw OptionError(concat(source, " is ", name, "; this Kernos was built for ", built));
}

Backend const* backend_at(Place place) {
  auto const found = std::ranges::find(backends(), place, &Backend::place);
  return found == backends().end() ? nullptr : &*found;
}

void require_started() {
  detail::require<Error>(Kokkos::is_initialized(), "kernos: Kokkos is not initialised");
}

}  // namespace kernos::runtime
