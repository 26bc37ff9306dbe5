#include <cmath>
#include <optional>
#include <utility>

#include "core/scalars.hpp"
#include "core/simd.hpp"
#include "label/runs.hpp"

namespace kernos::detail::labelling {
namespace {

/// The background as a pixel, if a pixel can have that value.
template <class T, class Given>
std::optional<T> as_pixel(Given value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else if constexpr (std::is_floating_point_v<Given>) {
    if (value != std::trunc(value) || value < -0x1p63 || value >= 0x1p64) return {};
    return value < 0 ? as_pixel<T>(static_cast<std::int64_t>(value))
                     : as_pixel<T>(static_cast<std::uint64_t>(value));
  } else {
    return std::in_range<T>(value) ? std::optional(static_cast<T>(value)) : std::nullopt;
  }
}

/// Bit i is test(i), for i below N.
template <int N, class Test>
KOKKOS_FORCEINLINE_FUNCTION Word bits_where(Test const& test) {
  Word bits = 0;
#if KERNOS_SIMD_BYTES >= 32
  if constexpr (N == word_bits) {
    alignas(32) std::int8_t flags[N];
    for (int i = 0; i < N; ++i) flags[i] = test(i) ? -1 : 0;
    for (int i = 0; i < N; i += 32) {
      auto const half =
          _mm256_movemask_epi8(_mm256_load_si256(reinterpret_cast<__m256i*>(flags + i)));
      bits |= Word{static_cast<std::uint32_t>(half)} << i;
    }
    return bits;
  }
#endif
  for (int i = 0; i < N; ++i) bits |= Word{test(i)} << i;
  return bits;
}

/// A CPU thread packs a stretch of whole words. A GPU thread packs 16 pixels, so that neighbouring
/// threads read neighbouring memory, and writes its quarter of the word.
template <class E, class T>
struct Pack {
  using Piece = std::conditional_t<is_gpu<E>, std::uint16_t, Word>;
  static constexpr int pixels = 8 * sizeof(Piece);
  static constexpr int pieces_per_word = word_bits / pixels;
  static constexpr int pieces_per_thread = cpu_or_gpu<E>(256, 1);

  T const* image;
  Geometry geometry;
  T background;
  bool has_background, nan_background;
  Piece* foreground;
  Piece* heads;

  KOKKOS_FUNCTION Index pieces() const { return geometry.words() * pieces_per_word; }

  KOKKOS_FUNCTION void operator()(Index thread) const {
    Index const first = thread * pieces_per_thread;
    Index const row_length = geometry.words_per_row * word_bits;
    Index row = geometry.row_of(first / pieces_per_word);
    Index x = first * pixels - row * row_length;
    for (Index piece = first; piece < lesser(first + pieces_per_thread, pieces()); ++piece) {
      pack(piece, image + row * geometry.width, x);
      x += pixels;
      if (x == row_length) x = 0, ++row;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void pack(Index piece, T const* row, Index x) const {
    auto const inside = static_cast<int>(clamped<Index>(geometry.width - x, 0, pixels));
    Packet<T, pixels> own;
    if (!is_gpu<E> && inside == pixels && x > 0) {
      emit(piece, row + x, row + x - 1, ~Word{0}, false);
      return;
    }
    if (inside == pixels && reinterpret_cast<std::uintptr_t>(row + x) % 16 == 0) {
      own = *reinterpret_cast<Packet<T, pixels> const*>(row + x);
    } else {
      for (int i = 0; i < pixels; ++i) own.at[i] = i < inside ? row[x + i] : T{};
    }
    T left[pixels];
    left[0] = heads != nullptr && x > 0 && inside > 0 ? row[x - 1] : T{};
    for (int i = 1; i < pixels; ++i) left[i] = own.at[i - 1];
    emit(piece, own.at, left, inside == 0 ? 0 : ~Word{0} >> (word_bits - inside), x == 0);
  }

  KOKKOS_FORCEINLINE_FUNCTION void emit(Index piece, T const* own, T const* left, Word kept,
                                        bool starts_row) const {
    T const ignored = background;
    if (std::is_floating_point_v<T> && nan_background) {
      kept &= bits_where<pixels>([&](int i) { return !is_nan(own[i]); });
    } else if (has_background) {
      kept &= bits_where<pixels>([&](int i) { return own[i] != ignored; });
    }
    foreground[piece] = static_cast<Piece>(kept);
    if (heads == nullptr) return;
    Word const changes = bits_where<pixels>([&](int i) { return own[i] != left[i]; });
    heads[piece] = static_cast<Piece>(kept & (changes | Word{starts_row}));
  }
};

template <class T, class E>
void pack(E const& exec, ArrayRef const& image, Runs<E> const& runs, LabelOptions const& options) {
  // Equality does not see the sign, so signed pixels share the kernels of unsigned ones.
  using Stored = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;
  using Kernel = Pack<E, Stored>;
  using Piece = typename Kernel::Piece;
  auto const background =
      std::visit([](auto value) { return as_pixel<T>(value); }, options.background);
  Kernel const kernel{static_cast<Stored const*>(image.data),
                      runs.geometry,
                      static_cast<Stored>(background.value_or(0)),
                      background.has_value(),
                      is_nan(static_cast<double>(background.value_or(0))),
                      reinterpret_cast<Piece*>(runs.foreground.data()),
                      reinterpret_cast<Piece*>(runs.heads.data())};
  for_each(exec, "kernos::label::pack", ceil_div(kernel.pieces(), Kernel::pieces_per_thread),
           kernel);
}

/// Calls visit(word, its number of runs) for a stretch of words.
template <class E>
struct Stretches {
  static constexpr int words = cpu_or_gpu<E>(1024, 8);
  Runs<E> runs;

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_word(Index stretch, Visit const& visit) const {
    Geometry const geometry = runs.geometry;
    Index word = stretch * words;
    Index column = word - geometry.row_of(word) * geometry.words_per_row;
    for (Index const end = lesser(word + words, geometry.words()); word < end; ++word) {
      visit(word, popcount(runs.masks(word, column == 0).heads));
      if (++column == geometry.words_per_row) column = 0;
    }
  }
};

template <class E>
Index number_runs(E const& exec, Runs<E> const& runs) {
  Stretches<E> const stretches{runs};
  return scan(
      exec, "kernos::label::number", ceil_div(runs.geometry.words(), Stretches<E>::words),
      KOKKOS_LAMBDA(Index stretch) {
        Index total = 0;
        stretches.each_word(stretch, [&](Index, int count) { total += count; });
        return total;
      },
      KOKKOS_LAMBDA(Index stretch, Index before) {
        stretches.each_word(stretch, [&](Index word, int count) {
          stretches.runs.base(word) = static_cast<RunId>(before);
          before += count;
        });
      });
}

}  // namespace

template <class E>
Runs<E> find_runs(E const& exec, ArrayRef const& image, Geometry const& geometry,
                  LabelOptions const& options) {
  Runs<E> runs{geometry,
               allocate<Word>(exec, "kernos::label::foreground", geometry.words()),
               {},
               allocate<RunId>(exec, "kernos::label::base", geometry.words())};
  if (options.mode == LabelMode::multi) {
    runs.heads = allocate<Word>(exec, "kernos::label::heads", geometry.words());
  }
  visit_scalar(image.type, [&](auto pixel) { pack<decltype(pixel)>(exec, image, runs, options); });
  runs.count = number_runs(exec, runs);
  require<DataError>(runs.count <= std::numeric_limits<std::int32_t>::max(),
                     "kernos::label: the image has ", runs.count, " runs; the limit is 2^31 - 1");
  return runs;
}

#define KERNOS_INSTANTIATE(E) \
  template Runs<E> find_runs(E const&, ArrayRef const&, Geometry const&, LabelOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::labelling
