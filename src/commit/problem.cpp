// Builds COMMIT's linear model (Daducci et al., 2015) from a dictionary and a scan. It chooses the
// fitted voxels, reads their signal, tabulates each compartment's response for every direction, and
// assembles the operator.

#include "commit/problem.hpp"

#include "commit/directions.hpp"
#include "commit/orientation.hpp"
#include "commit/sharing.hpp"
#include "core/arch/racing.hpp"
#include "core/arrays/packing.hpp"

namespace kernos::detail::commit {
namespace {

using Word = std::uint32_t;

/// For each voxel of the grid, whether a segment lies in it.
template <class E>
std::vector<std::uint8_t> crossed_voxels(E const& exec, DictionaryOn<E> const& dictionary) {
  auto const crossed =
      filled<std::uint8_t>(exec, "kernos::commit::crossed", dictionary.metadata.voxels());
  for (auto const& segments : dictionary.segments) {
    auto const voxel = segments.voxel;
    for_each(
        exec, "kernos::commit::crossed", length(voxel), KOKKOS_LAMBDA(Index i) {
          // The race is harmless: every thread stores 1, and a stale read only causes one more
          // store. Reading first keeps the cores from passing the cache lines to and fro.
          if (stale_load(&crossed(voxel(i))) == 0)
            racing_store<std::uint8_t>(&crossed(voxel(i)), 1);
        });
  }
  return to_host(exec, crossed);
}

/// This rank's fitted voxels and their entries.
struct Layout {
  std::vector<Word> all_voxels, voxels, renumbering, position;
  std::vector<Word> ec_voxel, iso_voxel;
  std::vector<std::uint16_t> ec_direction;
  GlobalIndices global_voxels, global_ec, global_iso;
};

Layout lay_out(DictionaryMetadata const& metadata, VoxelPartition const& partition,
               std::vector<std::uint8_t> const& fitted) {
  auto const nx = static_cast<Word>(metadata.grid.size[0]),
             ny = static_cast<Word>(metadata.grid.size[1]);
  auto const& crossed = partition.crossed;
  auto const is_own = [&](Word v) {
    return partition.owner.empty() || partition.owner[v] == partition.ranks->rank();
  };
  Layout layout;
  layout.renumbering.assign(crossed.size(), left_out);
  for (Word v = 0; v < crossed.size(); ++v) {
    if (fitted[v] == 0) continue;
    bool const has_balls =
        crossed[v] != 0 && (metadata.iso_mask.empty() || metadata.iso_mask[v] != 0);
    layout.all_voxels.push_back(v);
    layout.global_voxels.add(is_own(v));
    if (has_balls) layout.global_iso.add(is_own(v));
    if (!is_own(v)) continue;
    Word const number = layout.renumbering[v] = static_cast<Word>(layout.voxels.size());
    layout.voxels.push_back(v);
    layout.position.insert(layout.position.end(), {v % nx, v / nx % ny, v / nx / ny});
    if (has_balls) layout.iso_voxel.push_back(number);
  }
  for (std::size_t e = 0; e < metadata.peak_voxel.size(); ++e) {
    Word const v = metadata.peak_voxel[e];
    if (crossed[v] == 0 || fitted[v] == 0) continue;
    layout.global_ec.add(is_own(v));
    if (!is_own(v)) continue;
    layout.ec_voxel.push_back(layout.renumbering[v]);
    layout.ec_direction.push_back(metadata.peak_direction[e]);
  }
  return layout;
}

template <class E>
struct Responses {
  Vector<Sample, E> samples;
  Vector<Decay, E> decays;
  Vector<double, E> directions;
  double sign;
  bool demean;
  Vector<double const, E> given = {};  // the caller's own, in place of the decays
  int volumes = 0, first_unweighted = 0;

  Index tables() const {
    return length(given) > 0 ? length(given) / volumes / (length(directions) / 3)
                             : length(decays) / length(samples);
  }

  KOKKOS_FUNCTION double at(Index table, Index o, Index s) const {
    if (length(given) > 0) {
      int const volume = samples(s).volume < 0 ? first_unweighted : samples(s).volume;
      return given((table * (length(directions) / 3) + o) * volumes + volume);
    }
    Decay const decay = decays(table * length(samples) + s);
    double const cosine =
        dot(samples(s).gradient, {directions(3 * o), directions(3 * o + 1), directions(3 * o + 2)});
    return sign * std::exp(-decay.across - (decay.along - decay.across) * square(cosine));
  }

  /// Calls use(sample, response) along a row.
  template <class Use>
  KOKKOS_FUNCTION void each(Index table, Index o, Use const& use) const {
    Index const n = length(samples);
    double sum = 0;
    for (Index s = 0; demean && s < n; ++s) sum += at(table, o, s);
    for (Index s = 0; s < n; ++s) use(s, at(table, o, s) - sum / static_cast<double>(n));
  }
};

/// Gives the compartment its tables, each divided by the norm of its first direction's row alone,
/// as COMMIT has it. Returns those norms.
template <class E>
std::vector<double> add_tables(E const& exec, Responses<E> const& responses, bool normalize,
                               typename OperatorInputsOn<E>::Compartment& compartment) {
  Index const samples = length(responses.samples), tables = responses.tables();
  Index const directions = length(responses.directions) / 3;
  auto const norms = allocate<double>(exec, "kernos::commit::table_norms", tables);
  for_each(
      exec, "kernos::commit::table_norms", tables, KOKKOS_LAMBDA(Index table) {
        double sum = 0;
        responses.each(table, 0, [&](Index, double response) { sum += square(response); });
        norms(table) = normalize ? std::sqrt(sum) : 1;
      });
  auto const values =
      allocate<float>(exec, "kernos::commit::responses", tables * directions * samples);
  for_each(
      exec, "kernos::commit::responses", tables * directions, KOKKOS_LAMBDA(Index row) {
        responses.each(row / directions, row % directions, [&](Index s, double response) {
          values(row * samples + s) = static_cast<float>(response / norms(row / directions));
        });
      });
  compartment.responses = values;
  compartment.tables = static_cast<int>(tables);
  compartment.directions = static_cast<int>(directions);
  auto const host = to_host(exec, norms);
  for (double const norm : host) {
    require<DataError>(norm > 1e-12, problem_call,
                       ": a compartment has no signal in these samples; expected b in s/mm^2, "
                       "diffusivities in mm^2/s, and with demean more than one b");
  }
  return host;
}

/// Checks the caller's responses for a block, if there are any.
template <class E>
Vector<double const, E> given_responses(E const& exec, Kind kind, ArrayRef const& given,
                                        Index directions, Index volumes) {
  if (!given.given()) return {};
  char const* const name = std::array{"ic_responses", "ec_responses", "iso_responses"}[kind];
  Index const tables = given.rank == (kind == iso ? 2 : 3) ? max<Index>(given.extent[0], 1) : 1;
  require_shape(problem_call, name, given,
                {kind == iso ? Shape{tables, volumes} : Shape{tables, directions, volumes}});
  auto const values = packed<double>(exec, "kernos::commit::responses", given);
  Index const bad = find_first(
      exec, "kernos::commit::check_responses", length(values),
      KOKKOS_LAMBDA(Index i) { return !is_finite(values(i)); });
  require<DataError>(bad < 0, problem_call, ": item ", bad, " of ", name, " is not finite");
  return values;
}

template <class E>
void add_compartments(E const& exec, DictionaryMetadata const& metadata, Layout const& layout,
                      Acquisition const& acquisition, Scan<E> const& scan,
                      ModelOptions const& options, OperatorInputsOn<E>& from,
                      ProblemOn<E>& problem) {
  bool const scalar = options.model == Model::scalar_map;
  problem.has_lesions = scalar && !metadata.iso_mask.empty();
  auto decays = decays_of(acquisition, options);
  if (scalar && !problem.has_lesions) decays.iso.clear();
  std::array const given{scan.ic_responses.ref, scan.ec_responses.ref, scan.iso_responses.ref};
  require<OptionError>(!scalar || std::ranges::none_of(given, &ArrayRef::given), problem_call,
                       ": a scalar map takes no responses");
  require<OptionError>(metadata.has_peaks || !given[ec].given(), problem_call,
                       ": ec_responses need peaks");
  auto const* const name = "kernos::commit::model";
  auto const samples = upload(exec, name, acquisition.samples);
  auto const directions = upload(exec, name, metadata.directions);
  for (Kind const kind : {ic, ec, iso}) {
    Responses<E> const responses{
        samples,
        upload(exec, name,
               kind == ic   ? decays.ic
               : kind == ec ? decays.ec
                            : decays.iso),
        scalar || kind == iso ? slice(directions, 0, 3) : directions,
        scalar && kind == iso ? -1.0 : 1.0,
        options.demean,
        given_responses(exec, kind, given[kind], metadata.ndirs(), acquisition.volumes),
        acquisition.volumes,
        acquisition.unweighted.empty() ? 0 : acquisition.unweighted.front()};
    problem.table_norms[kind] =
        add_tables(exec, responses, options.normalize_columns, from.compartments[kind]);
  }
  if (from.compartments[ec].tables > 0) {
    from.compartments[ec].voxel = upload(exec, name, layout.ec_voxel);
    from.compartments[ec].direction = upload(exec, name, layout.ec_direction);
    from.compartments[ec].entries = layout.global_ec;
  }
  if (from.compartments[iso].tables == 0) return;
  from.compartments[iso].voxel = upload(exec, name, layout.iso_voxel);
  from.compartments[iso].entries = layout.global_iso;
  for (Word const v : layout.iso_voxel) problem.iso_voxels.push_back(layout.voxels[v]);
}

Acquisition rotated(Acquisition acquisition, Affine const& rotation) {
  for (Sample& sample : acquisition.samples) sample.gradient = turned(rotation, sample.gradient);
  return acquisition;
}

template <class M>
void number_streamlines(DictionaryMetadata const& metadata, bool normalize,
                        ProblemData<M>& problem) {
  problem.streamlines = std::ssize(metadata.kept);
  for (int i = 0; i < problem.streamlines; ++i) {
    if (metadata.kept[i] == 0) continue;
    std::size_t const f = problem.kept.size();
    problem.kept.push_back(i);
    problem.scale.push_back(double{metadata.total_length[f]} / metadata.length[f] /
                            (normalize ? metadata.norm[f] : 1));
  }
  require<DataError>(!problem.kept.empty(), problem_call, ": none of the ", problem.streamlines,
                     " streamlines was kept; check that they lie inside the image and the mask, "
                     "and the length limits");
}

void check_image(char const* name, ArrayRef const& image, ImageGrid const& grid, Index volumes,
                 bool or_one) {
  require<DataError>(image.given(), problem_call, ": ", name, " is missing");
  auto const [x, y, z] = grid.size;
  bool const one = or_one && (image.rank == 3 || image.extent[0] == 1);
  require_shape(problem_call, name, image,
                {one && image.rank == 3 ? Shape{z, y, x} : Shape{one ? 1 : volumes, z, y, x}});
}

struct VoxelChoice {
  std::vector<std::uint8_t> fitted;  // for each voxel of the grid
  Index bad = 0;
};

template <class E>
VoxelChoice choose_voxels(E const& exec, DictionaryMetadata const& metadata,
                          std::vector<std::uint8_t> wanted, ArrayRef const& dwi,
                          Acquisition const& acquisition, ModelOptions const& model,
                          bool attenuates) {
  for (std::size_t v = 0; model.fit_whole_mask && v < wanted.size(); ++v)
    wanted[v] = wanted[v] != 0 || metadata.mask[v] != 0;
  Index const all = std::ranges::count(wanted, 1);
  require<DataError>(all > 0, problem_call, ": the dictionary has no segments");
  if (!model.skip_bad_voxels) return {std::move(wanted)};
  auto usable = usable_voxels(exec, dwi, metadata.grid, wanted, acquisition, model, attenuates);
  Index const bad = all - std::ranges::count(usable, 1);
  require<DataError>(2 * bad <= all, problem_call, ": ", bad, " of the ", all,
                     " voxels to fit have no usable signal; check that the b-values are in the "
                     "volumes' order, give a mask, or fit them with skip_bad_voxels=false");
  return {std::move(usable), bad};
}

std::optional<kernos::commit::Groups> groups_by_region(DictionaryMetadata const& metadata) {
  if (metadata.regions == 0) return {};
  auto groups = number_groups({metadata.end_regions.begin(), metadata.end_regions.end()}, true);
  groups.parcellation_regions = metadata.regions;
  return groups;
}

/// Checks the scan's images, and fills in all that needs none of their values.
template <class E>
std::shared_ptr<ProblemOn<E>> start_problem(DictionaryOn<E> const& dictionary, Scan<E> const& scan,
                                            Acquisition const& acquisition,
                                            ModelOptions const& model) {
  DictionaryMetadata const& metadata = dictionary.metadata;
  check_image("dwi", scan.dwi.ref, metadata.grid, acquisition.volumes, acquisition.volumes == 1);
  auto const problem = std::make_shared<ProblemOn<E>>();
  problem->has_confidence = scan.confidence.ref.given();
  if (problem->has_confidence)
    check_image("confidence", scan.confidence.ref, metadata.grid, acquisition.volumes, true);
  require<OptionError>(!model.fit_whole_mask || !metadata.mask.empty(), problem_call,
                       ": fit_whole_mask needs a mask");
  problem->grid_voxels = metadata.voxels();
  problem->voxel_volume = std::abs(determinant(metadata.grid.affine));
  problem->samples = acquisition.samples;
  problem->groups = groups_by_region(metadata);
  number_streamlines(metadata, model.normalize_columns, *problem);
  if (dictionary.options.check_overlap) check_overlap(metadata);
  return problem;
}

}  // namespace

template <class E>
ProblemHandle<typename E::memory_space> make_problem(E const& exec,
                                                     DictionaryOn<E> const& dictionary,
                                                     Scan<E> const& scan,
                                                     ModelOptions const& options,
                                                     std::function<void()> const& release_scan) {
  Region const region(problem_call);
  DictionaryMetadata const& metadata = dictionary.metadata;
  auto const model = resolved(options, metadata.has_peaks);
  auto const acquisition =
      acquisition_of(to_host(exec, packed<double>(exec, "kernos::commit::scheme", scan.scheme.ref)),
                     scan.scheme.ref.given() ? shape_of(scan.scheme.ref) : Shape{}, model);
  auto const problem = start_problem<E>(dictionary, scan, acquisition, model);
  // The caller's own responses may stand for any contrast.
  bool const is_diffusion = model.model != Model::scalar_map && !scan.ic_responses.ref.given();

  VoxelPartition const partition =
      dictionary.partition ? *dictionary.partition
                           : VoxelPartition{&Ranks::alone(), {}, crossed_voxels(exec, dictionary)};
  auto image = packed<float>(exec, "kernos::commit::image", scan.dwi.ref);
  auto const dwi = row_major_ref(image.data(), shape_of(scan.dwi.ref));
  auto const choice =
      choose_voxels(exec, metadata, partition.crossed, dwi, acquisition, model, is_diffusion);
  Layout layout = lay_out(metadata, partition, choice.fitted);
  problem->voxels = layout.global_voxels;
  auto const voxels = upload(exec, "kernos::commit::voxels", layout.voxels);
  problem->own_voxels = voxels;
  auto const signal = read_signal(exec, dwi, metadata.grid, voxels, acquisition, model);
  problem->y = signal.y;
  problem->signal_divisor = signal.divisor;
  if (model.model != Model::scalar_map && !model.demean) {
    problem->noise = read_noise(exec, dwi, metadata.grid, layout.all_voxels, acquisition, model);
    if (!is_diffusion) problem->noise->has_floor = false;
  }
  image = {};
  if (problem->has_confidence) {
    problem->confidence =
        read_confidence(exec, *partition.ranks, scan.confidence.ref, metadata.grid, voxels,
                        acquisition, model.rescale_confidence);
  }
  if (release_scan) release_scan();

  OperatorInputsOn<E> from;
  from.ranks = partition.ranks;
  from.streamlines = std::ssize(problem->kept);
  from.voxels = length(voxels);
  from.samples = static_cast<int>(acquisition.samples.size());
  from.segments = dictionary.segments;
  from.renumbering = upload(exec, "kernos::commit::renumbering", layout.renumbering);
  from.position = upload(exec, "kernos::commit::position", layout.position);
  if (model.normalize_columns) from.divisor = upload(exec, "kernos::commit::norms", metadata.norm);
  add_compartments(exec, metadata, layout, acquisition, scan, model, from, *problem);
  auto const matrix = assemble(exec, from);
  problem->a = matrix.data;
  problem->divisor = from.divisor;
  auto const with_rotations = [&](Affine const& of_streamlines, Affine const& of_peaks) {
    auto const turned_by = [&](Affine const& rotation) {
      auto other = from;
      ProblemOn<E> unused;
      add_compartments(exec, metadata, layout, rotated(acquisition, rotation), scan, model, other,
                       unused);
      return other;
    };
    auto other = turned_by(of_streamlines);
    if (of_peaks != of_streamlines) other.compartments[ec] = turned_by(of_peaks).compartments[ec];
    return *assemble(exec, other).data;
  };
  if (is_diffusion)
    check_orientations<E>(exec, *problem, metadata, scan.reading, model, with_rotations);
  return {problem, matrix, problem->y, std::move(layout.all_voxels), choice.bad};
}

template <class E>
ProblemHandle<typename E::memory_space> make_problem(E const& exec,
                                                     DictionaryOn<E> const& dictionary,
                                                     Scan<E> const& scan,
                                                     ModelOptions const& options) {
  return make_problem(exec, dictionary, scan, options, {});
}

template <class E>
ProblemHandle<typename E::memory_space> make_shared_problem(E const& exec, Ranks& ranks,
                                                            DictionaryOn<E> const& own,
                                                            Scan<E> const& scan,
                                                            ModelOptions const& options) {
  DictionaryOn<E> dictionary = own;
  dictionary.first_kept = allgather_metadata(ranks, dictionary.metadata);
  if (ranks.size() > 1) distribute_segments(exec, ranks, dictionary);
  return make_problem(exec, dictionary, scan, options, {});
}

#define KERNOS_INSTANTIATE(E)                                                                \
  template ProblemHandle<E::memory_space> make_problem(E const&, DictionaryOn<E> const&,     \
                                                       Scan<E> const&, ModelOptions const&,  \
                                                       std::function<void()> const&);        \
  template ProblemHandle<E::memory_space> make_problem(E const&, DictionaryOn<E> const&,     \
                                                       Scan<E> const&, ModelOptions const&); \
  template ProblemHandle<E::memory_space> make_shared_problem(                               \
      E const&, Ranks&, DictionaryOn<E> const&, Scan<E> const&, ModelOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit
