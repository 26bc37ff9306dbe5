#pragma once

// The steps of check_forest, for a caller that has threads to share the trees among.

#include <cstddef>

#include <kernos/types/forest.hpp>

namespace kernos::detail::forest {

/// Throws a DataError for any fault outside the trees.
void check_outline(Forest const& forest);

/// What is wrong with a tree, or nullptr.
char const* fault_in_tree(Forest const& forest, std::size_t tree);

/// Throws a DataError if there is a fault.
void refuse_tree(std::size_t tree, char const* fault);

}  // namespace kernos::detail::forest
