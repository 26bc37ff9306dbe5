// The only file that includes Kokkos Kernels, whose headers are slow to compile.

#include <KokkosSparse_CrsMatrix.hpp>
#include <KokkosSparse_spmv.hpp>

#include "commit/operator.hpp"

namespace kernos::detail::tracts {

template <class E>
void multiply(E const& exec, SparseMatrix<E> const& matrix, double const* x, double* y) {
  using Device = Kokkos::Device<E, typename E::memory_space>;
  using Crs = KokkosSparse::CrsMatrix<float, int, Device, Kokkos::MemoryUnmanaged, std::size_t>;
  auto const rows = static_cast<int>(matrix.rows());
  std::size_t const entries = matrix.value.size();
  Crs const crs("kernos::commit::matrix", rows, matrix.columns, entries,
                typename Crs::values_type(matrix.value.data(), entries),
                typename Crs::row_map_type(matrix.row_begin.data(), matrix.row_begin.size()),
                typename Crs::index_type(matrix.column.data(), entries));
  Kokkos::View<double const*, Device, Kokkos::MemoryUnmanaged> const in(x, matrix.columns);
  Kokkos::View<double*, Device, Kokkos::MemoryUnmanaged> const out(y, rows);
  if constexpr (spmv_takes_instance) {
    KokkosSparse::spmv(exec, "N", 1.0, crs, in, 0.0, out);
  } else {
    KokkosSparse::spmv("N", 1.0, crs, in, 0.0, out);
  }
}

#define KERNOS_INSTANTIATE(E) \
  template void multiply(E const&, SparseMatrix<E> const&, double const*, double*);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::tracts
