// Reads the image into bit masks, one bit for each pixel. The foreground mask applies the threshold
// and the background value, and never holds a NaN. In multi mode a second mask marks the foreground
// pixels whose value is not similar to that of their left neighbour, where a new run must start.
// Each thread writes its own word, or its own part of one, so no atomics are needed.

#include <optional>
#include <utility>

#include "label/steps.hpp"
#include "label/tuning.hpp"

namespace kernos::detail::label {
namespace {

/// The value as a pixel, if a pixel can have it.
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

/// Converts a threshold to a pixel value that selects the same pixels. Returns nothing if every
/// value of the type is above the threshold.
template <class T, class Given>
std::optional<T> as_floor(Given threshold) {
  if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Given>)
    threshold = std::floor(threshold);
  auto const pixel = as_pixel<T>(threshold);
  return pixel || threshold <= 0 ? pixel : std::numeric_limits<T>::max();
}

template <class T>
struct Foreground {
  T background, floor;
  bool has_background, has_floor;
};

struct Masks {
  Word foreground = 0, changes = 0;
};

/// A CPU thread packs a block of words. A GPU thread packs a share of one: 64 bytes of pixels, or
/// 16 wider ones.
template <class E, class T>
struct Pack {
  using Share =
      std::conditional_t<!is_gpu<E> || sizeof(T) == 1, Word,
                         std::conditional_t<sizeof(T) == 2, std::uint32_t, std::uint16_t>>;
  static constexpr int share = 8 * sizeof(Share), pixels = 8 * sizeof(Subword<E>);
  static constexpr int subwords = share / pixels, threads_per_word = word_bits / share;
  static constexpr int words_per_thread = Tuning<E>::words_per_thread;
  using Held = Packet<T, pixels>;

  Runs runs;
  Similarity values;
  Foreground<T> rule;

  KOKKOS_FUNCTION void operator()(Index thread) const {
    Pack const self = *this;  // which the masks' stores then cannot alias
    int const part = static_cast<int>(thread % threads_per_word);
    self.runs.frame.each_word(
        thread / threads_per_word * words_per_thread, words_per_thread, [&](Cursor const& at) {
          Masks const masks = self.read(at.pixel(part * share));
          Index const place = at.word * threads_per_word + part;
          reinterpret_cast<Share*>(self.runs.foreground)[place] =
              static_cast<Share>(masks.foreground);
          if (self.runs.changes != nullptr)
            reinterpret_cast<Share*>(self.runs.changes)[place] = static_cast<Share>(masks.changes);
        });
  }

  KOKKOS_FORCEINLINE_FUNCTION Masks read(Triple const& start) const {
    Index const step = values.image.stride[2], room = runs.frame.width() - start[2];
    T const* const first = static_cast<T const*>(values.image.data) + values.image.offset(start);
    bool const whole = room >= share && step == 1, multi = runs.changes != nullptr;
    constexpr int per_line = 64 / sizeof(T), ahead = 32 * per_line;
    for (int x = 0; !is_gpu<E> && x < share; x += per_line) prefetch(first + x + ahead);
    if (!is_gpu<E> && whole && (start[2] > 0 || !multi))
      return masks_of(first, first - 1, ~Word{0});

    Masks all;
    T before = multi && start[2] > 0 && room > 0 ? first[-step] : T{};
    if (is_gpu<E> && whole && reinterpret_cast<std::uintptr_t>(first) % 16 == 0) {
      if constexpr (sizeof(T) == 1) {
        if (!multi && !rule.has_floor && rule.has_background) {
          auto const bytes = *reinterpret_cast<Packet<std::uint32_t, share / 4> const*>(first);
          return {bytes_unlike(bytes, rule.background), 0};
        }
      }
      Held held[subwords];
      for (int k = 0; k < subwords; ++k) held[k] = reinterpret_cast<Held const*>(first)[k];
      KERNOS_UNROLL
      for (int k = 0; k < subwords; ++k) add_subword(all, k, before, held[k], pixels);
      return all;
    }
    for (int k = 0; k < subwords; ++k) {
      auto const inside = static_cast<int>(clamp<Index>(room - k * pixels, 0, pixels));
      Held held{};
      if (!is_gpu<E> && step == 1) {
        memcpy(held.at, first, inside * sizeof(T));
      } else {
        for (int i = 0; i < pixels; ++i)
          held.at[i] = i < inside ? first[(k * pixels + i) * step] : T{};
      }
      add_subword(all, k, before, held, inside);
    }
    return all;
  }

  /// `before` is the pixel left of the subword, and afterwards its last.
  KOKKOS_FORCEINLINE_FUNCTION void add_subword(Masks& all, int k, T& before, Held const& own,
                                               int inside) const {
    T left[pixels] = {before};
    for (int i = 1; i < pixels; ++i) left[i] = own.at[i - 1];
    before = own.at[pixels - 1];
    Masks const masks = masks_of(own.at, left, inside == 0 ? 0 : ~Word{0} >> (word_bits - inside));
    all.foreground |= masks.foreground << k * pixels;
    all.changes |= masks.changes << k * pixels;
  }

  KOKKOS_FORCEINLINE_FUNCTION Masks masks_of(T const* own, T const* left, Word kept) const {
    if (rule.has_floor)
      kept &= bits_where<pixels>([&](int i) { return values.ordered(own[i]) > rule.floor; });
    if constexpr (std::is_floating_point_v<T>) {
      if (!rule.has_floor) kept &= bits_where<pixels>([&](int i) { return !is_nan(own[i]); });
    }
    if (rule.has_background)
      kept &= bits_where<pixels>([&](int i) { return own[i] != rule.background; });
    if (runs.changes == nullptr) return {kept, 0};
    Word const differs =
        values.tolerance > 0
            ? bits_where<pixels>([&](int i) { return !values.close(own[i], left[i]); })
            : bits_where<pixels>([&](int i) { return own[i] != left[i]; });
    return {kept, kept & differs};
  }
};

template <class T, class E>
void pack_as(E const& exec, Runs const& runs, Similarity const& values,
             LabelOptions const& options) {
  using Stored = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;
  std::optional<T> background, floor;
  if (!options.threshold) background = T{0};
  if (options.background)
    background = std::visit([](auto value) { return as_pixel<T>(value); }, *options.background);
  if (options.threshold)
    floor = std::visit([](auto value) { return as_floor<T>(value); }, *options.threshold);
  Foreground<Stored> const rule{static_cast<Stored>(background.value_or(0)),
                                values.ordered(static_cast<Stored>(floor.value_or(0))),
                                background.has_value(), floor.has_value()};
  using Kernel = Pack<E, Stored>;
  for_each(exec, "kernos::label::pack",
           Cheap{ceil_div(runs.frame.words(), Kernel::words_per_thread) * Kernel::threads_per_word,
                 4 * Kernel::words_per_thread * Index{sizeof(T)}},
           Kernel{runs, values, rule});
}

}  // namespace

template <class E>
Runs pack(E const& exec, Workspace& memory, Frame const& frame, Similarity const& values,
          LabelOptions const& options) {
  Runs runs{frame, Runs::take_foreground(exec, memory, frame)};
  if (mode_of(options) == LabelMode::multi)
    runs.changes = memory.take<Word>(exec, "kernos::label::changes", frame.words());
  visit_scalar(values.image.type,
               [&](auto pixel) { pack_as<decltype(pixel)>(exec, runs, values, options); });
  return runs;
}

template <class E>
Word const* drop_missing(E const& exec, Workspace& memory, Runs const& runs,
                         Similarity const& values, ArrayRef const& missing, bool are_wanted) {
  Frame const frame = runs.frame;
  auto const unlike = [&](char const* name, Pixels const& pixels, double background) {
    Runs const bits{frame, memory.take<Word>(exec, name, frame.words())};
    visit_scalar(pixels.type, [&](auto pixel) {
      pack_as<decltype(pixel)>(exec, bits, {pixels, 0}, {.background = background});
    });
    return bits.foreground;
  };
  Word* const marked =
      missing.given() ? unlike("kernos::label::missing", pixels_of(frame, "missing", missing), 0)
                      : nullptr;
  Word* const numbers = are_wanted && !is_integer(values.image.type)
                            ? unlike("kernos::label::numbers", values.image, not_a_number)
                            : nullptr;
  Word* const all = marked != nullptr ? marked : numbers;
  if (all == nullptr) return nullptr;
  for_each_word(
      exec, "kernos::label::drop_missing", frame, KOKKOS_LAMBDA(Cursor const& at) {
        Word const bits = (marked != nullptr ? marked[at.word] : 0) |
                          (numbers != nullptr ? ~numbers[at.word] & frame.inside(at) : 0);
        all[at.word] = bits;
        runs.foreground[at.word] &= ~bits;
        if (runs.changes != nullptr) runs.changes[at.word] &= ~bits;
      });
  return all;
}

#define KERNOS_INSTANTIATE(E)                                                                     \
  template Runs pack(E const&, Workspace&, Frame const&, Similarity const&, LabelOptions const&); \
  template Word const* drop_missing(E const&, Workspace&, Runs const&, Similarity const&,         \
                                    ArrayRef const&, bool);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::label
