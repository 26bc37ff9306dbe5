#pragma once

// What every call shares: the checks of its arguments, its index, and the choice of search.

#include <kernos/interpolate.hpp>

#include "interpolate/search.hpp"

namespace kernos::detail {

struct SourceIndex {
  Shape shape;
  int dims = 2;              // of the caller's points
  double sphere_radius = 0;  // 0 for flat space
  /// A grid that is searched by windows has no tree.
  std::optional<Grid> raster;
  interpolate::Tree tree;
  Workspace memory;
};

namespace interpolate {

/// Checks the options.
Blend blend_of(char const* call, Method method, InterpolateOptions const& options,
               double sphere_radius);

/// Checks a grid, and returns the shape of its arrays.
Shape shape_of_grid(char const* call, Grid const& grid, int dims);

/// The sources, targets and options of one call.
class Problem {
 public:
  /// Checks them, and launches nothing.
  Problem(char const* name, Sources sources, Targets targets, Method method,
          InterpolateOptions const& options);

  /// An output has the targets' shape, or their count, between the given axes.
  void check_output(char const* name, ArrayRef const& array, Shape const& before,
                    Shape const& after = {}) const;
  /// Returns the axis of the fields, if there is one.
  Shape check_values(ArrayRef const& values) const;
  /// Once prepared: whether most targets just take a raster's nearest cell. They then need no
  /// order, and looking at every source first would cost more than the search.
  bool takes_nearest_cells() const { return blend.k == 1 && index && index->raster; }

  void check_classes(ArrayRef const& classes) const;

  /// Indexes the sources, unless that has been done, and puts the targets in order.
  template <class E>
  void prepare(E const& exec, bool needs_tree = false);

  /// The same for a problem that does not outlive its arrays, and has no `pending` targets. A small
  /// one then gets neither index nor slots.
  template <class E>
  void prepare_for_one_call(E const& exec);

  /// Gives every target its result, or only those that are `pending`, whose entries may change.
  template <class E>
  void solve(E const& exec, Blend const& how, Presence const& presence,
             std::uint8_t* pending = nullptr) const;

  char const* call;
  Blend blend;  // the options; no arrays
  Index source_count = 0;
  std::shared_ptr<SourceIndex const> index;
  TargetSlots slots;

 private:
  Sources sources_;
  Targets targets_;
  Shape source_shape_, target_shape_;
  std::optional<BruteForceInput> brute_force_;
  Workspace memory_;
};

/// The tree without the sources that are missing. If `depth` is not 0, it may also drop a source
/// that has that many others with lower indices at the same point.
template <class E>
Tree usable_part(E const& exec, Tree const& tree, Presence const& presence, int depth,
                 Workspace& memory);

/// Fields that lack the same sources, and so share one search.
struct FieldGroup {
  std::vector<int> fields;
  Presence presence;
};

/// Points a blend at the values, which `memory` keeps if they had to be copied.
template <class E>
void bind_values(E const& exec, ArrayRef const& values, Shape const& fields, Blend& blend,
                 Workspace& memory);

template <class E>
std::vector<FieldGroup> group_fields(E const& exec, Blend const& blend, Index sources);

/// Solves for one group of the blend's fields.
template <class E>
void solve_fields(E const& exec, Problem const& problem, Blend blend, FieldGroup const& group,
                  std::uint8_t* pending = nullptr) {
  Workspace memory;
  blend.field_count = static_cast<int>(group.fields.size());
  if (blend.field_count < blend.fields_per_source)
    blend.fields = memory.keep(upload(exec, "kernos::interpolate::fields", group.fields));
  problem.solve(exec, blend, group.presence, pending);
}

}  // namespace interpolate
}  // namespace kernos::detail
