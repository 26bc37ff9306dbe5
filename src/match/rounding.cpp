// Rounds patterns and queries for the filter, and works out their allowances; rounding.hpp derives
// them. A GPU's sub-group takes a row, and a CPU's thread a row in each SIMD lane. Both pass over
// it a few times. No result here need be the same on every back end, since the allowances cover any
// order of summation.

#include "match/rounding.hpp"

#include "core/parallel/team.hpp"
#include "match/tuning.hpp"

namespace kernos::detail::match {
namespace {

/// Products of values within this factor of 1 neither overflow nor vanish.
constexpr double safe_size = 0x1p400;

/// What the passes find of a row, or of one in each lane.
template <class Real>
struct Sums {
  Real largest, squares;  // of the values, the second once they are shrunk; 1 unless needed
  Real shrink, inverse_norm;
  Real norm2, moved2;  // of x or y, and of what rounding adds to it
  Real projection;     // a query's on the centre, and a pattern's on the frame's direction

  KOKKOS_FORCEINLINE_FUNCTION Sums<double> in_lane(int l) const {
    return {lane(largest, l), lane(squares, l), lane(shrink, l),    lane(inverse_norm, l),
            lane(norm2, l),   lane(moved2, l),  lane(projection, l)};
  }
};

template <class E, class Element, int Size>
struct RoundRows {
  using F = Format<Element>;
  using Score = typename F::Score;
  static constexpr int threads = Tuning<E>::rounding_threads, W = simd_width<double, E>;
  static constexpr int staged_bytes = Tuning<E>::staged_bytes;
  static constexpr int word_columns = 4;  // of 16 bits, in a lane
  using Group = SubGroup<Size>;
  using Real = Lanes<double, W>;
  using Bits = Lanes<std::uint64_t, W>;

  QueryRange rows;
  int window;
  MatchMeasure measure;
  Frame frame;
  Rounded<E, Element> to;
  PatternNotes notes;
  QueryLimit* limits;  // null for patterns
  double usual_rounding = F::usual_rounding(window), sum_error = F::sum_error(window);
  double weight_of_moving = 1 / usual_rounding + 1;
  bool is_query = limits != nullptr, is_product = measure == MatchMeasure::inner_product;
  bool normalises = measure == MatchMeasure::cosine || (is_product && is_query);
  int columns = static_cast<int>(round_up(window, word_columns));
  // In Fortran's order, a CPU first copies whole cache lines of each column.
  bool stages =
      !is_gpu<E> && rows.rows.has_adjacent_rows() && rows.chosen == nullptr && window <= 1 << 16;
  Index value_bytes = static_cast<Index>(size_of(rows.rows.type));
  Index staged_rows = stages ? staged_bytes / value_bytes : W;
  Index rows_per_team = is_gpu<E> ? threads / Size * clamp<Index>(to.padded * Size >> 21, 1, 8)
                                  : round_up(1 + (1 << 13) / to.pitch, staged_rows);

  /// The W rows from `first`. A CPU copies them, and a GPU reads its row again in each pass.
  struct Block {
    Group group;
    Index first, number;  // in the table, and among the caller's rows
    double* copy;
    Sums<Real> sums;
  };

  /// A sum of products.
  struct Accumulator {
    static constexpr int chains = Tuning<E>::sum_chains;
    Real parts[chains]{};

    KOKKOS_FORCEINLINE_FUNCTION void add(Real a, Real b) {
      Real const sum = multiply_add(a, b, parts[0]);
      parts[0] = parts[chains - 1];
      parts[chains - 1] = sum;
    }
    KOKKOS_FORCEINLINE_FUNCTION Real total(Group group) const {
      return group.sum(chains > 1 ? parts[0] + parts[chains - 1] : parts[0]);
    }
  };

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Team<E, threads>& team) const {
    Group const group(team.rank());
    auto* const copy = team.template scratch<double>(is_gpu<E> ? 0 : Index{columns} * W);
    auto* const staged = team.template scratch<std::byte>(0);
    Index const first = team.item() * rows_per_team, end = min(first + rows_per_team, to.padded);
    for (Index i = first + team.rank() / Size; i < end; i += threads / Size * W) {
      if (i < rows.count) {
        Real const one = broadcast<Real>(1.0);
        Block block{group, i, rows.number(i), copy, {one, one, one, one, one, one, one}};
        if constexpr (!is_gpu<E>) read(block, staged);
        round_block(block);
        if (W == 1 || !finish_ordinary_patterns(i, block.sums)) {
          for (int l = 0; l < W && i + l < rows.count; ++l)
            finish_row(group, i + l, block.sums.in_lane(l));
        }
      }
      for (Index padding = max(i, rows.count); padding < min(i + W, end); ++padding)
        leave_out(group, padding, infinity);
    }
  }

  /// Lanes past the last row repeat it.
  KOKKOS_FORCEINLINE_FUNCTION Index row_of(Block const& block, int l) const {
    return W == 1 ? block.first : min(block.first + l, rows.count - 1);
  }

  KOKKOS_FORCEINLINE_FUNCTION void read(Block const& block, std::byte* staged) const {
    Index const in_stage = block.first & (staged_rows - 1);
    if (stages && in_stage == 0) stage(block, staged);
    Index numbers[W];
    for (int l = 0; l < W; ++l)
      numbers[l] =
          stages ? row_of(block, l) - block.first + in_stage : rows.number(row_of(block, l));
    for (int i = 1; i < word_columns; ++i) store(block.copy + Index{columns - i} * W, Real{});
    Rows const from =
        stages ? Rows{staged, rows.rows.type, staged_rows, 1, staged_rows} : rows.rows;
    from.read_columns(numbers, 0, window, W * from.row_step, block.copy);
  }

  KOKKOS_FUNCTION void stage(Block const& block, std::byte* staged) const {
    constexpr int columns_ahead = 12, line = 64;
    auto const* from = static_cast<std::byte const*>(rows.rows.data) + block.number * value_bytes;
    Index const step = rows.rows.column_step * value_bytes;
    Index const left = (rows.count - block.first) * value_bytes;
    for (int d = 0; d < window; ++d, from += step, staged += staged_bytes) {
      for (int byte = 0; byte <= staged_bytes; byte += line)
        prefetch(from + min(columns_ahead, window - 1 - d) * step + min<Index>(byte, left));
      left >= staged_bytes ? memcpy(staged, from, staged_bytes) : memcpy(staged, from, left);
    }
  }

  /// Calls visit(column, its values), and may go on into the padding.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_value(Block const& block, Visit const& visit) const {
    if constexpr (is_gpu<E>) {
      constexpr int together = 4;
      for (int first = block.group.lane(); first < to.pitch; first += together * Size) {
        double values[together];
        rows.rows.read(block.number, first, Size, window, values);
        KERNOS_UNROLL
        for (int i = 0; i < together; ++i) {
          if (Size == 1 || first + i * Size < to.pitch) visit(first + i * Size, values[i]);
        }
      }
    } else {
      double const* const copy = block.copy;
      for (Index word = 0, end = columns / word_columns; word < end; ++word) {
        KERNOS_UNROLL
        for (int i = 0; i < word_columns; ++i)
          visit(word * word_columns + i, load<W>(copy + (word * word_columns + i) * W));
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION Element* place(Index i, int column) const {
    return is_query ? to.in_query(i, column) : to.at(i, column);
  }

  KOKKOS_FORCEINLINE_FUNCTION void normalise(Block& block) const {
    Sums<Real>& sums = block.sums;
    // No other type's squares can overflow or vanish.
    if (rows.rows.type == ScalarType::f64) {
      Real largest{};
      each_value(block, [&](Index, Real values) { largest = max(max(values, -values), largest); });
      sums.largest = block.group.max(largest);
    }
    if (!normalises) return;
    constexpr std::uint64_t exponent = std::uint64_t{0x7FF} << 52,
                            of_one = std::uint64_t{1023} << 52;
    Real const size = clamp(sums.largest, broadcast<Real>(0x1p-1000), broadcast<Real>(0x1p1000));
    Real const shrink = sums.shrink =
        reinterpret_bits<Real>(Bits(2 * of_one - (reinterpret_bits<Bits>(size) & exponent)));
    Accumulator squares;
    each_value(block, [&](Index, Real values) { squares.add(values * shrink, values * shrink); });
    sums.squares = squares.total(block.group);
    sums.inverse_norm = 1 / square_root<W>(sums.squares == 0 ? sums.inverse_norm : sums.squares);
  }

  /// Rows that are not finite, or are out of range, get values that finish_row then clears.
  KOKKOS_FORCEINLINE_FUNCTION void round_block(Block& block) const {
    if (measure != MatchMeasure::squared_distance) normalise(block);
    Sums<Real>& sums = block.sums;
    Real const shrink = sums.shrink, inverse_norm = sums.inverse_norm;
    bool const scales = normalises, centres = !(is_query && is_product);
    double const scale = centres ? frame.scale : typical_norm;
    double const *const centre = frame.centre, *const axis = is_query ? centre : frame.direction;
    Accumulator squares, projection;
    auto const in_frame = [&](Index column, Real values) {
      if (scales) values = values * shrink * inverse_norm;
      Real const x = (centres ? values - centre[column] : values) * scale;
      squares.add(x, x);
      projection.add(x, broadcast<Real>(axis[column]));
      return x;
    };
    // Integers need the sums for their unit. Reals are kept in the same pass.
    if constexpr (F::is_integer) {
      Real widest{};
      each_value(block, [&, copy = block.copy](Index column, Real values) {
        Real const x = in_frame(column, values);
        store(copy + column * W, x);
        widest = max(x * x, widest);
      });
      Real const unit2 = max(squares.total(block.group) * (1 / square(F::most_steps_in_norm)),
                             widest * (1 / square(F::most_steps)));
      sums.moved2 = keep_integers(
          block, square_root<W>(clamp(unit2, broadcast<Real>(0x1p-100), broadcast<Real>(0x1p100))));
    } else {
      sums.moved2 = keep_reals(block, in_frame);
    }
    sums.norm2 = squares.total(block.group);
    if (is_product || !is_query) sums.projection = projection.total(block.group);
  }

  /// For CPUs: where each lane's row goes, with the padding cleared.
  KOKKOS_FORCEINLINE_FUNCTION void start_rows(Block const& block, Element* (&out)[W]) const {
    constexpr int step = Rounded<E, Element>::step_columns;
    for (int l = 0; l < W; ++l) {
      out[l] = to.at(row_of(block, l), 0);
      for (int i = W; i <= step; i += W) store(out[l] + to.pitch - i, Lanes<Element, W>{});
    }
  }

  /// Stores x in multiples of about `unit`, and returns the square of the distance that it moved.
  KOKKOS_FORCEINLINE_FUNCTION Real keep_integers(Block const& block, Real unit) const {
    // A sum with this is a whole number, which its lowest bits hold.
    constexpr double shifter = 0x1.8p52;
    unit = map_lanes<W>(unit, [](double value) { return static_cast<float>(value); });
    for (int l = 0; l < W; ++l)
      to.unit[row_of(block, l)] = static_cast<float>(lane(unit, l) * (is_query ? -2 : 1));
    Element* out[W];
    start_rows(block, out);
    Real const gain = 1 / unit;
    Accumulator moved;
    Bits word{};
    each_value(block, [&](Index column, Real x) {
      Real const shifted = multiply_add(x, gain, broadcast<Real>(shifter));
      Real const error = multiply_add(shifter - shifted, unit, x);
      moved.add(error, error);
      word = word >> 16 | reinterpret_bits<Bits>(shifted) << 48;
      if ((~column & (word_columns - 1)) != 0) return;
      KERNOS_UNROLL
      for (int l = 0; l < W; ++l) {
        std::uint64_t const four = lane(word, l);
        memcpy(out[l] + column + 1 - word_columns, &four, sizeof four);
      }
    });
    return moved.total(block.group);
  }

  /// The same for reals. A query's are stored times -2.
  template <class InFrame>
  KOKKOS_FORCEINLINE_FUNCTION Real keep_reals(Block const& block, InFrame const& in_frame) const {
    double const sign = is_query ? -2 : 1, back = is_query ? -0.5 : 1;
    [[maybe_unused]] Element* out[W];
    if constexpr (!is_gpu<E>) start_rows(block, out);
    Accumulator moved;
    each_value(block, [&](Index column, Real values) {
      Real const x = in_frame(column, values);
      Real kept = x * sign;
      for (int l = 0; l < W; ++l) {
        Element& stored =
            is_gpu<E> ? *place(block.first, static_cast<int>(column)) : out[l][column];
        if constexpr (F::is_half) {
          kept = (stored = Half::of(static_cast<float>(kept))).value();
        } else {
          set_lane(kept, l, stored = static_cast<Element>(lane(kept, l)));
        }
      }
      if constexpr (!F::is_double) moved.add(x - kept * back, x - kept * back);
    });
    return F::is_double ? Real{} : moved.total(block.group);
  }

  KOKKOS_FORCEINLINE_FUNCTION void finish_row(Group group, Index i, Sums<double> const& row) const {
    double const range = is_query ? F::range / 8 : F::range;
    bool const in_range = row.norm2 <= square(range);
    if (!in_range && !is_finite_row(group, i)) return refuse(group, i);
    if (is_query && row.squares == 0)
      return leave_query(group, i, {0, is_product ? 0 : not_a_number, 1});
    if (!is_query && group.leader()) note(i, row);

    bool const unsafe =
        is_product && (row.largest > safe_size || (is_query && row.largest < 1 / safe_size));
    if (!in_range || unsafe) {
      if (is_query) return leave_query(group, i, {1, infinity, is_product ? 1 : row.shrink});
      // With |y| at most an eighth of |x|, the score is at least 3/4 |x|^2.
      return leave_out(group, i, is_product ? -infinity : square(range) / 2);
    }
    if (!group.leader()) return;
    double const allowance = allowance_for(row.norm2, row.moved2);
    if (is_query) {
      limits[i] = limit_for(row, allowance);
    } else {
      set_bias(i, (is_product ? 0 : row.norm2) - allowance);
    }
  }

  /// As finish_row for a whole block, if it holds patterns that need no special care.
  KOKKOS_FORCEINLINE_FUNCTION bool finish_ordinary_patterns(Index first,
                                                            Sums<Real> const& sums) const {
    if (is_query || first + W > rows.count || notes.dropped != nullptr ||
        any(!(sums.norm2 <= square(F::range))) || any(sums.largest > safe_size))
      return false;
    note(first, sums);
    Real const bias = (is_product ? Real{} : sums.norm2) - allowance_for(sums.norm2, sums.moved2);
    for (int l = 0; l < W; ++l) to.bias[first + l] = static_cast<Score>(lane(bias, l));
    return true;
  }

  KOKKOS_FORCEINLINE_FUNCTION bool is_finite_row(Group group, Index i) const {
    bool finite = true;
    group.each(window, [&](int column) { finite &= is_finite(rows.rows(rows.number(i), column)); });
    return group.ballot(!finite) == 0;
  }

  template <class Lanes>
  KOKKOS_FORCEINLINE_FUNCTION void note(Index first, Sums<Lanes> const& sums) const {
    constexpr int count = is_single_lane<Lanes> ? 1 : W;
    if (notes.shrink != nullptr) store(notes.shrink + first, sums.shrink);
    for (int l = 0; notes.hash != nullptr && l < count; ++l)
      notes.hash[first + l] =
          reinterpret_bits<std::uint64_t>(lane(sums.projection, l)) * 0x9E3779B97F4A7C15 >> 32;
    for (int l = 0; notes.position != nullptr && l < count; ++l)
      notes.position[first + l] = to_ordered(lane(sums.projection, l)) >> 32;
  }

  template <class Lanes>
  KOKKOS_FORCEINLINE_FUNCTION Lanes allowance_for(Lanes norm2, Lanes moved2) const {
    double const t = usual_rounding, g = sum_error;
    Lanes const rounded_norm2 =
        (1 + t) * norm2 + weight_of_moving * moved2;  // at least (|x| + e)^2
    double const underflow = F::is_double ? 0x1p-1000 : 0x1p-100;
    // The last factor allows for the allowance itself, as a term of the sum.
    return (t * norm2 + weight_of_moving * moved2 + 2 * g * rounded_norm2 + underflow) *
           (1 + 2 * g);
  }

  KOKKOS_FORCEINLINE_FUNCTION QueryLimit limit_for(Sums<double> const& row,
                                                   double allowance) const {
    double const s = frame.scale, error = float64_error(window), underflow = window * 0x1p-1022;
    switch (measure) {
      case MatchMeasure::squared_distance:
        return {s * s, allowance - row.norm2 + underflow * s * s, 1};
      case MatchMeasure::cosine:  // the squared distance of unit vectors is 2 + 2 cost
        return {2 * s * s, allowance - row.norm2 + (2 + 4 * error) * s * s, row.shrink};
      default:
        double const gain = 2 * s * typical_norm * row.shrink * row.inverse_norm;
        double const centre_error = error * typical_norm * frame.centre_norm;
        double const offset =
            allowance + 2 * s * (row.projection + centre_error) + underflow * gain;
        return {gain, is_finite(offset) ? offset : infinity, 1};
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void set_bias(Index i, double bias) const {
    bool const dropped = notes.dropped != nullptr && i < rows.count && notes.dropped[i] == infinity;
    to.bias[i] = static_cast<Score>(dropped ? infinity : bias);
  }

  KOKKOS_FORCEINLINE_FUNCTION void leave_out(Group group, Index i, double bias) const {
    group.each(to.pitch, [&](int column) { *place(i, column) = {}; });
    if constexpr (F::is_integer) to.unit[i] = 0;
    if (!is_query && group.leader()) set_bias(i, bias);
  }

  KOKKOS_FORCEINLINE_FUNCTION void leave_query(Group group, Index i, QueryLimit limit) const {
    leave_out(group, i, 0);
    if (group.leader()) limits[i] = limit;
  }

  /// For a row that is not finite.
  KOKKOS_FORCEINLINE_FUNCTION void refuse(Group group, Index i) const {
    if (is_query) return leave_query(group, i, {1, not_a_number, 1});
    leave_out(group, i, infinity);
    if (notes.first_fault != nullptr)
      Kokkos::atomic_fetch_min(notes.first_fault, static_cast<int>(i));
  }

  void launch(E const& exec, char const* name) const {
    std::size_t const bytes = scratch_bytes<double>(Index{columns} * W) +
                              scratch_bytes<std::byte>(stages ? Index{window} * staged_bytes : 0);
    for_each_team<threads>(exec, name,
                           Cheap{ceil_div(to.padded, rows_per_team), rows_per_team * to.pitch / 4},
                           is_gpu<E> ? 0 : bytes, *this);
  }
};

template <class E, class Element>
void round_rows(E const& exec, char const* name, Problem const& problem, Frame const& frame,
                QueryRange const& rows, Rounded<E, Element> const& to, PatternNotes const& notes,
                QueryLimit* limits) {
  auto const with = [&]<int Size>(std::integral_constant<int, Size>) {
    RoundRows<E, Element, Size>{rows, problem.window, problem.measure, frame, to, notes, limits}
        .launch(exec, name);
  };
  problem.window <= Tuning<E>::most_columns_for_a_thread
      ? with(std::integral_constant<int, 1>{})
      : with(std::integral_constant<int, sub_group_size<E>>{});
}

}  // namespace

template <class E, class Element>
void round_patterns(E const& exec, Problem const& problem, Frame const& frame,
                    Rounded<E, Element> const& to, PatternNotes const& notes) {
  QueryRange const all{problem.patterns, nullptr, 0, problem.patterns.count};
  round_rows(exec, "kernos::match::round_patterns", problem, frame, all, to, notes, nullptr);
}

template <class E, class Element>
void round_queries(E const& exec, Problem const& problem, Frame const& frame,
                   QueryRange const& queries, Rounded<E, Element> const& to, QueryLimit* limits) {
  round_rows(exec, "kernos::match::round_queries", problem, frame, queries, to, {}, limits);
}

#define KERNOS_INSTANTIATE_FOR(E, Element)                                                         \
  template void round_patterns(E const&, Problem const&, Frame const&, Rounded<E, Element> const&, \
                               PatternNotes const&);                                               \
  template void round_queries(E const&, Problem const&, Frame const&, QueryRange const&,           \
                              Rounded<E, Element> const&, QueryLimit*);
#define KERNOS_INSTANTIATE(E) KERNOS_INSTANTIATE_FOR(E, Narrow<E>) KERNOS_INSTANTIATE_FOR(E, double)
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::match
