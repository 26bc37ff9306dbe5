#include "io/cf/units.hpp"

#include <cmath>

#include "io/cf/cf.hpp"

namespace kernos::io::cf {
namespace {

constexpr double hour_seconds = 3600, day_seconds = 24 * hour_seconds;

/// The year, month, day, hours, minutes, seconds and offset from UTC, as far as they are given.
/// Empty if the text is no date.
std::vector<double> fields_of(std::string const& text) {
  std::vector<double> fields;
  for (auto const& word : split(lower_case(text), "-+: tz")) {
    if (word.empty() || word == "u" || word == "c") continue;  // "UTC" is cut at its T
    auto const number = parse_number<double>(word);
    if (!number || !(*number < 1e6)) return {};
    fields.push_back(*number);
  }
  return text.starts_with('-') ? std::vector<double>() : fields;
}

/// One spelling for each common unit; empty for any other.
std::string usual_spelling(std::string const& unit) {
  std::string text = lower_case(plain_unit(unit));
  for (char const* const part : {" ", "_", "*", "^", ".", "degrees", "degree", "deg", "°"})
    text = replaced(text, part, "");
  // A kilogram of water on a square metre is a millimetre deep.
  text = replaced(replaced(text, "kgm-2", "mm"), "kg/m2", "mm");
  for (char const* const spellings :
       {"k kelvin", "c celsius", "f fahrenheit", "pa", "hpa mb mbar millibar millibars", "kpa", "m",
        "cm", "mm", "km", "ft foot feet", "mm/s mms-1", "mm/h mm/hr mmh-1 mmhr-1",
        "mm/d mm/day mmd-1 mmday-1", "m/s ms-1", "km/h kmh-1", "kt knot knots", "1", "% percent"}) {
    if (auto const all = split(spellings, " "); std::ranges::count(all, text) > 0) return all[0];
  }
  return "";
}

}  // namespace

std::optional<Dates> Dates::of(Axis const& axis) {
  using enum Calendar;
  static std::map<std::string, Calendar> const calendars{
      {"", standard},          {"standard", standard},
      {"gregorian", standard}, {"proleptic_gregorian", gregorian},
      {"julian", julian},      {"noleap", no_leap},
      {"365_day", no_leap},    {"all_leap", all_leap},
      {"366_day", all_leap},   {"360_day", equal_months}};
  static std::map<std::string, double> const steps{
      {"day", day_seconds},  {"hour", hour_seconds}, {"minute", 60},      {"second", 1},
      {"millisecond", 1e-3}, {"microsecond", 1e-6},  {"nanosecond", 1e-9}};
  auto const units = lower_case(text_in(axis.attributes, "units"));
  auto name = split(units, " ").front();
  if (name.ends_with('s')) name.pop_back();
  auto const step = steps.find(name);
  auto const calendar = calendars.find(lower_case(text_in(axis.attributes, "calendar")));
  auto epoch = fields_of(std::string(after(units, " since ", '\0')));
  if (step == steps.end() || calendar == calendars.end() || axis.coordinates.empty() ||
      epoch.size() < 3 || (epoch.size() > 6 && epoch[6] != 0))
    return {};
  epoch.resize(6);
  Dates dates;
  dates.calendar_ = calendar->second;
  auto const day =
      dates.day_of(std::llround(epoch[0]), std::llround(epoch[1]), std::llround(epoch[2]));
  if (!day) return {};
  double const start = day->begin + epoch[3] * hour_seconds + epoch[4] * 60 + epoch[5];
  // An hour is no round number of days.
  for (double const at : axis.coordinates)
    dates.seconds_.push_back(std::round(start + at * step->second));
  return dates;
}

double Dates::year() const {
  constexpr std::array days{365.2425, 365.2425, 365.25, 365.0, 366.0, 360.0};
  return days.at(static_cast<std::size_t>(calendar_)) * day_seconds;
}

std::optional<Period> Dates::period_named(std::string const& text) const {
  auto const fields = fields_of(text);
  if (fields.size() < 2 || fields.size() > 4 || text.find('.') != std::string::npos) return {};
  std::int64_t const year = std::llround(fields[0]), month = std::llround(fields[1]);
  auto const day = day_of(year, month, fields.size() > 2 ? std::llround(fields[2]) : 1);
  if (!day || fields.size() == 3) return day;
  if (fields.size() == 2) {
    auto const next = day_of(year + month / 12, month % 12 + 1, 1);
    return Period{day->begin, next.value_or(*day).begin};
  }
  double const begin = day->begin + fields[3] * hour_seconds;
  return begin < day->end ? std::optional(Period{begin, begin + hour_seconds}) : std::nullopt;
}

std::optional<Period> Dates::day_of(std::int64_t year, std::int64_t month, std::int64_t day) const {
  using enum Calendar;
  // The standard calendar is the Julian until 1582, whose year 0 begins two days earlier.
  bool const is_early =
      calendar_ == standard && std::tuple(year, month, day) < std::tuple(1582, 10, 15);
  auto const days_before = [&](std::int64_t y) {
    if (calendar_ > julian)
      return y * (calendar_ == no_leap ? 365 : calendar_ == all_leap ? 366 : 360);
    std::int64_t const days = 365 * y + (y + 3) / 4;
    return is_early || calendar_ == julian ? days - 2 : days - (y + 99) / 100 + (y + 399) / 400;
  };
  std::array<std::int64_t, 12> months{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  months[1] += days_before(year + 1) - days_before(year) - 365;
  if (calendar_ == equal_months) months.fill(30);
  if (month < 1 || month > 12 || day < 1 || day > months.at(month - 1)) return {};
  std::int64_t days = days_before(year) + day - 1;
  for (std::int64_t i = 0; i < month - 1; ++i) days += months.at(i);
  double const begin = static_cast<double>(days) * day_seconds;
  return Period{begin, begin + day_seconds};
}

bool units_differ(std::string const& a, std::string const& b) {
  std::string const one = usual_spelling(a), other = usual_spelling(b);
  auto const [shorter, longer] = std::minmax(one, other);
  // A day's or an hour's rain is stated both as a depth and as a rate.
  return !shorter.empty() && shorter != longer &&
         !(shorter == "mm" && (longer == "mm/d" || longer == "mm/h"));
}

}  // namespace kernos::io::cf
