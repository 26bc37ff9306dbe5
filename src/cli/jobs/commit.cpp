#include <cmath>

#include <kernos/commit.hpp>

#include "cli/checkpoint.hpp"
#include "cli/compute.hpp"
#include "io/nifti.hpp"
#include "io/scheme.hpp"
#include "io/tck.hpp"
#include "io/weights.hpp"

namespace kernos::cli {
namespace {

using io::Array;

std::string describe(ImageGrid const& grid) {
  std::string text =
      io::to_string(io::Shape(grid.size.begin(), grid.size.end())) + " voxels with the affine";
  for (double const entry : grid.affine) text += concat(" ", entry);
  return text;
}

bool same_grid(ImageGrid const& a, ImageGrid const& b) {
  return a.size == b.size && std::ranges::equal(a.affine, b.affine, [](double x, double y) {
           return std::abs(x - y) <= 1e-3;
         });
}

void save_state(io::Hdf5 const& group, commit::SolverState const& state) {
  group.set("iteration", std::int64_t{state.iteration});
  group.set("objective", state.objective);
  group.set("step", state.step);
  group.set("t", state.t);
  group.set("momentum", state.momentum);
  group.write("x", state.x);
  group.write("previous_x", state.previous_x);
}

commit::SolverState load_state(io::Hdf5 const& group) {
  return {static_cast<int>(group.number("iteration")),
          group.number("objective"),
          group.number("step"),
          group.number("t"),
          group.number("momentum"),
          group.read_vector<double>("x"),
          group.read_vector<double>("previous_x")};
}

class Fit : public Command {
 public:
  About about() const override {
    return {"commit fit", "Weigh streamlines by how they explain a diffusion image (COMMIT)",
            "kernos commit fit --dwi dwi.nii.gz --scheme dwi.scheme --tractogram tracks.tck "
            "--peaks peaks.nii.gz -o fit",
            true};
  }

  void declare(Options& options) override {
    options.input("dwi", dwi_, "The diffusion image, NIfTI").required();
    options
        .input("scheme", scheme_, "A row for each volume: gx gy gz b, or gx gy gz G Delta delta TE")
        .required();
    options.input("tractogram", tractogram_, "The streamlines, .tck").required();
    options.output(output_, "The folder for streamline_weights.txt").required().placeholder = "DIR";
    options.input("mask", mask_, "Fit only where this image is not 0");
    options.input("peaks", peaks_, "The zeppelins' directions: three volumes for each");
    options.flag("peaks_use_affine", fit_.peaks_use_affine,
                 "The peaks are in world space, as MRtrix3's are");
    options.input("directions", directions_,
                  "A direction table in COMMIT's format (default: a generated one)");
    options.add("ndirs", dictionary_.ndirs, "The size of the generated table");
    options.add("fiber_shift", dictionary_.fiber_shift, "Voxels added to each point's coordinates");
    options.add("min_fiber_len", dictionary_.min_fiber_len,
                "Keep only streamlines longer than this inside the mask, in mm");
    options.add("max_fiber_len", dictionary_.max_fiber_len, "Keep only those shorter than this");
    options.choice<std::string>("model", model_, {{"stick-zeppelin-ball", "stick-zeppelin-ball"}},
                                "The compartments");
    options.add("d_par", fit_.d_par, "The diffusivity along sticks and zeppelins, in mm^2/s");
    options.add("d_perp", fit_.d_perp, "That across each zeppelin, or none");
    options.add("d_iso", fit_.d_iso, "That of each ball, or none");
    options.add("b0_thr", fit_.b0_thr, "Volumes with b up to this are unweighted");
    options.choice<std::string>("solver", solver_, {{"fista", "fista"}}, "COMMIT's own iteration");
    options.add("max_iter", fit_.max_iter, "Stop after this many iterations");
    options.add("tol_fun", fit_.tol_fun, "Stop when the objective changes by less than this share");
    options.add("tol_x", fit_.tol_x, "Stop when the coefficients change by less than this share");
  }

  void execute(Run& run) override {
    require<OptionError>(!peaks_.empty() || fit_.d_perp.empty(),
                         "zeppelins need --peaks; for sticks and balls alone, give --d-perp none");
    auto const& output = run.output_in_folder(output_, "streamline_weights.txt");
    Checkpoint checkpoint(run);
    io::TckReader tracks(tractogram_);
    auto const inputs = run.timed(Phase::read, [&] { return read_inputs(run); });

    commit::SolverState resumed;
    checkpoint.resume([&](io::Hdf5 const& state) { fit_.resume = &(resumed = load_state(state)); });
    fit_.progress = [&](commit::Progress const& now) {
      checkpoint.offer([&](io::Hdf5 const& state) { save_state(state, now.state()); });
      run.progress().update("iterations", now.iteration, fit_.max_iter);
    };
    Array weights;
    commit::FitResult result{};
    with_backend(run.backend(), [&](auto const& exec) {
      auto const dictionary = build_dictionary(exec, run, inputs, tracks);
      weights = Array(io::ScalarType::f64, {dictionary.streamlines});
      compute_on(exec, run, [&](auto& device) {
        result = detail::fit_commit(exec, dictionary, device.in(inputs.dwi.values.ref()),
                                    device.in(inputs.scheme.ref()), device.in(inputs.peaks.ref()),
                                    device.out(weights.ref()), fit_);
      });
    });

    run.timed(Phase::write, [&] { io::write_weights(output.file(), weights.as<double>()); });
    report(run, result, weights.size());
  }

 private:
  struct Inputs {
    io::Image dwi;
    Array scheme, mask, peaks;
  };

  Inputs read_inputs(Run& run) {
    Inputs inputs{io::read_nifti(dwi_), io::read_scheme(scheme_), {}, {}};
    std::int64_t const volumes = inputs.dwi.values.shape()[0];
    io::require_in(scheme_, inputs.scheme.shape()[0] == volumes, "has ", inputs.scheme.shape()[0],
                   " rows; expected one for each of the ", volumes, " volumes of ", dwi_);
    auto const on_grid = [&](std::string const& file) {
      auto image = io::read_nifti(file);
      io::require_in(file, same_grid(image.grid, inputs.dwi.grid), "has ", describe(image.grid),
                     "; expected the grid of ", dwi_, ", ", describe(inputs.dwi.grid));
      return std::move(image.values);
    };
    if (!mask_.empty()) inputs.mask = on_grid(mask_);
    if (!mask_.empty())
      io::require_in(mask_, inputs.mask.shape()[0] == 1, "has ", inputs.mask.shape()[0],
                     " volumes; expected one");
    if (!peaks_.empty()) inputs.peaks = on_grid(peaks_);
    if (!peaks_.empty())
      io::require_in(peaks_, inputs.peaks.shape()[0] % 3 == 0, "has ", inputs.peaks.shape()[0],
                     " volumes; expected three for each peak");
    if (!directions_.empty()) dictionary_.directions = io::read_directions(directions_);
    if (!directions_.empty())
      dictionary_.ndirs = static_cast<int>(dictionary_.directions.size() / 3);

    double least_b = detail::infinity;
    for (std::int64_t s = 0; s < volumes; ++s)
      least_b = std::min(least_b, inputs.scheme[4 * s + 3]);
    if (least_b > fit_.b0_thr)
      run.progress().warn(concat(scheme_, ": the least b is ", least_b,
                                 ", above --b0-thr, so the signal is not normalised"));
    return inputs;
  }

  template <class E>
  detail::DictionaryOn<E> build_dictionary(E const& exec, Run& run, Inputs const& inputs,
                                           io::TckReader& tracks) const {
    auto const& size = inputs.dwi.grid.size;
    auto const mask = mask_.empty() ? io::ArrayRef{}
                                    : detail::row_major_ref(inputs.mask.data(), inputs.mask.type(),
                                                            {size[2], size[1], size[0]});
    detail::DictionaryOn<E> dictionary;
    compute_on(exec, run, [&](auto& device) {
      dictionary = detail::start_dictionary(exec, inputs.dwi.grid, device.in(mask), dictionary_);
    });
    io::Streamlines batch;
    while (run.timed(Phase::read,
                     [&] { return tracks.read(batch, 1 << detail::cpu_or_gpu<E>(20, 23)); })) {
      compute_on(exec, run, [&](auto& device) {
        detail::add_streamlines(exec, dictionary, device.in(batch.points_ref()),
                                device.in(batch.offsets_ref()));
      });
      run.progress().update("streamlines", dictionary.streamlines,
                            tracks.stated_count().value_or(0));
    }
    if (auto const stated = tracks.stated_count(); stated && *stated != dictionary.streamlines) {
      run.progress().warn(concat(tractogram_, ": its header counts ", *stated,
                                 " streamlines, but it holds ", dictionary.streamlines));
    }
    return dictionary;
  }

  static void report(Run& run, commit::FitResult const& result, std::int64_t streamlines) {
    run.count("iterations", std::int64_t{result.iterations});
    run.count("objective", result.objective);
    run.count("converged", result.converged);
    run.count("streamlines", streamlines);
    run.count("streamlines_kept", result.streamlines_kept);
    run.count("segments", result.segments);
    run.count("pairs", result.pairs);
    run.count("voxels", result.voxels);
    run.summarise(concat(result.streamlines_kept, " of ", streamlines,
                         " streamlines kept; objective ", result.objective, " after ",
                         result.iterations, " iterations",
                         result.converged ? "" : ", the most allowed"));
  }

  std::string dwi_, scheme_, tractogram_, output_, mask_, peaks_, directions_,
      model_ = "stick-zeppelin-ball", solver_ = "fista";
  commit::DictionaryOptions dictionary_;
  commit::FitOptions fit_;
};

}  // namespace

std::unique_ptr<Command> commit_fit_command() { return std::make_unique<Fit>(); }

}  // namespace kernos::cli
