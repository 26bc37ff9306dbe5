#pragma once

// What the formats take from core.

#include "core/arrays/array.hpp"
#include "core/text.hpp"
#include "core/value.hpp"

namespace kernos::io {

using detail::after;
using detail::Array;
using detail::ArrayRef;
using detail::bytes_of;
using detail::concat;
using detail::excerpt;
using detail::listed;
using detail::lower_case;
using detail::parse_number;
using detail::product;
using detail::replaced;
using detail::require;
using detail::ScalarType;
using detail::Shape;
using detail::split;
using detail::to_string;
using detail::trimmed;
using detail::Value;
using detail::without_call;

}  // namespace kernos::io
