#include "commit/directions.hpp"

namespace kernos::detail::tracts {

template <class E>
Vector<double, E> make_directions(E const& exec, commit::DictionaryOptions const& options) {
  char const* const call = "kernos::commit::Dictionary";
  auto const& given = options.directions;
  Index const n = given.empty() ? options.ndirs : std::ssize(given) / 3;
  require<OptionError>(n >= 1 && n <= 65536 && given.size() % 3 == 0, call, ": there are ", n,
                       " directions; expected 1 to 65536, of three numbers each");
  for (Index i = 0; i < std::ssize(given) / 3; ++i) {
    double const norm = std::hypot(given[3 * i], given[3 * i + 1], given[3 * i + 2]);
    require<DataError>(std::abs(norm - 1) < 1e-4, call, ": direction ", i, " has length ", norm,
                       "; expected a unit vector");
  }
  if (!given.empty()) return upload(exec, "kernos::commit::directions", given);

  auto const directions = allocate<double>(exec, "kernos::commit::directions", 3 * n);
  for_each(
      exec, "kernos::commit::directions", n, KOKKOS_LAMBDA(Index i) {
        double const y = (static_cast<double>(i) + 0.5) / static_cast<double>(n);
        double const radius = std::sqrt(1 - y * y),
                     azimuth = static_cast<double>(i) * pi * (3 - std::sqrt(5.0));
        directions(3 * i) = radius * std::cos(azimuth);
        directions(3 * i + 1) = y;
        directions(3 * i + 2) = radius * std::sin(azimuth);
      });
  return directions;
}

template <class E>
Vector<std::uint16_t, E> make_lookup(E const& exec, Vector<double, E> const& directions) {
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
          if (cosine > most) most = cosine, lookup(cell) = static_cast<std::uint16_t>(i);
        }
      });
  return lookup;
}

#define KERNOS_INSTANTIATE(E)                                                             \
  template Vector<double, E> make_directions(E const&, commit::DictionaryOptions const&); \
  template Vector<std::uint16_t, E> make_lookup(E const&, Vector<double, E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::tracts
