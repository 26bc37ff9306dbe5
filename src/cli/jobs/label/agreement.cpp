#include "cli/jobs/label/agreement.hpp"

#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/cf/cf.hpp"
#include "io/cf/units.hpp"
#include "io/variable/formats.hpp"
#include "io/variable/selection.hpp"

namespace kernos::cli::label {
namespace {

constexpr double year_days = 365.2425;

/// In years; empty if the axis has no dates. The days or months of a climatology lie in the year 0.
std::vector<double> years_along(io::Axis const& axis) {
  std::vector<double> years;
  if (auto const dates = io::cf::Dates::of(axis)) {
    for (double const seconds : dates->seconds()) years.push_back(seconds / dates->year());
  } else if (axis.name == "dayofyear" || axis.name == "month") {
    for (double const number : axis.coordinates)
      years.push_back((number - 1) / (axis.name == "month" ? 12 : year_days));
  }
  return years;
}

struct Times {
  std::vector<double> years;  // of the selected steps
  double step = 0;
};

/// The file is opened again, since a selection of one step has dropped its date.
Times times_in(std::string const& name, std::string const& selection, std::string const& own) {
  auto const format = io::format_of(name);
  if (format != io::Format::netcdf && format != io::Format::zarr) return {};
  auto const whole = io::open_variable(name, {});
  for (std::size_t axis = 0; axis < whole.about.axes.size(); ++axis) {
    auto const years = years_along(whole.about.axes[axis]);
    auto const names_axis = [&](std::string const& entry) {
      return !entry.empty() && io::axis_named(whole.about, io::split(entry, "=").front()) == axis;
    };
    if (years.size() < 2 || std::ranges::any_of(io::split(io::lower_case(own), ","), names_axis))
      continue;
    auto const range = io::range_selected(whole, axis, selection);
    return {{years.begin() + range.begin, years.begin() + range.end},
            std::abs(years[1] - years[0])};
  }
  return {};
}

/// Headers round a size to a few digits.
bool are_near(double a, double b) { return std::abs(a - b) <= 0.02 * std::max(a, b); }

std::string describe_size(io::Description const& about) {
  return fmt::format("{:g} {}", fmt::join(io::voxel_size_of(about), " x "), about.place.unit);
}

}  // namespace

void require_same_dates(std::string const& second, std::string const& image,
                        std::string const& selection, std::string const& own) {
  Times const other = times_in(second, selection, own);
  if (other.years.empty()) return;
  Times const first = times_in(image, selection, {});
  if (first.years.size() != other.years.size()) return;
  // Leap days and calendars move a date's place in the year by a few days.
  constexpr double drift = 3 / year_days;
  for (std::size_t i = 0; i < first.years.size(); ++i) {
    double const whole = other.years[i] - first.years[i], apart = std::remainder(whole, 1);
    double const most = 0.999 * std::max(first.step, other.step) + (apart != whole ? drift : 0);
    if (!(std::abs(apart) > most)) continue;
    throw FileError(fmt::format(
        "{}: its dates are {:.3g} days {} in the year than those of {}; give --no-match-dates to "
        "pair the steps in their order",
        second, std::abs(apart) * year_days, apart > 0 ? "later" : "earlier", image));
  }
}

void require_same_unit(io::Variable const& thresholds, io::Variable const& image) {
  auto const unit = io::cf::text_in(thresholds.about.attributes, "units"),
             expected = io::cf::text_in(image.about.attributes, "units");
  io::require_in(thresholds.source, !io::cf::units_differ(unit, expected), "is in ", unit, ", but ",
                 image.source, " is in ", expected,
                 "; convert the thresholds, and set their attribute units to match");
}

void require_same_pixel_size(io::Variable const& second, io::Variable const& image) {
  double const unit = io::micrometres_in(second.about.place.unit),
               expected_unit = io::micrometres_in(image.about.place.unit);
  for (std::size_t i = 0; i < image.about.axes.size() && unit * expected_unit > 0; ++i) {
    double const step = second.about.axes[i].step, expected = image.about.axes[i].step;
    // Programs write 1 for a size that they do not know.
    if (step == 0 || expected == 0 || step == 1 || expected == 1) continue;
    io::require_in(second.source, are_near(step * unit, expected * expected_unit), "has pixels of ",
                   describe_size(second.about), ", but ", image.source, " has ",
                   describe_size(image.about),
                   "; resample one onto the other, or give the true size with --voxel-size");
  }
}

void require_order_of_axes(std::vector<double> const& size, io::Variable const& image) {
  auto const& axes = image.about.axes;
  auto const is_own = [&](std::vector<double> const& given) {
    return std::ranges::equal(axes, given, [](io::Axis const& axis, double step) {
      return axis.step == 0 || are_near(axis.step, step);
    });
  };
  std::vector const reversed(size.rbegin(), size.rend());
  io::require<OptionError>(
      axes.size() < 3 || axes.back().kind != io::AxisKind::x || is_own(size) || !is_own(reversed),
      "--voxel-size is ", io::to_string(size), ", which matches ", image.source,
      " in the order x, y, z; it follows the image's axes, ", io::describe_axes(image.about),
      ", so give ", io::to_string(reversed));
}

}  // namespace kernos::cli::label
