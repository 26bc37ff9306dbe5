#pragma once

#include <kernos/types/match.hpp>

#include "runtime/backend.hpp"

namespace kernos::runtime {

/// As kernos::match.
void match(Backend const& backend, ArrayRef const& patterns, ArrayRef const& queries,
           ArrayRef const& index, ArrayRef const& distance, MatchOptions const& options);

/// As kernos::Matcher.
class Matcher {
 public:
  virtual ~Matcher() = default;
  virtual void match(ArrayRef const& queries, ArrayRef const& index,
                     ArrayRef const& distance) const = 0;
};

std::unique_ptr<Matcher> make_matcher(Backend const& backend, ArrayRef const& patterns,
                                      MatchOptions const& options);

}  // namespace kernos::runtime
