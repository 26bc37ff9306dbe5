#pragma once

#include <cstdlib>
#include <filesystem>

/// A job's folder of recorded results, which may be absent.
inline std::filesystem::path reference_data(char const* job) {
  char const* const given = std::getenv("KERNOS_REFERENCE_DATA");
  return std::filesystem::path(given != nullptr ? given : KERNOS_DEFAULT_DATA) / job;
}
