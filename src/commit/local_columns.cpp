// Each voxel's problem is solved by the active-set method of Lawson and Hanson (Solving Least
// Squares Problems, 1974), on its Gram matrix. It starts from the last solution, whose free columns
// are nearly always still right, so it usually takes one small factorisation.
//
// A free column keeps its sign, which makes the lasso linear. One that reaches 0 leaves the set,
// and may come back with the other sign if that is allowed. Each step lowers the objective.

#include "commit/local_columns.hpp"

namespace kernos::detail::commit {
namespace {

KOKKOS_FORCEINLINE_FUNCTION constexpr int triangle(int n) { return n * (n + 1) / 2; }

/// The EC or the ISO columns, as a kernel reads them.
struct LocalBlock {
  int const* begin;
  Entry const* entries;
  float const* responses;
  Index first_column, items, table_size;
  int tables;

  KOKKOS_FUNCTION Index count(Index rank) const {
    return Index{tables} * (begin[rank + 1] - begin[rank]);
  }

  /// Lists a voxel's columns and their responses, and returns how many there are.
  KOKKOS_FUNCTION int list(Index rank, Index* column, float const** response) const {
    int n = 0;
    for (int e = begin[rank]; e < begin[rank + 1]; ++e) {
      for (int table = 0; table < tables; ++table, ++n) {
        column[n] = first_column + table * items + entries[e].slot;
        response[n] = responses + table * table_size + entries[e].row;
      }
    }
    return n;
  }
};

template <class M>
LocalBlock local_block(Block<M> const& block, int pitch) {
  return {block.lists.begin.data(),
          block.lists.entries.data(),
          block.responses.data(),
          block.first_column,
          block.items,
          Index{block.directions} * pitch,
          block.tables};
}

/// The sum of a b weight. Four partial sums keep a CPU's adders busy.
KOKKOS_INLINE_FUNCTION double weighted_dot(float const* a, float const* b, float const* weight,
                                           int n) {
  auto const term = [&](int s) {
    return double{a[s]} * b[s] * (weight != nullptr ? weight[s] : 1);
  };
  double sums[4] = {};
  int s = 0;
  for (; s + 4 <= n; s += 4) {
    for (int lane = 0; lane < 4; ++lane) sums[lane] += term(s + lane);
  }
  for (; s < n; ++s) sums[0] += term(s);
  return sums[0] + sums[1] + sums[2] + sums[3];
}

/// Minimises z' G z / 2 + linear' z + sum(lasso |z|), over at most `capacity` columns.
template <int capacity>
class VoxelProblem {
 public:
  KOKKOS_FUNCTION VoxelProblem(double const* gram, Index const* column, int n,
                               ColumnRules const& rules, double const* gradient, double const* x)
      : gram_(gram), column_(column), n_(n), rules_(rules) {
    for (int j = 0; j < n; ++j) {
      z[j] = at(j, j) > 0 ? x[column[j]] : 0;
      sign_[j] = z[j] > 0 ? 1 : z[j] < 0 ? -1 : 0;
      if (z[j] != 0) free_[size_++] = j;
    }
    for (int j = 0; j < n; ++j) {
      linear_[j] = gradient[column[j]] - row_times_z(j);
      tolerance_ = max(tolerance_, 10 * ridge * std::abs(linear_[j]));
    }
  }

  KOKKOS_FUNCTION void solve() {
    for (int steps = 0; steps < 4 * n_ + 8; ++steps) {
      Advance const how = advance();
      if (how == Advance::stuck || (how == Advance::whole && !free_one())) return;
    }
  }

  double z[capacity];

 private:
  enum class Advance { whole, blocked, stuck };
  /// Relative to the diagonal. It lets equal columns be free together.
  static constexpr double ridge = 1e-12;

  KOKKOS_FUNCTION double at(int i, int j) const { return gram_[triangle(max(i, j)) + min(i, j)]; }

  KOKKOS_FUNCTION double row_times_z(int row) const {
    double sum = 0;
    for (int i = 0; i < size_; ++i) sum += at(row, free_[i]) * z[free_[i]];
    return sum;
  }

  /// The minimum over the free columns without their bounds, by a factorisation L D L'.
  KOKKOS_FUNCTION void find_target(double* target) const {
    double lower[triangle(capacity)], inverse[capacity];
    for (int i = 0; i < size_; ++i) {
      int const j = free_[i];
      double* const row = lower + triangle(i);
      for (int k = 0; k < i; ++k) {
        row[k] = at(j, free_[k]);
        for (int m = 0; m < k; ++m) row[k] -= row[m] * lower[triangle(k) + m];
      }
      double pivot = at(j, j);
      target[i] = -linear_[j] - sign_[j] * rules_.lasso_of(column_[j]);
      for (int k = 0; k < i; ++k) {
        pivot -= square(row[k]) * inverse[k];
        row[k] *= inverse[k];
        target[i] -= row[k] * target[k];
      }
      inverse[i] = 1 / (max(pivot, 0.0) + ridge * at(j, j));
    }
    for (int i = size_ - 1; i >= 0; --i) {
      target[i] *= inverse[i];
      for (int k = i + 1; k < size_; ++k) target[i] -= lower[triangle(k) + i] * target[k];
    }
  }

  /// Moves towards that minimum until a column reaches 0, which is then no longer free.
  KOKKOS_FUNCTION Advance advance() {
    double target[capacity], reach = 1;
    find_target(target);
    int blocking = -1;
    for (int i = 0; i < size_; ++i) {
      double const from = z[free_[i]];
      if (target[i] * sign_[free_[i]] > 0) continue;
      double const own = from == 0 ? 0 : from / (from - target[i]);
      if (own > reach) continue;
      reach = own;
      blocking = i;
    }
    int kept = 0;
    for (int i = 0; i < size_; ++i) {
      int const j = free_[i];
      z[j] += reach * (target[i] - z[j]);
      if (i != blocking && z[j] * sign_[j] > 0) {
        free_[kept++] = j;
      } else {
        z[j] = 0;
        sign_[j] = 0;
      }
    }
    size_ = kept;
    // Only the column that has just been freed starts at 0, and only rounding turns it back.
    return blocking < 0 ? Advance::whole : reach > 0 ? Advance::blocked : Advance::stuck;
  }

  /// Frees the column along which the objective falls most steeply, if there is one.
  KOKKOS_FUNCTION bool free_one() {
    int best = -1, best_sign = 0;
    double steepest = tolerance_;
    for (int j = 0; j < n_; ++j) {
      if (sign_[j] != 0) continue;
      double const slope = linear_[j] + row_times_z(j);
      int const sign = slope > 0 && rules_.may_be_negative(column_[j]) ? -1 : 1;
      double const fall = -sign * slope - rules_.lasso_of(column_[j]);
      if (!(fall > steepest && at(j, j) > 0)) continue;
      steepest = fall;
      best = j;
      best_sign = sign;
    }
    if (best < 0) return false;
    sign_[best] = best_sign;
    free_[size_++] = best;
    return true;
  }

  double const* gram_;
  Index const* column_;
  int n_, size_ = 0;
  ColumnRules const& rules_;
  double tolerance_ = 0, linear_[capacity];
  int sign_[capacity], free_[capacity];
};

template <int capacity, class E>
void minimise_up_to(E const& exec, LocalColumnsOn<E> const& locals, ColumnRules const& rules,
                    Vector<double, E> const& gradient, Vector<double, E> const& x,
                    Vector<double, E> const& move) {
  for_each(
      exec, "kernos::commit::minimise_locally", length(locals.begin) - 1,
      KOKKOS_LAMBDA(Index rank) {
        Index const* const column = locals.column.data() + locals.begin(rank);
        auto const n = static_cast<int>(locals.begin(rank + 1) - locals.begin(rank));
        VoxelProblem<capacity> problem(locals.gram.data() + locals.gram_begin(rank), column, n,
                                       rules, gradient.data(), x.data());
        problem.solve();
        for (int j = 0; j < n; ++j) {
          move(column[j]) = problem.z[j] - x(column[j]);
          x(column[j]) = problem.z[j];
        }
      });
}

}  // namespace

template <class E>
std::optional<LocalColumnsOn<E>> local_columns(E const& exec, OperatorOn<E> const& a,
                                               Vector<float const, E> const& confidence,
                                               Vector<std::uint8_t, E> const& removed) {
  auto const* const name = "kernos::commit::local_columns";
  LocalBlock const peaks = local_block(a.blocks[ec], a.pitch);
  LocalBlock const balls = local_block(a.blocks[iso], a.pitch);
  auto const count = KOKKOS_LAMBDA(Index rank) { return peaks.count(rank) + balls.count(rank); };
  double const most = a.ranks().max(max_of(exec, name, a.voxels, count));
  if (most == 0 || most > most_local_columns) return {};

  auto const columns = offsets_of(exec, name, a.voxels, count);
  auto const triangles = offsets_of(
      exec, name, a.voxels,
      KOKKOS_LAMBDA(Index rank)->Index { return triangle(static_cast<int>(count(rank))); });
  LocalColumnsOn<E> const locals{columns.begin, allocate<Index>(exec, name, columns.total),
                                 triangles.begin, allocate<double>(exec, name, triangles.total),
                                 static_cast<int>(most)};
  auto const voxel_of_rank = a.voxel_of_rank;
  int const samples = a.samples;
  for_each_uneven(
      exec, name, a.voxels, KOKKOS_LAMBDA(Index rank) {
        float const* response[most_local_columns];
        Index* const column = locals.column.data() + locals.begin(rank);
        int n = peaks.list(rank, column, response);
        n += balls.list(rank, column + n, response + n);
        float const* const weight =
            length(confidence) > 0 ? &confidence(Index{voxel_of_rank(rank)} * samples) : nullptr;
        Index to = locals.gram_begin(rank);
        for (int i = 0; i < n; ++i) {
          // A column with 0 on the diagonal is never freed.
          bool const is_removed = column[i] < length(removed) && removed(column[i]) != 0;
          for (int j = 0; j <= i; ++j)
            locals.gram(to++) =
                is_removed ? 0 : weighted_dot(response[i], response[j], weight, samples);
        }
      });
  return locals;
}

template <class E>
void minimise_locally(E const& exec, LocalColumnsOn<E> const& locals, ColumnRules const& rules,
                      Vector<double, E> const& gradient, Vector<double, E> const& x,
                      Vector<double, E> const& move) {
  // A GPU reserves the arrays for every thread that it can hold, and they grow with the square.
  auto const minimise = locals.most <= 8    ? minimise_up_to<8, E>
                        : locals.most <= 16 ? minimise_up_to<16, E>
                                            : minimise_up_to<most_local_columns, E>;
  minimise(exec, locals, rules, gradient, x, move);
}

#define KERNOS_INSTANTIATE(E)                                                              \
  template std::optional<LocalColumnsOn<E>> local_columns(E const&, OperatorOn<E> const&,  \
                                                          Vector<float const, E> const&,   \
                                                          Vector<std::uint8_t, E> const&); \
  template void minimise_locally(E const&, LocalColumnsOn<E> const&, ColumnRules const&,   \
                                 Vector<double, E> const&, Vector<double, E> const&,       \
                                 Vector<double, E> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit
