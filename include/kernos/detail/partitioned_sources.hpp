#pragma once

#include <kernos/interpolate.hpp>

namespace kernos::detail {

class Ranks;

/// One rank's sources. They are numbered in rank order, unless `numbers` says otherwise.
struct SourcePart {
  ArrayRef points;
  std::optional<Sphere> sphere = {};
  ArrayRef known = {};    // values or classes
  ArrayRef numbers = {};  // rising
};

enum class Blending { none, idw, majority };

/// Sources that stay on the ranks that hold them. Each call fetches those within reach of this
/// rank's targets, and gives what one rank with all the sources would. Everything is collective,
/// and the arrays must outlive the object.
template <class E>
class PartitionedSources {
 public:
  PartitionedSources(E const& exec, Ranks& ranks, SourcePart const& own, Blending blending,
                     InterpolateOptions const& options);
  ~PartitionedSources();

  /// Without blending, `result` gets the neighbours' numbers and extras.distance their squared
  /// distances.
  void solve(E const& exec, Targets const& targets, ArrayRef const& result,
             Extras const& extras) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kernos::detail
