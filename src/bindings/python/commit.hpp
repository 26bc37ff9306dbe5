#pragma once

#include "bindings/python/call.hpp"
#include "runtime/commit.hpp"

namespace kernos::bindings {

using Dictionary = Held<runtime::Dictionary>;

}  // namespace kernos::bindings
