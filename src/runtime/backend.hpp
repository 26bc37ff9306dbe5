#pragma once

// The back ends as run-time values. See README.md in this folder.

#include "core/arrays/transfers.hpp"

namespace kernos::runtime {

using detail::Array;
using detail::ArrayRef;
using detail::ScalarType;
using detail::Shape;
using detail::Transfers;

/// Where arrays lie, in the order of kernos.h's devices.
enum class Place { host, cuda, hip };

/// Such as "the host".
char const* describe(Place place);

struct Backend {
  std::string name;  // such as "openmp"
  Place place;
  int index;  // in backends()

  // These need Kokkos to be running.

  /// The host threads that it computes on; 1 for a GPU.
  int threads() const;
  /// Such as "16 threads", or a GPU's name.
  std::string description() const;
  int gpu_number() const;
  /// What tells its GPU from the others of the host; empty on a CPU.
  std::string gpu_address() const;
  /// For arrays on the host.
  Transfers transfers() const;
};

/// Those built, the best first.
std::vector<Backend> const& backends();

/// Throws an OptionError, which begins with `source`, unless it is built.
Backend const& backend_named(std::string_view source, std::string_view name);

/// The best for arrays there, or null if none is built.
Backend const* backend_at(Place place);

/// Throws an Error unless Kokkos is running.
void require_started();

}  // namespace kernos::runtime
