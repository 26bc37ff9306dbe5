#include "io/tractography/reference_grid.hpp"

#include "core/affine.hpp"

namespace kernos::io {

void Reference::require_same(Path const& file, ImageGrid const& other, bool placed) const {
  auto const difference = detail::describe_difference(other, name, grid, placed);
  require_in(file, difference.empty(), difference);
}

std::int64_t Reference::volumes_of(std::string const& file) const {
  auto const header = read_nifti_header(file);
  require_same(file, header.grid);
  return header.volumes;
}

Array Reference::read_volume(std::string const& file) const {
  if (file.empty()) return {};
  std::int64_t const volumes = volumes_of(file);
  require_in(file, volumes == 1, "has ", volumes, " volumes; expected one");
  auto values = read_nifti(file).values;
  values.reshape({grid.size[2], grid.size[1], grid.size[0]});
  return values;
}

}  // namespace kernos::io
