#include "cli/jobs/commit/engine.hpp"

#include "cli/app/compute.hpp"
#include "commit/problem.hpp"
#include "commit/sharing.hpp"

namespace kernos::cli::tracts {
namespace {

namespace library = detail::commit;

template <class E>
class EngineOn : public Engine {
 public:
  explicit EngineOn(Ranks& ranks) : ranks_(ranks) {}

  std::int64_t batch_points() const override { return 1 << detail::cpu_or_gpu<E>(19, 22); }

  void start(ImageGrid const& grid, GridImages const& images,
             commit::DictionaryOptions const& options, io::Affine const& points_to_world) override {
    Device<E> device(E{});
    dictionary_ = library::start_dictionary<E>(
        E{}, grid,
        {input(device, images.mask), input(device, images.peaks), input(device, images.iso_mask)},
        options);
    dictionary_->points_to_world = points_to_world;
  }

  void add(io::Streamlines const& batch) override {
    Device<E> device(E{});
    library::add_streamlines(E{}, *dictionary_, device.in(batch.points_ref()),
                             device.in(batch.offsets_ref()));
  }

  void join() override {
    dictionary_->first_kept = library::allgather_metadata(ranks_, dictionary_->metadata);
  }

  void restore(io::DictionaryMetadata metadata, io::StoredSegments segments,
               GridImages const& images, commit::DictionaryOptions const& options) override {
    stored_ = std::move(segments);
    auto const host = stored_.refs();
    dictionary_ =
        library::restore_dictionary(E{}, std::move(metadata),
                                    {resident_.in(host.streamline), resident_.in(host.voxel),
                                     resident_.in(host.direction), resident_.in(host.length)});
    Device<E> device(E{});
    if (images.peaks.given())
      library::set_peaks(E{}, *dictionary_, device.in(images.peaks), options);
    if (images.iso_mask.given())
      library::set_iso_mask(E{}, *dictionary_, device.in(images.iso_mask));
  }

  io::DictionaryMetadata const& metadata() const override { return dictionary_->metadata; }

  std::int64_t segments() const override {
    std::int64_t count = 0;
    for (auto const& some : dictionary_->segments) count += detail::length(some.length);
    return count;
  }

  void each_segments(std::function<void(io::SegmentRefs const&)> const& visit) const override {
    auto const ref = [](auto const& list) {
      return detail::row_major_ref(list.data(), {std::ssize(list)});
    };
    auto lists = dictionary_->segments;
    lists.resize(ranks_.max(std::ssize(lists)));
    for (auto const& some : lists) {
      auto streamline = detail::to_host(E{}, some.streamline);
      for (auto& number : streamline) number += static_cast<std::uint32_t>(dictionary_->first_kept);
      visit({ref(streamline), ref(detail::to_host(E{}, some.voxel)),
             ref(detail::to_host(E{}, some.direction)), ref(detail::to_host(E{}, some.length))});
    }
  }

  void distribute_segments() override {
    dictionary_->scratch = {};
    if (ranks_.size() == 1) return;
    library::distribute_segments(E{}, ranks_, *dictionary_);
    stored_ = {}, resident_ = Device<E>(E{});
  }

  ProblemSize make_problem(io::Array dwi, ArrayRef const& scheme, io::Array confidence,
                           commit::ModelOptions const& options) override {
    Device<E> device(E{});
    bool const has_confidence = confidence.ref().given();
    problem_ = library::make_problem<E>(
        E{}, *dictionary_,
        {input(device, dwi.ref()), input(device, scheme), input(device, confidence.ref())}, options,
        [&] { dwi = {}, confidence = {}, device = Device<E>(E{}); });
    dictionary_ = {}, stored_ = {}, resident_ = Device<E>(E{});
    auto const& a = *problem_.matrix.data;
    return {a.samples, ranks_.sum(a.pairs), ranks_.sum(a.blocks[library::ec].items),
            ranks_.sum(a.blocks[library::iso].items),
            has_confidence && ranks_.sum(detail::length(problem_.data->confidence)) == 0};
  }

  std::vector<std::uint32_t> const& voxels() const override { return problem_.voxels; }

  std::vector<commit::Fit> fit(commit::SolverOptions const& solver,
                               commit::MapOptions const& maps) const override {
    return library::fit(E{}, *problem_.data, solver, maps);
  }

 private:
  static detail::OptionalInput<E> input(Device<E>& device, ArrayRef const& array) {
    return detail::OptionalInput<E>(device.in(array));
  }

  Ranks& ranks_;
  io::StoredSegments stored_;
  Device<E> resident_{E{}};
  std::shared_ptr<library::DictionaryOn<E>> dictionary_;
  library::ProblemHandle<typename E::memory_space> problem_;
};

}  // namespace

std::unique_ptr<Engine> start_engine(std::string const& backend, Ranks& ranks) {
  return make_on<Engine, EngineOn>(backend, ranks);
}

}  // namespace kernos::cli::tracts
