#pragma once

// What the CF conventions' `units` and `calendar` mean, as far as the jobs need to know.

#include "io/variable/variable.hpp"

namespace kernos::io::cf {

/// From `begin` up to but not including `end`.
struct Period {
  double begin, end;
};

/// The times along an axis, in seconds from the start of the year 0 of its calendar.
class Dates {
 public:
  /// Nothing unless its units are such as "days since 1850-01-01", in a calendar of CF.
  static std::optional<Dates> of(Axis const& axis);

  std::vector<double> const& seconds() const { return seconds_; }
  /// The mean length of a year, in seconds.
  double year() const;
  /// The month, day or hour that 2020-01, 2020-01-03 or 2020-01-03T12 stands for.
  std::optional<Period> period_named(std::string const& text) const;

 private:
  enum class Calendar { standard, gregorian, julian, no_leap, all_leap, equal_months };

  /// Of a year, a month and a day, the last two counted from 1.
  std::optional<Period> day_of(std::int64_t year, std::int64_t month, std::int64_t day) const;

  Calendar calendar_ = Calendar::standard;
  std::vector<double> seconds_;
};

/// Whether both are common units of weather or terrain, and are not the same in any spelling.
bool units_differ(std::string const& a, std::string const& b);

}  // namespace kernos::io::cf
