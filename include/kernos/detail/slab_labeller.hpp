#pragma once

#include <vector>

#include <kernos/label.hpp>

namespace kernos::detail {

class Ranks;

/// Why an image cannot be labelled in slabs with these options, or null.
char const* obstacle_to_slabs(LabelOptions const& options, bool measured);

/// Labels an image that is cut along its axis 0: among the ranks, and on each rank into the same
/// number of slabs, any of which may be empty. Each slab is labelled alone, all are joined, and a
/// slab that is then loaded can be painted and measured. Its tables have a row for each component
/// that begins in it.
template <class E>
class SlabLabeller : public Labeller<E> {
 public:
  /// `own` is the shape of all this rank's planes. Collective.
  SlabLabeller(Ranks& ranks, std::vector<std::int64_t> const& own, ScalarType type,
               LabelOptions const& options, bool measured);
  ~SlabLabeller();

  void label_local(E const& exec, ArrayRef const& slab, ArrayRef const& missing = {});
  /// Returns the count of the whole image. Collective.
  std::int64_t join();
  /// If there is only one slab, it is not read again.
  void load(E const& exec, std::int64_t number, ArrayRef const& slab, ArrayRef const& missing = {});
  /// The labels before those of the loaded slab's rows.
  std::int64_t labels_before() const;
  /// With several slabs on a rank, measures are whole only after every slab has been measured and
  /// this has been called: twice for moments or real intensities, and else once. Collective.
  void end_pass();

 private:
  struct Slabs;
  std::unique_ptr<Slabs> slabs_;
};

}  // namespace kernos::detail
