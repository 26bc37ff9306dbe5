#pragma once

#include <array>

#include "bindings/backend.hpp"

namespace kernos::detail::bindings {

/// The arrays of one call, which must all be in one place.
class Arguments {
 public:
  explicit Arguments(char const* call) : call_(call) {}

  char const* call() const { return call_; }
  Place place() const { return place_; }

  /// For an object that the call works on.
  void add(char const* name, Place place) {
    if (first_ == nullptr) first_ = name, place_ = place;
    require<DataError>(place == place_, call_, ": ", name, " is on ", describe(place), ", but ",
                       first_, " is on ", describe(place_));
  }

  ArrayRef add(char const* name, ArrayRef array, Place place) {
    add(name, place);
    for (int axis = 0; axis < array.rank; ++axis) {
      if (array.extent[axis] == 1 && array.stride[axis] <= 0) array.stride[axis] = 1;
      require<DataError>(array.extent[axis] >= 0 && (array.stride[axis] >= 0 || array.size() == 0),
                         call_, ": ", name, " has a negative extent or stride");
    }
    bool const aligned = reinterpret_cast<std::uintptr_t>(array.data) % size_of(array.type) == 0;
    require<DataError>(array.size() == 0 || (array.data != nullptr && aligned), call_, ": ", name,
                       " has a null or misaligned address");
    return array;
  }

  Backend const& backend() const {
    auto const* const found = backend_at(place_);
    if (found != nullptr) return *found;
    throw DataError(concat(call_, ": ", first_ != nullptr ? first_ : "the data", " is on ",
                           describe(place_), ", for which this Kernos was not built"));
  }

 private:
  static char const* describe(Place place) {
    return std::array{"the host", "a CUDA GPU", "a HIP GPU"}.at(static_cast<std::size_t>(place));
  }

  char const *call_, *first_ = nullptr;
  Place place_ = Place::host;
};

/// A forest, laid out in each place when it is first used there.
struct Model {
  Forest forest;
  std::array<std::unique_ptr<Predictor>, 3> layouts{};

  Predictor const& predictor(Arguments const& arguments) {
    auto& layout = layouts.at(static_cast<std::size_t>(arguments.place()));
    if (!layout) layout = arguments.backend().lay_out(forest);
    return *layout;
  }
};

}  // namespace kernos::detail::bindings
