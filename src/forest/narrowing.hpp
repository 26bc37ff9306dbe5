#pragma once

#include <kernos/types/forest.hpp>

namespace kernos::detail::forest {

/// Throws a DataError if the forest depends on differences that float32 loses, as it may with times
/// or map coordinates. `taker` names the program that would round the features, and `advice` ends
/// the message. The forest must be well formed.
void require_float32_suffices(Forest const& forest, char const* taker, char const* advice);

}  // namespace kernos::detail::forest
