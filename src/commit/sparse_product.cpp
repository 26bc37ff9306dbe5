// The only file that includes Kokkos Kernels, whose headers are slow to compile.

#ifndef __clang__
#pragma GCC diagnostic ignored \
    "-Wmaybe-uninitialized"  // of a member that Kokkos Kernels 3.4 never reads
#endif

#include <KokkosSparse_CrsMatrix.hpp>
#include <KokkosSparse_spmv.hpp>

#include "commit/operator.hpp"

namespace kernos::detail::commit {

template <class E, class Real>
void multiply(E const& exec, SparseMatrix<typename E::memory_space> const& matrix, Real const* x,
              Real* y) {
  using Device = Kokkos::Device<E, typename E::memory_space>;
  using Crs = KokkosSparse::CrsMatrix<float, int, Device, Kokkos::MemoryUnmanaged, int>;
  using In = Kokkos::View<Real const*, Device, Kokkos::MemoryUnmanaged>;
  using Out = Kokkos::View<Real*, Device, Kokkos::MemoryUnmanaged>;
  auto const entries = static_cast<int>(matrix.value.size());
  if (entries == 0) return;
  Crs const crs("kernos::commit::matrix", matrix.rows(), matrix.columns, entries,
                typename Crs::values_type(matrix.value.data(), entries),
                typename Crs::row_map_type(matrix.row_begin.data(), matrix.row_begin.size()),
                typename Crs::index_type(matrix.column.data(), entries));
  In const in(x, matrix.columns);
  Out const out(y, matrix.rows());
#if KERNOS_HAS_GPU
  // A vendor's library would analyse the matrix and allocate at every call.
  KokkosSparse::SPMVHandle<E, Crs, In, Out> handle(KokkosSparse::SPMV_NATIVE);
  handle.force_static_schedule = true;
  if (entries / matrix.rows() >= 24) handle.vector_length = 16;  // twice its choice, and faster
  KokkosSparse::spmv(exec, &handle, "N", Real{1}, crs, in, Real{0}, out);
#else
  if constexpr (spmv_takes_instance) {
    KokkosSparse::spmv(exec, "N", Real{1}, crs, in, Real{0}, out);
  } else {
    KokkosSparse::spmv("N", Real{1}, crs, in, Real{0}, out);
  }
#endif
}

#define KERNOS_INSTANTIATE(E)                                                                   \
  template void multiply(E const&, SparseMatrix<E::memory_space> const&, float const*, float*); \
  template void multiply(E const&, SparseMatrix<E::memory_space> const&, double const*, double*);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit
