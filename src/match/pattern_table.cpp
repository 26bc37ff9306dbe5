// Copies the patterns' window to float64, and builds the filter's float32 table from it. Each
// column is centred on the middle of its range, and all are scaled by one power of two. Queries are
// treated alike, so the order of the distances is kept.

#include "match/pattern_table.hpp"

#include "core/parallel/team.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {
namespace {

template <class E>
void find_centre(E const& exec, PatternTable<E> const& table) {
  constexpr int threads = Tuning<E>::centre_threads;
  using Workers = Team<E, threads>;
  for_each_team<threads>(
      exec, "kernos::match::centre", table.window, 0, KOKKOS_LAMBDA(Workers & team) {
        double low = infinity, high = -infinity;
        team.each(table.count, [&](Index j) {
          double const value = table.exact(j * table.window + team.item());
          low = min(low, value);
          high = max(high, value);
        });
        double const middle = team.min(low) / 2 - team.min(-high) / 2;
        if (team.leader()) table.centre(team.item()) = middle;
      });
}

/// Returns the largest squared norm.
template <class E>
double fill_filter(E const& exec, PatternTable<E> const& table) {
  return -min_of<double>(
      exec, "kernos::match::filter_table", table.tiles * tile_patterns, KOKKOS_LAMBDA(Index j) {
        float* const entry =
            &table.filter(j / tile_patterns * table.tile_floats() + j % tile_patterns);
        double norm2 = 0;
        for (Index d = 0; d < table.terms; ++d) {
          bool const real = j < table.count && d < table.window;
          double const value =
              real ? table.normalised(table.exact(j * table.window + d), static_cast<int>(d)) : 0;
          entry[d * tile_patterns] = static_cast<float>(-2 * value);
          norm2 += square(value);
        }
        entry[Index{table.terms} * tile_patterns] =
            static_cast<float>(j < table.count ? norm2 : infinity);
        return -norm2;
      });
}

}  // namespace

template <class E>
PatternTable<E> make_table(E const& exec, ArrayRef const& patterns, int start, int end) {
  PatternTable<E> table;
  int const window = end - start;
  table.count = patterns.extent[0];
  table.tiles = ceil_div(table.count, tile_patterns);
  table.start = start;
  table.window = window;
  table.terms = is_gpu<E> ? max(4, window + window % 2) : window;
  table.exact = allocate<double>(exec, "kernos::match::patterns", table.count * window);
  table.centre = allocate<double>(exec, "kernos::match::centre", window);
  table.filter =
      allocate<float>(exec, "kernos::match::filter_table", table.tiles * table.tile_floats());

  Index const bad = find_first(
      exec, "kernos::match::read_patterns", length(table.exact), KOKKOS_LAMBDA(Index i) {
        table.exact(i) = element<double>(patterns, i / window, start + i % window);
        return !is_finite(table.exact(i));
      });
  require<DataError>(bad < 0, "kernos::match: pattern ", bad / window, " is not finite in column ",
                     start + bad % window);

  find_centre(exec, table);
  double const spread = -min_of<double>(
      exec, "kernos::match::spread", length(table.exact),
      KOKKOS_LAMBDA(Index i) { return -std::abs(table.exact(i) - table.centre(i % window)); });
  table.scale = spread > 0 ? std::ldexp(1.0, -clamp(std::ilogb(spread) + 1, -1000, 1000)) : 1;
  table.radius = std::sqrt(fill_filter(exec, table));
  return table;
}

#define KERNOS_INSTANTIATE(E) \
  template PatternTable<E> make_table(E const&, ArrayRef const&, int, int);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match
