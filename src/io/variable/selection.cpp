#include "io/variable/selection.hpp"

#include <utility>

#include "io/variable/coordinates.hpp"

namespace kernos::io {
namespace {

struct Entry {
  std::string key, value;
};

std::vector<Entry> entries_of(std::string const& selection) {
  std::vector<Entry> entries;
  for (auto const& part : split(selection, ",")) {
    if (part.empty()) continue;
    auto const sides = split(part, "=");
    require<OptionError>(sides.size() == 2 && !sides[0].empty() && !sides[1].empty(),
                         "the selection has '", excerpt(part),
                         "'; expected AXIS=INDEX, AXIS=NAME or AXIS=FIRST:END");
    entries.push_back({lower_case(sides[0]), sides[1]});
  }
  return entries;
}

/// As in Python, but one that leaves the axis, or takes nothing, is an error.
std::optional<detail::Interval> range_named(std::string const& text, std::int64_t size) {
  auto const ends = split(text, ":");
  auto const end = [&](std::string const& given, std::int64_t usual) {
    auto const number =
        given.empty() ? usual : parse_number<std::int64_t>(given).value_or(-size - 1);
    return number < 0 ? number + size : number;
  };
  if (ends.size() != 2) return {};
  detail::Interval const range{end(ends[0], 0), end(ends[1], size)};
  return range.begin >= 0 && range.begin < range.end && range.end <= size ? std::optional(range)
                                                                          : std::nullopt;
}

/// The cells that an entry takes along its axis.
struct Taken {
  detail::Interval range;
  bool is_dropped;
};

Taken by_coordinates(Description const& about, std::size_t axis, Entry const& entry,
                     std::string const& source) {
  auto const cells = cells_at(about, axis, entry.value);
  auto const given = concat(entry.key, "=", excerpt(entry.value));
  auto const extent = describe_coordinates(about, axis);
  bool const is_range = entry.value.find(':') != std::string::npos;
  require<OptionError>(!cells.empty(), source, ": has no ", given,
                       extent.empty() ? "; that axis has no coordinates, so give indices" : extent);
  require<OptionError>(is_range || cells.size() == 1, source, ": has ", cells.size(), " steps in ",
                       given,
                       "; name a day or an hour, as in 2020-01-03T12, or keep them all with ",
                       given, ":", excerpt(entry.value));
  require<OptionError>(cells.back() - cells.front() + 1 == std::ssize(cells), source, ": ", given,
                       " lies in separate parts of the axis, and a selection is one range of cells",
                       extent);
  return {{cells.front(), cells.back() + 1}, !is_range};
}

/// Those who name latitudes or longitudes often mean degrees, as xarray and CDO do.
void require_no_degrees(Description const& about, std::size_t axis, Entry const& entry,
                        detail::Interval range, std::string const& source) {
  AxisKind const kind = about.axes[axis].kind;
  if (!about.place.crs.geographic || (kind != AxisKind::x && kind != AxisKind::y) ||
      entry.key == "x" || entry.key == "y" || entry.key == std::to_string(axis))
    return;
  auto const cells = cells_at(about, axis, entry.value);
  auto const ends = split(entry.value, ":");
  auto const first = parse_number<std::int64_t>(ends[0]),
             last = parse_number<std::int64_t>(ends[1]);
  // No degrees are meant by lat=0:500, by lon=2:-2, or by lon=3: on a grid that begins at 100.
  if (std::max(std::abs(first.value_or(0)), std::abs(last.value_or(0))) >
          (kind == AxisKind::x ? 360 : 90) ||
      (first && last ? kind == AxisKind::x && *first > *last
                     : std::ssize(cells) == about.axes[axis].size))
    return;
  auto const in_degrees = [](std::string const& end) { return end.empty() ? end : end + ".0"; };
  require<OptionError>(
      cells.empty() || (cells.front() == range.begin && cells.back() + 1 == range.end), source,
      ": ", entry.key, "=", entry.value, " may mean degrees or indices; write ", entry.key, "=",
      in_degrees(ends[0]), ":", in_degrees(ends[1]), " for degrees, and ",
      kind == AxisKind::x ? "x=" : "y=", entry.value, " or ", axis, "=", entry.value,
      " for indices");
}

Taken taken_by(Description const& about, std::size_t axis, Entry const& entry,
               std::string const& source) {
  Axis const& along = about.axes[axis];
  if (auto const index = index_named(entry.value, along.size, along.labels))
    return {{*index, *index + 1}, true};
  if (auto const range = range_named(entry.value, along.size)) {
    require_no_degrees(about, axis, entry, *range, source);
    return {*range, false};
  }
  if (names_coordinates(entry.value) && entry.key != std::to_string(axis))
    return by_coordinates(about, axis, entry, source);
  auto const extent = describe_coordinates(about, axis);
  throw OptionError(
      concat(source, ": has no ", entry.key, "=", excerpt(entry.value),
             "; indices count from 0, and its axes are ", describe_axes(about), extent,
             extent.empty() ? "" : "; a coordinate needs a decimal point and the axis's name"));
}

template <class T>
void keep_range(std::vector<T>& list, std::int64_t start, std::int64_t size) {
  if (!list.empty()) list = {list.begin() + start, list.begin() + start + size};
}

Position cut(Position position, Description const& about, Box const& box,
             std::vector<bool> const& dropped) {
  Shape shape;
  Box own;
  for (auto const& name : std::exchange(position.axes, {})) {
    auto const axis = std::ranges::find(about.axes, name, &Axis::name) - about.axes.begin();
    shape.push_back(about.axes[axis].size);
    own.start.push_back(box.start[axis]);
    own.shape.push_back(box.shape[axis]);
    if (!dropped[axis]) position.axes.push_back(name);
  }
  if (own.shape == shape) return position;
  Array const part = cropped(Array(position.values, shape), own);
  position.values.assign(part.as<double>().begin(), part.as<double>().end());
  return position;
}

ChunkGrid cut(ChunkGrid const& chunks, Box const& box, std::vector<bool> const& dropped) {
  ChunkGrid own;
  for (std::size_t axis = 0; axis < chunks.extents.size(); ++axis) {
    if (dropped[axis]) continue;
    own.extents.push_back(chunks.extents[axis]);
    own.offset.push_back(box.start[axis] - chunks.edge_before(axis, box.start[axis]));
  }
  return own;
}

/// A box of the variable, without the dropped axes, along which the box has length 1.
Variable part_of(Variable variable, Box const& box, std::vector<bool> const& dropped) {
  Description& about = variable.about;
  for (auto& position : about.place.positions)
    position = cut(std::move(position), about, box, dropped);
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < about.axes.size(); ++i) {
    Axis& axis = about.axes[i];
    double const cells = static_cast<double>(box.start[i]) + (dropped[i] ? 0.5 : 0);
    for (int d = 0; d < 3; ++d) about.place.origin[d] += cells * axis.direction[d];
    if (about.place.nifti && cells != 0 && !is_not_space(axis))
      about.place.nifti->is_outdated = true;
    if (dropped[i] && axis.kind == AxisKind::channel && !axis.labels.empty())
      about.name = axis.labels[box.start[i]];
    axis.size = box.shape[i];
    keep_range(axis.coordinates, box.start[i], axis.size);
    keep_range(axis.labels, box.start[i], axis.size);
    if (axis.attributes.contains("bounds"))
      keep_range(std::get<std::vector<double>>(axis.attributes["bounds"]), 2 * box.start[i],
                 2 * axis.size);
    if (!dropped[i]) axes.push_back(std::move(axis));
  }
  about.axes = std::move(axes);
  variable.chunks = cut(variable.chunks, box, dropped);
  variable.read = [box, dropped, is_reversed = variable.is_reversed,
                   read = std::move(variable.read)](Box const& wanted) {
    Box outer = box;
    for (std::size_t i = 0, own = 0; i < dropped.size(); ++i) {
      if (dropped[i]) continue;
      outer.start[i] += wanted.start[own];
      outer.shape[i] = wanted.shape[own++];
    }
    Block block = read(outer);
    block.reshape((is_reversed ? wanted.reversed() : wanted).shape);
    return block;
  };
  return variable;
}

}  // namespace

std::optional<std::size_t> axis_named(Description const& about, std::string const& key) {
  auto const& axes = about.axes;
  AxisKind const kind = kind_named(key);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (lower_case(axes[i].name) == key || std::to_string(i) == key) return i;
  }
  if (kind == AxisKind::unknown || kind == AxisKind::other) return {};
  if (auto const found = std::ranges::find(axes, kind, &Axis::kind); found != axes.end())
    return found - axes.begin();
  auto const from_end = static_cast<std::size_t>(kind);
  if (kind > AxisKind::z || from_end > axes.size()) return {};
  std::size_t const place = axes.size() - from_end;
  return axes[place].kind == AxisKind::unknown ? std::optional(place) : std::nullopt;
}

std::optional<std::string> take_entry(std::string& selection,
                                      std::vector<std::string> const& keys) {
  std::optional<std::string> found;
  for (auto const& [key, value] : entries_of(std::exchange(selection, {}))) {
    if (std::ranges::count(keys, key) > 0) {
      found = value;
    } else {
      selection += concat(key, "=", value, ",");
    }
  }
  return found;
}

std::optional<std::int64_t> index_named(std::string const& text, std::int64_t size,
                                        std::vector<std::string> const& labels) {
  if (auto const number = parse_number<std::int64_t>(text);
      number && *number >= -size && *number < size)
    return *number < 0 ? *number + size : *number;
  if (std::ranges::count(labels, lower_case(text), lower_case) != 1) return {};
  return std::ranges::find(labels, lower_case(text), lower_case) - labels.begin();
}

Variable selected(Variable variable, std::string const& selection, Strictness strictness) {
  Description const& about = variable.about;
  Box box = Box::whole(variable.shape());
  std::vector<bool> dropped(box.shape.size()), named(box.shape.size());
  bool const is_known = std::ranges::count(about.axes, AxisKind::unknown, &Axis::kind) == 0;
  for (auto const& [key, value] : entries_of(selection)) {
    auto const axis = axis_named(about, key);
    // Files leave out the axes of length 1.
    bool const is_implied = is_known && value == "0" && kind_named(key) != AxisKind::unknown;
    if (!axis && (is_implied || strictness == Strictness::lenient)) continue;
    if (!axis) {
      throw OptionError(concat(variable.source, ": has no axis '", excerpt(key),
                               "' to select from; its axes are ", describe_axes(about)));
    }
    require<OptionError>(!named[*axis], "the selection names the axis ", key, " twice");
    named[*axis] = true;
    auto const [range, is_dropped] = taken_by(about, *axis, {key, value}, variable.source);
    box.start[*axis] = range.begin;
    box.shape[*axis] = range.size();
    dropped[*axis] = is_dropped;
    if (!is_dropped) variable.kept.push_back(about.axes[*axis].name);
  }
  return std::ranges::count(named, true) > 0 ? part_of(std::move(variable), box, dropped)
                                             : variable;
}

detail::Interval range_selected(Variable const& variable, std::size_t axis,
                                std::string const& selection) {
  for (auto const& entry : entries_of(selection)) {
    if (axis_named(variable.about, entry.key) == axis)
      return taken_by(variable.about, axis, entry, variable.source).range;
  }
  return {0, variable.about.axes[axis].size};
}

Variable squeezed(Variable variable, std::size_t rank) {
  auto const& axes = variable.about.axes;
  std::vector<bool> dropped(axes.size());
  std::size_t left = axes.size();
  for (bool const spares_space : {true, false}) {
    for (std::size_t n = 0; n < axes.size() && left > rank; ++n) {
      std::size_t const i = variable.is_reversed ? axes.size() - 1 - n : n;
      if (dropped[i] || axes[i].size != 1 || (spares_space && !is_not_space(axes[i]))) continue;
      dropped[i] = true;
      --left;
    }
  }
  Box const whole = Box::whole(variable.shape());
  return left < axes.size() ? part_of(std::move(variable), whole, dropped) : variable;
}

}  // namespace kernos::io
