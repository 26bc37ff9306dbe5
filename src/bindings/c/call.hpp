#pragma once

#include <kernos/kernos.h>

#include "bindings/arguments.hpp"

namespace kernos::bindings {

/// Keeps Kokkos from being ended while it lives.
struct Counted {
  Counted();
  Counted(Counted const&) = delete;
  Counted& operator=(Counted const&) = delete;
  ~Counted();
};

/// An object in the memory of one back end.
template <class T>
struct Kept {
  std::unique_ptr<T> object;
  Place place = Place::host;
  Counted counted{};
};

/// One call from C.
class CCall : public Arguments {
 public:
  using Arguments::Arguments;

  template <class T>
  T& given(char const* name, T* pointer) const {
    if (pointer == nullptr) throw DataError(concat(call(), ": ", name, " is null"));
    return *pointer;
  }
  char const* text(char const* name, char const* pointer) const { return &given(name, pointer); }
  Place place(char const* name, int device) const;

  ArrayRef in(char const* name, kernos_array const* array);
  ArrayRef out(char const* name, kernos_array const* array);
  ArrayRef optional_in(char const* name, kernos_array const* array) {
    return array != nullptr ? in(name, array) : ArrayRef{};
  }

  template <class T>
  T& object(char const* name, Kept<T> const* kept) {
    add(name, given(name, kept).place);
    return *kept->object;
  }

  /// Gives *handle what make() returns, or null if that throws.
  template <class Handle, class Make>
  void create(char const* name, Handle** handle, Make const& make) {
    given(name, handle) = nullptr;
    auto made = std::make_unique<Handle>();
    made->object = make();
    made->place = backend().place;
    *handle = made.release();
  }

 private:
  ArrayRef ref(char const* name, kernos_array const* pointer) const;
};

/// Calls work(), and turns what it throws into a status.
int guarded(char const* name, kernos_options const* options,
            std::function<void(CCall&)> const& work) noexcept;

}  // namespace kernos::bindings
