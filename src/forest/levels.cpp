#include "forest/levels.hpp"

#include <cmath>
#include <set>
#include <unordered_map>

namespace kernos::detail::forest {

std::int64_t recode(Array const& table, std::int64_t column, Texts const& labels,
                    Texts const& levels) {
  constexpr double missing = std::numeric_limits<double>::quiet_NaN();
  std::unordered_map<std::string_view, double> places;
  for (std::size_t i = 0; i < levels.size(); ++i) places.emplace(levels[i], i);
  std::vector<double> codes(labels.size());
  std::ranges::transform(labels, codes.begin(), [&](auto const& label) {
    return places.contains(label) ? places.at(label) : missing;
  });

  std::int64_t unseen = 0;
  auto const change = [&]<class T>(std::span<T> values) {
    for (std::int64_t at = column; at < table.size(); at += table.shape()[1]) {
      T const old = values[at];
      bool const listed = old >= 0 && old < static_cast<double>(codes.size());
      values[at] = static_cast<T>(listed ? codes[static_cast<std::size_t>(old)] : missing);
      unseen += std::isnan(values[at]) && !std::isnan(old);
    }
  };
  table.type() == ScalarType::f32 ? change(table.as<float>()) : change(table.as<double>());
  return unseen;
}

Texts code_levels(Array const& table, std::int64_t column, Texts const& labels) {
  Texts levels = labels;
  std::ranges::sort(levels);
  recode(table, column, labels, levels);
  return levels;
}

std::int64_t recode_classes(Array const& targets, Texts const& labels, Forest const& forest) {
  std::int64_t const unknown = recode(targets, 0, labels, forest.names.classes);
  for (double& value : targets.as<double>())
    value = std::isnan(value) ? 0.5 : forest.classes[static_cast<std::size_t>(value)];
  return unknown;
}

TargetKind kind_of(std::span<double const> targets, bool stored_as_integers) {
  if (stored_as_integers) return TargetKind::integers;
  bool const whole = std::ranges::all_of(targets, [](double x) { return std::trunc(x) == x; });
  return whole ? TargetKind::whole_reals : TargetKind::fractions;
}

ForestTask task_for(std::span<double const> targets, TargetKind kind, bool named) {
  if (kind == TargetKind::fractions) return ForestTask::regression;
  if (kind != TargetKind::whole_reals || named) return ForestTask::classification;
  std::set<double> distinct;
  for (double const target : targets) {
    distinct.insert(target);
    if (distinct.size() > usual_classes) return ForestTask::regression;
  }
  return ForestTask::classification;
}

Texts names_of_classes(std::span<double const> targets, Texts const& names) {
  if (names.empty()) return {};
  std::vector<bool> occurs(names.size());
  for (double const target : targets) occurs[static_cast<std::size_t>(target)] = true;
  Texts found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (occurs[i]) found.push_back(names[i]);
  }
  return found;
}

}  // namespace kernos::detail::forest
