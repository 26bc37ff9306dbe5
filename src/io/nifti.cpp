#include "io/nifti.hpp"

#include <kernos/config.hpp>

#if KERNOS_ENABLE_NIFTI
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <map>

#include <nifti2_io.h>

#include "core/scalars.hpp"

namespace kernos::io {
namespace {

using Header = std::unique_ptr<nifti_image, decltype(&nifti_image_free)>;
using Stream = std::unique_ptr<znzptr, void (*)(znzFile)>;

/// The library prints its own complaints, so the header is checked before it converts one.
template <class Raw>
Header convert(Raw const& raw, int version, int (*looks_good)(Raw const*),
               nifti_image* (*to_image)(Raw, char const*)) {
  Raw native = raw;
  if (native.sizeof_hdr != sizeof(Raw)) swap_nifti_header(&native, version);
  bool const usable = native.sizeof_hdr == sizeof(Raw) && native.magic[1] == '+' &&
                      looks_good(&native) != 0 && native.datatype > DT_BINARY;
  return {usable ? to_image(raw, nullptr) : nullptr, nifti_image_free};
}

Header read_header(Path const& file, znzFile stream) {
  nifti_set_debug_level(0);
  nifti_1_header first{};
  nifti_2_header second{};
  auto const bytes = static_cast<std::int64_t>(znzread(&second, 1, sizeof second, stream));
  std::memcpy(&first, &second, sizeof first);
  Header header = convert(first, 1, nifti_hdr1_looks_good, nifti_convert_n1hdr2nim);
  if (!header) header = convert(second, 2, nifti_hdr2_looks_good, nifti_convert_n2hdr2nim);
  require_in(file, header && bytes >= static_cast<std::int64_t>(sizeof first),
             "has no valid header; expected a NIfTI image (.nii or .nii.gz)");
  return header;
}

ScalarType type_of(Path const& file, int datatype) {
  std::map<int, ScalarType> const types{
      {DT_UINT8, ScalarType::u8},   {DT_INT8, ScalarType::i8},    {DT_UINT16, ScalarType::u16},
      {DT_INT16, ScalarType::i16},  {DT_UINT32, ScalarType::u32}, {DT_INT32, ScalarType::i32},
      {DT_UINT64, ScalarType::u64}, {DT_INT64, ScalarType::i64},  {DT_FLOAT32, ScalarType::f32},
      {DT_FLOAT64, ScalarType::f64}};
  require_in(file, types.contains(datatype), "holds ", nifti_datatype_string(datatype),
             " voxels; expected integers or real numbers");
  return types.at(datatype);
}

ImageGrid grid_of(nifti_image const& header) {
  auto const extent = [&](int axis) { return axis <= header.ndim ? header.dim[axis] : 1; };
  ImageGrid grid{{extent(1), extent(2), extent(3)},
                 {std::abs(header.dx), std::abs(header.dy), std::abs(header.dz)}};
  auto const& affine = header.sform_code > 0 ? header.sto_xyz : header.qto_xyz;
  for (int i = 0; i < 12; ++i) grid.affine[i] = affine.m[i / 4][i % 4];
  return grid;
}

}  // namespace

// The voxels are read here, not by nifti_image_load, which would turn each NaN into 0.
Image read_nifti(Path const& file) {
  open_input(file);
  Stream const stream(znzopen(file.c_str(), "rb", 1), [](znzFile opened) { Xznzclose(&opened); });
  require_in(file, stream != nullptr, "cannot be read");
  Header const header = read_header(file, stream.get());
  ImageGrid const grid = grid_of(*header);
  ScalarType const type = type_of(file, header->datatype);

  double claimed = header->nbyper;
  for (int axis = 1; axis <= header->ndim; ++axis)
    claimed *= static_cast<double>(header->dim[axis]);
  constexpr double best_compression = 1032;  // of gzip
  bool whole = claimed <= best_compression * static_cast<double>(file_size(file));
  Array stored;
  if (whole) {
    stored = Array(type, {header->nvox / (grid.size[0] * grid.size[1] * grid.size[2]), grid.size[2],
                          grid.size[1], grid.size[0]});
    whole = znzseek(stream.get(), header->iname_offset, SEEK_SET) >= 0 &&
            znzread(stored.data(), 1, stored.bytes(), stream.get()) == stored.bytes();
  }
  require_in(file, whole, "is cut off or damaged; its header promises ", claimed,
             " bytes of voxels");
  if (header->swapsize > 1 && header->byteorder != nifti_short_order())
    nifti_swap_Nbytes(stored.size(), header->swapsize, stored.data());

  bool const scaled = header->scl_slope != 0 && std::isfinite(header->scl_slope);
  double const slope = scaled ? header->scl_slope : 1, intercept = scaled ? header->scl_inter : 0;
  if (type == ScalarType::f32 && slope == 1 && intercept == 0) return {grid, std::move(stored)};
  Array values(ScalarType::f32, stored.shape());
  detail::visit_scalar(type, [&]<class T>(T) {
    std::ranges::transform(stored.as<T>(), values.as<float>().begin(), [&](T x) {
      return static_cast<float>(static_cast<double>(x) * slope + intercept);
    });
  });
  return {grid, std::move(values)};
}

void write_nifti(PendingFile const& file, Image const& image) {
  auto const& grid = image.grid;
  std::array<std::int64_t, 8> const dims{
      4, grid.size[0], grid.size[1], grid.size[2], image.values.shape().front(), 1, 1, 1};
  std::unique_ptr<nifti_1_header, decltype(&std::free)> const header(
      nifti_make_new_n1_header(dims.data(), DT_FLOAT32), std::free);
  header->vox_offset = sizeof(nifti_1_header) + 4;
  header->sform_code = NIFTI_XFORM_SCANNER_ANAT;
  header->xyzt_units = NIFTI_UNITS_MM;
  for (int i = 0; i < 3; ++i) header->pixdim[i + 1] = static_cast<float>(grid.voxel_size[i]);
  std::array const rows{+header->srow_x, +header->srow_y, +header->srow_z};
  for (int i = 0; i < 12; ++i) rows[i / 4][i % 4] = static_cast<float>(grid.affine[i]);
  std::string content(reinterpret_cast<char const*>(header.get()), sizeof(nifti_1_header));
  content.append(4, '\0').append(reinterpret_cast<char const*>(image.values.data()),
                                 image.values.bytes());
  file.write(content);
}

}  // namespace kernos::io
#else
namespace kernos::io {

Image read_nifti(Path const& file) {
  throw FileError(file.string() + ": this Kernos was built without NIfTI");
}
void write_nifti(PendingFile const& file, Image const& /*image*/) { read_nifti(file.target()); }

}  // namespace kernos::io
#endif
