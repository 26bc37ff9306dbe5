// A phantom of straight fibres along x and y with known weights, and false diagonal ones.

#include <cmath>
#include <numbers>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/demo/demo.hpp"
#include "io/image/nifti.hpp"
#include "io/tractography/tck.hpp"

namespace kernos::cli {
namespace {

using Index = std::int64_t;
using Gradient = std::array<double, 3>;
constexpr Index side = 24, volumes = 33;
constexpr double b_value = 2000;

/// From the voxel (x, y), in `length` steps of (dx, dy) voxels of 1 mm.
struct Fibre {
  Index x, y, dx, dy, length;
  double weight;

  Index voxel(Index step) const { return (y + step * dy) * side + x + step * dx; }
};

std::vector<Fibre> make_fibres(Demo& demo) {
  std::vector<Fibre> fibres;
  for (Index i = 0; i < 6; ++i) {
    fibres.push_back({0, 4 + i, 1, 0, side, 0.2 + 0.2 * demo.uniform()});
    fibres.push_back({13 + i, 0, 0, 1, side, 0.2 + 0.2 * demo.uniform()});
    fibres.push_back({2 * i, 0, 1, 1, side - 2 * i, 0});
  }
  return fibres;
}

/// The first is unweighted; the others wind over a hemisphere.
std::vector<Gradient> make_gradients() {
  std::vector<Gradient> gradients{{0, 0, 0}};
  for (int i = 1; i < volumes; ++i) {
    double const z = (i - 0.5) / (volumes - 1),
                 angle = 2 * std::numbers::pi * std::numbers::phi * i;
    gradients.push_back(
        {std::sqrt(1 - z * z) * std::cos(angle), std::sqrt(1 - z * z) * std::sin(angle), z});
  }
  return gradients;
}

/// Free water fills what the fibres leave of each voxel.
io::Image make_image(std::vector<Fibre> const& fibres, std::vector<Gradient> const& gradients) {
  std::vector<float> signal;
  for (Index s = 0; s < volumes; ++s) {
    double const b = s == 0 ? 0 : b_value, water = std::exp(-b * 3e-3);
    signal.insert(signal.end(), side * side, static_cast<float>(water));
    for (auto const& fibre : fibres) {
      double const stick = std::exp(-b * 1.7e-3 * std::pow(gradients[s][fibre.dx != 0 ? 0 : 1], 2));
      for (Index i = 0; i < fibre.length; ++i)
        signal[s * side * side + fibre.voxel(i)] +=
            static_cast<float>(fibre.weight * (stick - water));
    }
  }
  return {{{side, side, 1}}, {signal, {volumes, 1, side, side}}};
}

/// Each of the three bundles joins two regions of its own.
io::Image make_regions(std::vector<Fibre> const& fibres) {
  std::vector<float> regions(side * side);
  for (std::size_t i = 0; i < fibres.size(); ++i) {
    auto const first = static_cast<float>(2 * (i % 3) + 1);
    regions[fibres[i].voxel(0)] = first;
    regions[fibres[i].voxel(fibres[i].length - 1)] = first + 1;
  }
  return {{{side, side, 1}}, {regions, {1, 1, side, side}}};
}

io::Streamlines make_streamlines(std::vector<Fibre> const& fibres) {
  io::Streamlines streamlines;
  for (auto const& fibre : fibres) {
    for (Index const half_steps : {Index{-1}, 2 * fibre.length - 1}) {
      streamlines.points.insert(streamlines.points.end(),
                                {static_cast<float>(2 * fibre.x + half_steps * fibre.dx) / 2,
                                 static_cast<float>(2 * fibre.y + half_steps * fibre.dy) / 2, 0});
    }
    streamlines.offsets.push_back(std::ssize(streamlines.points) / 3);
  }
  return streamlines;
}

}  // namespace

Outcome demo_commit(Demo& demo) {
  auto const fibres = make_fibres(demo);
  auto const gradients = make_gradients();
  std::string scheme = "VERSION: BVECTOR\n";
  for (Index s = 0; s < volumes; ++s)
    scheme += fmt::format("{:.6f} {}\n", fmt::join(gradients[s], " "), s == 0 ? 0 : b_value);
  demo.write("dwi.scheme", [&](io::PendingFile const& file) { file.write(scheme); });
  demo.write("dwi.nii", [&](io::PendingFile const& file) {
    io::write_nifti(file, make_image(fibres, gradients));
  });
  demo.write("regions.nii",
             [&](io::PendingFile const& file) { io::write_nifti(file, make_regions(fibres)); });
  demo.write("tracks.tck",
             [&](io::PendingFile const& file) { io::write_tck(file, make_streamlines(fibres)); });
  demo.run(
      "commit fit --dwi @dwi.nii --scheme @dwi.scheme --tractogram @tracks.tck --d-perp none -o "
      "@commit");

  // The picture shows each fibre's fitted weight along its path.
  constexpr Index zoom = 16;
  std::istringstream fitted(io::read_file(demo.path("commit/streamline_weights.txt")));
  std::vector<double> density(side * side), picture;
  double error = 0;
  for (auto const& fibre : fibres) {
    double weight = -1;
    fitted >> weight;
    error = std::max(error, std::abs(weight - fibre.weight));
    for (Index i = 0; i < fibre.length; ++i) density[fibre.voxel(i)] += weight + 1e-9;
  }
  for (Index i = 0; i < side * side * zoom * zoom; ++i)
    picture.push_back(density[i / (side * zoom) / zoom * side + i % (side * zoom) / zoom]);
  demo.draw("commit.png", detail::row_major_ref(picture.data(), {side * zoom, side * zoom}), false);
  return {
      error < 0.02,
      fmt::format("12 true and 6 false fibres; weights of 0 to 0.4 found within {:.3f}", error)};
}

}  // namespace kernos::cli
