#pragma once

#include "core/options.hpp"
#include "runtime/backend.hpp"

namespace kernos::bindings {

using detail::ArrayRef;
using detail::concat;
using detail::NamedValues;
using detail::require;
using runtime::Backend;
using runtime::Place;

/// The arrays and options of one call. The arrays must all be in one place.
class Arguments {
 public:
  Arguments(char const* call, NamedValues options) : call_(call), options_(std::move(options)) {}

  char const* call() const { return call_; }

  /// Fills the structs from the call's options, of which none may be left over.
  template <class... Structs>
  void read_options(Structs&... structs) const {
    detail::read_options(call_, options_, structs...);
  }
  template <class Options>
  Options options() const {
    Options result;
    read_options(result);
    return result;
  }
  bool has_options() const { return !options_.empty(); }
  bool has_option(char const* name) const { return detail::value_named(options_, name) != nullptr; }
  void require_axes(char const* name, int axes) const {
    detail::require_axes(call_, options_, name, axes);
  }

  /// For an object that the call works on.
  void add(char const* name, Place place);
  ArrayRef add_input(char const* name, ArrayRef array, Place place);
  /// It may not share its memory with an array added before it.
  ArrayRef add_output(char const* name, ArrayRef array, Place place);
  /// Lets later outputs overwrite the arrays so far, which the call has read by then.
  void allow_overwriting() { arrays_.clear(); }

  /// The best for the arrays' place.
  Backend const& backend() const;

 private:
  char const *call_, *first_ = nullptr;
  NamedValues options_;
  Place place_ = Place::host;
  std::vector<std::pair<char const*, ArrayRef>> arrays_;
};

}  // namespace kernos::bindings
