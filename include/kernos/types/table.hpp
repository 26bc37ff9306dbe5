#pragma once

#include <string>

#include <kernos/detail/option.hpp>

namespace kernos::io {

/// Where a table's targets, weights and features are. A column is a name or a number from 0, and a
/// list has commas between them.
struct TableOptions {
  KERNOS_OPTION(std::string, target, {}, "The column to predict");
  KERNOS_OPTION(std::string, labels, {},
                "In place of a target: FILE.h5[:/path], with each row's class or number");
  KERNOS_OPTION(std::string, features, {}, "The columns to learn from (default: all the others)");
  KERNOS_OPTION(std::string, drop, {}, "Columns to leave out");
  KERNOS_OPTION(std::string, categorical, {},
                "Columns to take as text, though they look like numbers");
  KERNOS_OPTION(std::string, sample_weight, {}, "Each row's weight: a column, or FILE.h5[:/path]");
  KERNOS_OPTION(bool, by_position, false,
                "Give a trained forest the columns in their order, whatever their names");
};

}  // namespace kernos::io
