#include <kernos/label.hpp>

int main(int argc, char** argv) {
  Kokkos::ScopeGuard const kokkos(argc, argv);
  Kokkos::View<int**> const image("image", 64, 64), labels("labels", 64, 64);
  Kokkos::deep_copy(Kokkos::subview(image, 10, Kokkos::ALL), 1);  // one stripe
  return kernos::label(Kokkos::DefaultExecutionSpace(), image, labels) == 1 ? 0 : 1;
}
