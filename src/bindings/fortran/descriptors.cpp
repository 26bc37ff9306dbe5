// Fortran's arrays as the C interface's: kernos_view of the module.

#include <algorithm>
#include <array>

#include <kernos/kernos.h>

#include "found/iso_fortran_binding.hpp"

#define _Bool bool  // GCC's header names the C type
#include KERNOS_ISO_FORTRAN_BINDING

namespace {

/// -1, which every call refuses, for a type that is no number of Kernos's.
int type_of(CFI_cdesc_t const& array) {
  std::array<std::pair<CFI_type_t, int>, 7> const types{{{CFI_type_Bool, KERNOS_UINT8},
                                                         {CFI_type_int8_t, KERNOS_INT8},
                                                         {CFI_type_int16_t, KERNOS_INT16},
                                                         {CFI_type_int32_t, KERNOS_INT32},
                                                         {CFI_type_int64_t, KERNOS_INT64},
                                                         {CFI_type_float, KERNOS_FLOAT32},
                                                         {CFI_type_double, KERNOS_FLOAT64}}};
  for (auto const& [theirs, ours] : types) {
    if (array.type == theirs) return ours;
  }
#ifdef CFI_type_Logical
  // The standard has no code for a default logical. This compiler's has the kind above the type.
  if (array.type == CFI_type_Logical + (4 << CFI_type_kind_shift)) return KERNOS_INT32;
#endif
  return -1;
}

}  // namespace

extern "C" kernos_array kernos_fortran_view(CFI_cdesc_t const* array, int const* device) {
  kernos_array view{array->base_addr,
                    type_of(*array),
                    device != nullptr ? *device : KERNOS_HOST,
                    array->rank,
                    {},
                    {}};
  auto const bytes = static_cast<CFI_index_t>(std::max<std::size_t>(array->elem_len, 1));
  for (int axis = 0; axis < std::min(view.rank, 4); ++axis) {
    view.extent[axis] = array->dim[axis].extent;
    view.stride[axis] = array->dim[axis].sm / bytes;
    if (array->dim[axis].sm % bytes != 0) view.type = -1;
  }
  return view;
}
