#include <iostream>

#include <kernos/kernos.hpp>

#if KERNOS_ENABLE_IO
#include <kernos/io.hpp>
#endif
#ifdef WITH_MPI
#include <kernos/mpi.hpp>
#endif

bool works() {
  Kokkos::DefaultExecutionSpace const exec;
  Kokkos::View<int**> const image("image", 4, 4), labels("labels", 4, 4);
#ifdef WITH_MPI
  auto const count = kernos::mpi::label(MPI_COMM_SELF, exec, image, labels, {.background = 1.0});
#else
  auto const count = kernos::label(exec, image, labels, {.background = 1.0});
#endif
  auto const forest = kernos::fit_forest(exec, image, Kokkos::View<int*>("classes", 4));
#if KERNOS_ENABLE_IO
  kernos::io::save_forest("consumer.h5", forest);
  if (kernos::io::load_forest("consumer.h5") != forest) return false;
#endif
  std::cout << "Kernos " << kernos::build_info().version << " found " << count << " region\n";
  return count == 1 && forest.trees.size() == 100;
}

int main(int argc, char** argv) {
#ifdef WITH_MPI
  MPI_Init(&argc, &argv);
#endif
  Kokkos::initialize(argc, argv);
  bool const right = works();
  Kokkos::finalize();
#ifdef WITH_MPI
  MPI_Finalize();
#endif
  return right ? 0 : 1;
}
