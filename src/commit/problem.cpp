#include "commit/problem.hpp"

#include "commit/directions.hpp"
#include "core/packing.hpp"

namespace kernos::detail::tracts {
namespace {

constexpr Index max_volumes = 4096;

/// A peak counts if it has at least this share of the length of the voxel's largest.
constexpr double peak_threshold = 0.1;

template <class E>
struct Scheme {
  Vector<double const, E> rows;  // [volume, 4]
  double b0_thr;

  KOKKOS_FUNCTION Index volumes() const { return length(rows) / 4; }
  KOKKOS_FUNCTION double b(Index s) const { return rows(4 * s + 3); }
  KOKKOS_FUNCTION bool is_b0(Index s) const { return b(s) <= b0_thr; }
  KOKKOS_FUNCTION Vec3 gradient(Index s) const {
    return {rows(4 * s), rows(4 * s + 1), rows(4 * s + 2)};
  }

  KOKKOS_FUNCTION bool valid(Index s) const {
    double const norm2 = dot(gradient(s), gradient(s));
    return b(s) >= 0 && is_finite(b(s)) && (is_b0(s) || (norm2 > 0 && is_finite(norm2)));
  }

  /// The signal of a compartment along u: a stick if d_perp is 0, and a ball if it equals d_par.
  KOKKOS_FUNCTION double response(Index s, Vec3 const& u, double d_par, double d_perp) const {
    if (is_b0(s)) return 1;
    double const cosine2 = square(dot(gradient(s), u)) / dot(gradient(s), gradient(s));
    return std::exp(-b(s) * (d_perp + (d_par - d_perp) * cosine2));
  }
};

struct Diffusivity {
  double along, across;
};

/// Gives the block a table for each compartment, divided by the norm of its first direction's row.
/// Returns the last such norm.
template <class E>
double add_responses(E const& exec, Scheme<E> const& scheme, Vector<double, E> const& directions,
                     std::vector<Diffusivity> const& compartments, Block<E>& block) {
  Index const samples = scheme.volumes(), pitch = round_up(samples, sample_padding);
  block.tables = static_cast<int>(compartments.size());
  block.directions = static_cast<int>(length(directions) / 3);
  Index const table_size = block.directions * pitch;
  block.responses = allocate<float>(exec, "kernos::commit::responses", block.tables * table_size);
  double norm = 1;
  float* table = block.responses.data();
  for (Diffusivity const d : compartments) {
    auto const response = KOKKOS_LAMBDA(Index o, Index s) {
      return scheme.response(s, {directions(3 * o), directions(3 * o + 1), directions(3 * o + 2)},
                             d.along, d.across);
    };
    // One thread sums, so that the tables do not depend on the number of threads.
    norm = std::sqrt(sum_of<double>(
        exec, "kernos::commit::response_norm", 1, KOKKOS_LAMBDA(Index) {
          double sum = 0;
          for (Index s = 0; s < samples; ++s) sum += square(response(0, s));
          return sum;
        }));
    require<OptionError>(norm > 0, fit_call, ": a diffusivity of ", d.along,
                         " leaves no signal; expected mm^2/s, and b in s/mm^2");
    for_each(
        exec, "kernos::commit::responses", table_size, KOKKOS_LAMBDA(Index i) {
          table[i] =
              i % pitch < samples ? static_cast<float>(response(i / pitch, i % pitch) / norm) : 0;
        });
    table += table_size;
  }
  return norm;
}

/// The fitted voxels' signal, divided by the mean of their unweighted volumes.
template <class E>
Vector<double, E> read_signal(E const& exec, ArrayRef const& dwi, Scheme<E> const& scheme,
                              Vector<std::uint32_t, E> const& voxels) {
  auto const image = packed<float>(exec, "kernos::commit::dwi", dwi);
  Index const samples = scheme.volumes(), volume = length(image) / samples;
  auto const y = allocate<double>(exec, "kernos::commit::signal", length(voxels) * samples);
  Index const bad = find_first(
      exec, "kernos::commit::signal", length(voxels), KOKKOS_LAMBDA(Index v) {
        float const* const own = &image(voxels(v));
        double sum = 0, count = 0;
        bool finite = true;
        for (Index s = 0; s < samples; ++s) {
          finite &= is_finite(own[s * volume]);
          if (scheme.is_b0(s)) sum += own[s * volume], ++count;
        }
        auto const scale = static_cast<float>(count == 0 ? 1 : sum > 0 ? count / sum : 0);
        for (Index s = 0; s < samples; ++s) y(v * samples + s) = own[s * volume] * scale;
        return !finite;
      });
  if (bad < 0) return y;
  Index const voxel = read_element(exec, voxels, bad), row = voxel / dwi.extent[3];
  throw DataError(concat(fit_call, ": dwi is not finite in voxel (", voxel % dwi.extent[3], ", ",
                         row % dwi.extent[2], ", ", row / dwi.extent[2],
                         "); expected a number in every voxel that a streamline crosses"));
}

template <class E>
struct Peaks {
  Vector<float const, E> image;
  Index volume;
  Vector<std::uint32_t, E> voxels;
  std::array<Vec3, 3> axes;  // of the image, in the peaks' frame

  KOKKOS_FUNCTION Vec3 peak(Index v, Index k) const {
    float const* const x = &image(3 * k * volume + voxels(v));
    Vec3 const p{x[0], x[volume], x[2 * volume]};
    return is_finite(dot(p, p)) ? p : Vec3{};
  }

  /// Calls visit(direction along the image axes) for each peak of the voxel that counts.
  template <class Visit>
  KOKKOS_FUNCTION void each(Index v, Visit const& visit) const {
    Index const count = length(image) / volume / 3;
    double largest2 = 0;
    for (Index k = 0; k < count; ++k) largest2 = greater(largest2, dot(peak(v, k), peak(v, k)));
    for (Index k = 0; k < count; ++k) {
      Vec3 const p = peak(v, k);
      if (dot(p, p) > 0 && dot(p, p) >= square(peak_threshold) * largest2)
        visit(Vec3{dot(axes[0], p), dot(axes[1], p), dot(axes[2], p)});
    }
  }
};

template <class E>
Block<E> zeppelin_entries(E const& exec, DictionaryOn<E> const& dictionary, ArrayRef const& given,
                          bool in_world_space, Vector<std::uint32_t, E> const& voxels) {
  Peaks<E> peaks{packed<float>(exec, "kernos::commit::peaks", given),
                 given.size() / given.extent[0],
                 voxels,
                 {}};
  auto const& m = dictionary.grid.affine;
  for (int d = 0; d < 3; ++d) {
    double const norm = std::hypot(m[d], m[4 + d], m[8 + d]);
    for (int i = 0; i < 3; ++i) peaks.axes[d][i] = in_world_space ? m[4 * i + d] / norm : i == d;
  }
  auto const entries = offsets_of(
      exec, "kernos::commit::peak_offsets", length(voxels), KOKKOS_LAMBDA(Index v) {
        Index count = 0;
        peaks.each(v, [&](Vec3 const&) { ++count; });
        return count;
      });
  Block<E> block;
  block.voxel_begin = entries.begin;
  block.direction = allocate<std::uint16_t>(exec, "kernos::commit::peak_direction", entries.total);
  auto const lookup = dictionary.lookup;
  for_each(
      exec, "kernos::commit::peak_direction", length(voxels), KOKKOS_LAMBDA(Index v) {
        Index entry = block.voxel_begin(v);
        peaks.each(v, [&](Vec3 const& d) { block.direction(entry++) = lookup(lookup_cell(d)); });
      });
  return block;
}

void check_inputs(ImageGrid const& grid, ArrayRef const& dwi, ArrayRef const& scheme,
                  ArrayRef const& peaks, commit::FitOptions const& options) {
  std::vector<double> diffusivities{options.d_par};
  diffusivities.insert(diffusivities.end(), options.d_perp.begin(), options.d_perp.end());
  diffusivities.insert(diffusivities.end(), options.d_iso.begin(), options.d_iso.end());
  for (double const d : diffusivities) {
    require<OptionError>(d >= 0 && d < 0.1, fit_call, ": a diffusivity is ", d,
                         "; expected mm^2/s, such as 1.7e-3");
  }
  require<OptionError>(options.b0_thr >= 0, fit_call, ": b0_thr is ", options.b0_thr,
                       "; expected 0 or more");
  require<OptionError>(
      peaks.given() || options.d_perp.empty(), fit_call,
      ": zeppelins need peaks; give peaks, or no d_perp for sticks and balls alone");
  require_matrix(fit_call, "scheme", scheme, "gx, gy, gz and b");
  Index const volumes = scheme.extent[0];
  require_shape(fit_call, "scheme", scheme, {{volumes, 4}});
  require<DataError>(volumes >= 1 && volumes <= max_volumes, fit_call, ": scheme has ", volumes,
                     " volumes; expected 1 to ", max_volumes);
  require_shape(fit_call, "dwi", dwi, {{volumes, grid.size[2], grid.size[1], grid.size[0]}});
  if (peaks.given())
    require_shape(fit_call, "peaks", peaks,
                  {{round_up(greater<Index>(peaks.extent[0], 1), 3), grid.size[2], grid.size[1],
                    grid.size[0]}});
}

}  // namespace

template <class E>
Problem<E> make_problem(E const& exec, DictionaryOn<E> const& dictionary, ArrayRef const& dwi,
                        ArrayRef const& scheme, ArrayRef const& peaks,
                        commit::FitOptions const& options) {
  check_inputs(dictionary.grid, dwi, scheme, peaks, options);
  Scheme<E> const acquisition{packed<double>(exec, "kernos::commit::scheme", scheme),
                              options.b0_thr};
  Index const bad = find_first(
      exec, "kernos::commit::check_scheme", scheme.extent[0],
      KOKKOS_LAMBDA(Index s) { return !acquisition.valid(s); });
  require<DataError>(bad < 0, fit_call, ": volume ", bad,
                     " of the scheme has no direction, or a b that is negative or not finite; "
                     "expected a direction wherever b is above b0_thr");

  auto problem = pair_segments(exec, dictionary);
  Operator<E>& a = problem.a;
  a.samples = static_cast<int>(scheme.extent[0]);
  problem.y = read_signal(exec, dwi, acquisition, problem.voxels);
  problem.stick_norm =
      add_responses(exec, acquisition, dictionary.directions, {{options.d_par, 0}}, a.pairs);

  std::vector<Diffusivity> zeppelins, balls;
  for (double const d : options.d_perp) zeppelins.push_back({options.d_par, d});
  for (double const d : options.d_iso) balls.push_back({d, d});
  if (!zeppelins.empty())
    a.zeppelins =
        zeppelin_entries(exec, dictionary, peaks, options.peaks_use_affine, problem.voxels);
  add_responses(exec, acquisition, dictionary.directions, zeppelins, a.zeppelins);
  a.balls.voxel_begin =
      offsets_of(
          exec, "kernos::commit::ball_offsets", a.voxels, KOKKOS_LAMBDA(Index) { return 1; })
          .begin;
  a.balls.direction = filled<std::uint16_t>(exec, "kernos::commit::ball_direction", a.voxels);
  add_responses(exec, acquisition, slice(dictionary.directions, 0, 3), balls, a.balls);
  finish_operator(exec, a);
  return problem;
}

#define KERNOS_INSTANTIATE(E)                                                         \
  template Problem<E> make_problem(E const&, DictionaryOn<E> const&, ArrayRef const&, \
                                   ArrayRef const&, ArrayRef const&, commit::FitOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::tracts
