// What stands in for Kernos::io in a build that leaves it out.

#include <kernos/io.hpp>

namespace kernos::io {
namespace {

[[noreturn]] void absent(std::filesystem::path const& file) {
  throw FileError(file.string() + ": this Kernos was built without files (Kernos_ENABLE_IO=OFF)");
}

}  // namespace

Forest load_forest(std::filesystem::path const& file) { absent(file); }
void save_forest(std::filesystem::path const& file, Forest const&) { absent(file); }
void export_forest(std::filesystem::path const& file, Forest const&) { absent(file); }

}  // namespace kernos::io
