#pragma once

#include <string>

#include <kernos/detail/option.hpp>

namespace kernos::io {

/// Whether the first row of a CSV file names its columns.
enum class Header { automatic, yes, no };

/// Where a table's targets, weights and features are. A column is a name or a number from 0, and a
/// list has commas between them.
struct TableOptions {
  KERNOS_OPTION(std::string, target, {}, "The column to predict, or several of numbers");
  KERNOS_OPTION(std::string, labels, {},
                "In place of a target: FILE.h5[:/path], with each row's class or numbers; "
                "for a raster, a raster or a layer of points or polygons");
  KERNOS_OPTION(std::string, features, {}, "The columns to learn from (default: all the others)");
  KERNOS_OPTION(std::string, drop, {}, "Columns to leave out");
  KERNOS_OPTION(std::string, categorical, {},
                "Columns of categories, though they look like numbers or identifiers");
  KERNOS_OPTION(std::string, sample_weight, {}, "Each row's weight: a column, or FILE.h5[:/path]");
  KERNOS_OPTION(bool, by_position, false,
                "Give a trained forest the columns in their order, whatever their names");
  KERNOS_OPTION(std::string, missing, {},
                "Other words for a missing value in a CSV file, such as ?; "
                "or the number for no label in a raster of labels");
  KERNOS_OPTION(Header, header, Header::automatic,
                "Whether a CSV file's first row of numbers names its columns",
                .choices = "auto|yes|no");
};

}  // namespace kernos::io
