#include "cli/jobs/interpolate/strips.hpp"

#include <cmath>

namespace kernos::cli::interpolate {
Shape Strips::with_own_axes(Shape targets, std::int64_t fields, std::int64_t k) const {
  if (job_.method == Method::idw) targets.insert(targets.begin(), fields);
  if (job_.method == Method::knn) targets.push_back(k);
  return targets;
}

void Strips::each_own(Sink const& sink) {
  Shape const& whole = job_.targets.shape;
  std::int64_t const total = product(whole);
  if (job_.targets.leave_one_out || total == 0) return sink(solve(Shape(whole.size()), whole));

  std::int64_t const target_bytes =
      job_.method == Method::knn
          ? std::int64_t{16} * job_.options.k
          : job_.fields() * (8 + 4 * job_.count + 8 * job_.distance + 8 * job_.share);
  // On the sphere, cells are searched as scattered targets are.
  std::int64_t const search_bytes = job_.sphere || !job_.targets.grid ? 64 : 0;
  Ranks const& ranks = run_.ranks();
  auto const fair_share = [&](std::int64_t n) { return Share{0, ranks.size()}.of(n).size(); };
  auto const most = static_cast<std::int64_t>(
      std::clamp(job_.strip_bytes / static_cast<double>(target_bytes + search_bytes), 1.0, 0x1p30));
  // Cut between layers, or between rows if one layer is too much. Rows stay whole.
  std::size_t const axis =
      whole.size() == 3 && product(whole, 1) > std::min(most, fair_share(total)) ? 1 : 0;
  std::int64_t const unit = product(whole, axis + 1), layers = axis == 1 ? whole[0] : 1;
  std::int64_t const granule =
      std::min(most, fair_share(total)) >= 16 * unit ? 16 : 1;  // of the search
  std::int64_t const step = std::max<std::int64_t>(1, most / unit / granule) * granule;
  // As many in a layer as leave no rank idle.
  std::int64_t const rounds = fair_share(layers * ((whole[axis] + step - 1) / step));
  std::int64_t const cuts = rounds * ranks.size() / layers;
  for (std::int64_t number = ranks.rank(); number < rounds * ranks.size(); number += ranks.size()) {
    auto const rows =
        number < layers * cuts ? Share{number % cuts, cuts}.of(whole[axis], granule) : Interval{};
    Shape start(whole.size()), shape = whole;
    start[0] = std::min(number / cuts, layers - 1), shape[0] = 1;
    start[axis] = rows.begin, shape[axis] = rows.size();
    Strip const strip = solve(start, shape);
    sink(strip);
    run_.progress().update("targets", strip.first + strip.size, total);
  }
}

void Strips::each(Sink const& sink) {
  constexpr std::array members{&Strip::main, &Strip::count, &Strip::distance, &Strip::share,
                               &Strip::dist2};
  each_own([&](Strip const& own) {
    if (run_.leads() && own.size > 0) sink(own);
    Parcel<io::ArrayRef> sent{own.start, {}};
    sent.numbers.insert(sent.numbers.end(), own.shape.begin(), own.shape.end());
    for (auto const member : members) sent.arrays.push_back((own.*member).ref());
    receive_in_turn(run_.ranks(), sent, [&](Parcel<Array>& parcel) {
      auto const middle = parcel.numbers.begin() + std::ssize(own.start);
      Strip strip = room_for({parcel.numbers.begin(), middle}, {middle, parcel.numbers.end()});
      for (std::size_t i = 0; i < members.size(); ++i)
        strip.*members[i] = std::move(parcel.arrays[i]);
      if (strip.size > 0) sink(strip);
    });
  });
}

Strip Strips::room_for(Shape const& start, Shape const& shape) const {
  Shape const extents = with_own_axes(shape, job_.fields(), job_.options.k);
  auto const array = [&](bool wanted, ScalarType type) {
    return wanted ? Array(type, extents) : Array();
  };
  bool const lists = job_.method == Method::knn;
  Strip strip{start,
              shape,
              0,
              product(shape),
              array(true, lists                        ? ScalarType::i64
                          : job_.method == Method::idw ? ScalarType::f64
                                                       : ScalarType::i32),
              array(job_.count, ScalarType::i32),
              array(job_.distance, ScalarType::f64),
              array(job_.share, ScalarType::f64),
              array(lists, ScalarType::f64)};
  for (std::size_t axis = 0; axis < start.size(); ++axis)
    strip.first = strip.first * job_.targets.shape[axis] + start[axis];
  return strip;
}

Strip Strips::solve(Shape const& start, Shape const& shape) {
  return run_.timed(Phase::compute, [&] {
    Strip strip = room_for(start, shape);
    engine_.solve(strip);
    if (job_.targets.fill) keep_valid_cells(strip);
    if (job_.sources.places.ref().given() && !job_.sources.is_part) {
      for (auto& index : strip.main.as<std::int64_t>())
        index = index < 0 ? index : static_cast<std::int64_t>(job_.sources.places[index]);
    }
    tally(strip);
    return strip;
  });
}

/// A cell is a hit on itself, and so is kept already, unless there is smoothing.
void Strips::keep_valid_cells(Strip const& strip) const {
  if (job_.options.smoothing == 0) return;
  std::int64_t const fields = job_.fields();
  for (std::int64_t field = 0; field < fields; ++field) {
    for (std::int64_t i = 0; i < strip.size; ++i) {
      double const value = job_.sources.known[(strip.first + i) * fields + field];
      if (std::isnan(value) || value == job_.options.nodata) continue;
      if (job_.method == Method::idw) {
        strip.main.as<double>()[field * strip.size + i] = value;
      } else {
        strip.main.as<std::int32_t>()[i] = static_cast<std::int32_t>(value);
      }
    }
  }
}

void Strips::tally(Strip const& strip) {
  double const nodata = job_.options.nodata;
  if (job_.method == Method::knn) {
    for (std::int64_t i = 0; i < strip.size; ++i)
      empty_targets += strip.main.as<std::int64_t>()[i * job_.options.k] < 0;
  } else if (job_.method == Method::idw) {
    for (double const value : strip.main.as<double>().first(strip.size))
      empty_targets += std::isnan(value) || value == nodata;
    if (job_.targets.leave_one_out) errors = engine_.errors(strip.main);
  } else {
    auto const predicted = strip.main.as<std::int32_t>();
    empty_targets += std::ranges::count(predicted, static_cast<std::int32_t>(nodata));
    if (!job_.targets.leave_one_out) return;
    auto const measured = job_.sources.known.as<std::int32_t>();
    double right = 0, both = 0;
    for (std::int64_t i = 0; i < strip.size; ++i) {
      if (predicted[i] != nodata && measured[i] != nodata)
        ++both, right += predicted[i] == measured[i];
    }
    accuracy = right / both;
  }
}

}  // namespace kernos::cli::interpolate
