#include <optional>
#include <utility>

#include "label/steps.hpp"

namespace kernos::detail::labelling {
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

/// The pixel value above which lie the same pixels as above the threshold; none if all do.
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
  bool has_background, nan_background, has_floor;
};

template <class E, class T>
struct Pack {
  static constexpr int pixels = 8 * sizeof(Piece<E>);
  static constexpr int pieces_per_word = word_bits / pixels;
  static constexpr int words_per_thread = cpu_or_gpu<E>(256, 1);

  Runs runs;
  Likeness values;
  Foreground<T> rule;

  KOKKOS_FUNCTION void operator()(Index thread) const {
    Pack const self = *this;  // which the masks' stores then cannot alias
    int const part = static_cast<int>(thread % pieces_per_word);
    self.runs.frame.each_word(thread / pieces_per_word * words_per_thread, words_per_thread,
                              [&](Cursor const& at) { self.pack(at, part); });
  }

  KOKKOS_FORCEINLINE_FUNCTION void pack(Cursor const& at, int part) const {
    Triple const start = at.pixel(part * pixels);
    Index const piece = at.word * pieces_per_word + part, step = values.image.stride[2];
    T const* const first = static_cast<T const*>(values.image.data) + values.image.offset(start);
    auto const inside = static_cast<int>(clamped<Index>(runs.frame.width() - start[2], 0, pixels));
    bool const whole = inside == pixels && step == 1;
    if (!is_gpu<E> && whole && (start[2] > 0 || runs.changes == nullptr)) {
      emit(piece, first, first - 1, ~Word{0});
      return;
    }
    Packet<T, pixels> own;
    if (is_gpu<E> && whole && reinterpret_cast<std::uintptr_t>(first) % 16 == 0) {
      own = *reinterpret_cast<Packet<T, pixels> const*>(first);
    } else if (!is_gpu<E> && step == 1) {
      own = {};
      memcpy(own.at, first, inside * sizeof(T));
    } else {
      for (int i = 0; i < pixels; ++i) own.at[i] = i < inside ? first[i * step] : T{};
    }
    T left[pixels];
    left[0] = runs.changes != nullptr && start[2] > 0 && inside > 0 ? first[-step] : T{};
    for (int i = 1; i < pixels; ++i) left[i] = own.at[i - 1];
    emit(piece, own.at, left, inside == 0 ? 0 : ~Word{0} >> (word_bits - inside));
  }

  KOKKOS_FORCEINLINE_FUNCTION void emit(Index piece, T const* own, T const* left, Word kept) const {
    if (rule.has_floor)
      kept &= bits_where<pixels>([&](int i) { return values.ordered(own[i]) > rule.floor; });
    if (std::is_floating_point_v<T> && rule.nan_background) {
      kept &= bits_where<pixels>([&](int i) { return !is_nan(own[i]); });
    } else if (rule.has_background) {
      kept &= bits_where<pixels>([&](int i) { return own[i] != rule.background; });
    }
    reinterpret_cast<Piece<E>*>(runs.foreground)[piece] = static_cast<Piece<E>>(kept);
    if (runs.changes == nullptr) return;
    kept &= values.tolerance > 0
                ? bits_where<pixels>([&](int i) { return !values.close(own[i], left[i]); })
                : bits_where<pixels>([&](int i) { return own[i] != left[i]; });
    reinterpret_cast<Piece<E>*>(runs.changes)[piece] = static_cast<Piece<E>>(kept);
  }
};

template <class T, class E>
void pack_as(E const& exec, Runs const& runs, Likeness const& values, LabelOptions const& options) {
  using Stored = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;
  std::optional<T> background, floor;
  if (!options.threshold) background = T{0};
  if (options.background)
    background = std::visit([](auto value) { return as_pixel<T>(value); }, *options.background);
  if (options.threshold)
    floor = std::visit([](auto value) { return as_floor<T>(value); }, *options.threshold);
  Foreground<Stored> const rule{
      static_cast<Stored>(background.value_or(0)),
      values.ordered(static_cast<Stored>(floor.value_or(0))), background.has_value(),
      is_nan(static_cast<double>(background.value_or(0))), floor.has_value()};
  using Kernel = Pack<E, Stored>;
  for_each(exec, "kernos::label::pack",
           ceil_div(runs.frame.words(), Kernel::words_per_thread) * Kernel::pieces_per_word,
           Kernel{runs, values, rule});
}

}  // namespace

template <class E>
Runs pack(E const& exec, Workspace<E>& memory, Frame const& frame, Likeness const& values,
          LabelOptions const& options) {
  Runs runs{frame, Runs::take_foreground(exec, memory, frame)};
  if (mode_of(options) == LabelMode::multi)
    runs.changes = memory.template take<Word>(exec, "kernos::label::changes", frame.words());
  visit_scalar(values.image.type,
               [&](auto pixel) { pack_as<decltype(pixel)>(exec, runs, values, options); });
  return runs;
}

#define KERNOS_INSTANTIATE(E) \
  template Runs pack(E const&, Workspace<E>&, Frame const&, Likeness const&, LabelOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::labelling
