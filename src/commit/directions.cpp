#include "commit/directions.hpp"

namespace kernos::detail::commit {

std::vector<double> generate_directions(int n) {
  std::vector<double> directions;
  for (int i = 0; i < n; ++i) {
    double const y = (i + 0.5) / n, radius = std::sqrt(1 - y * y);
    double const azimuth = i * pi * (3 - std::sqrt(5.0));
    directions.insert(directions.end(),
                      {radius * std::cos(azimuth), y, radius * std::sin(azimuth)});
  }
  return directions;
}

template <class E>
Vector<std::uint16_t, E> make_lookup(E const& exec, std::vector<double> const& table) {
  auto const directions = upload(exec, "kernos::commit::directions", table);
  auto const lookup =
      allocate<std::uint16_t>(exec, "kernos::commit::lookup", Index{degrees} * degrees);
  for_each(
      exec, "kernos::commit::lookup", length(lookup), KOKKOS_LAMBDA(Index cell) {
        Index const row = cell / degrees;
        double const polar = static_cast<double>(row) * (pi / 180),
                     azimuth = static_cast<double>(cell % degrees) * (pi / 180);
        Vec3 const d{std::sin(polar) * std::cos(azimuth), std::sin(polar) * std::sin(azimuth),
                     std::cos(polar)};
        double most = -1;
        for (Index i = 0; 3 * i < length(directions); ++i) {
          double const cosine =
              std::abs(dot(d, {directions(3 * i), directions(3 * i + 1), directions(3 * i + 2)}));
          if (cosine > most) {
            most = cosine;
            lookup(cell) = static_cast<std::uint16_t>(i);
          }
        }
      });
  fence(exec, "kernos::commit::lookup");
  return lookup;
}

#define KERNOS_INSTANTIATE(E) \
  template Vector<std::uint16_t, E> make_lookup(E const&, std::vector<double> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit
