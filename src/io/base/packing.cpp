#include "io/base/packing.hpp"

#include <cmath>

#include "core/arrays/scalars.hpp"
#include "io/base/boxes.hpp"
#include "io/base/parallel.hpp"

namespace kernos::io {
namespace {

constexpr std::int64_t piece = 1 << 16;

/// Each loop here has one test, so that it can use SIMD.
template <class T>
void find_missing(std::span<T> stored, Packing const& packing, std::uint8_t* __restrict flags) {
  using Number = std::conditional_t<std::is_integral_v<T> && sizeof(T) <= 2, float, double>;
  auto const low = static_cast<Number>(packing.low), high = static_cast<Number>(packing.high);
  std::ranges::transform(stored, flags, [&](T x) {
    return static_cast<int>(static_cast<Number>(x) < low) |
           static_cast<int>(static_cast<Number>(x) > high);
  });
  for (double const code : packing.missing) {
    auto const own = static_cast<Number>(code);
    for (std::size_t i = 0; own == code && i < stored.size(); ++i)
      flags[i] |= static_cast<std::uint8_t>(static_cast<Number>(stored[i]) == own);
  }
}

template <class Real>
void put_nan(std::span<Real> values, std::uint8_t const* __restrict flags) {
  for (Real& value : values) value = *flags++ != 0 ? std::numeric_limits<Real>::quiet_NaN() : value;
}

template <class T, class Real>
void unpack(std::span<T> stored, std::span<Real> values, Packing const& packing) {
  std::vector<std::uint8_t> flags(packing.marks() ? stored.size() : 0);
  if (!flags.empty()) find_missing(stored, packing, flags.data());
  auto const scale_as = [&]<class Number>(Number) {
    auto const scale = static_cast<Number>(packing.scale),
               offset = static_cast<Number>(packing.offset);
    std::ranges::transform(stored, values.begin(), [&](T x) {
      return static_cast<Real>(static_cast<Number>(x) * scale + offset);
    });
  };
  packing.is_narrow&& packing.scales() ? scale_as(float{}) : scale_as(double{});
  if (!flags.empty()) put_nan(values, flags.data());
}

}  // namespace

void Block::mark_missing(Array flags) {
  if (!flags.given()) return;
  auto const marked = flags.as<std::uint8_t>();
  if (values.type() == ScalarType::f32) return put_nan(values.as<float>(), marked.data());
  if (values.type() == ScalarType::f64) return put_nan(values.as<double>(), marked.data());
  if (missing.given()) {
    std::ranges::transform(missing.as<std::uint8_t>(), marked, marked.begin(), std::bit_or());
  } else if (std::ranges::count(marked, 0) == flags.size()) {
    return;
  }
  missing = std::move(flags);
  missing.reshape(values.shape());
}

void Block::reshape(Shape const& shape) {
  values.reshape(shape);
  if (missing.given()) missing.reshape(shape);
}

Array zeros(Shape const& shape) {
  Array flags(ScalarType::u8, shape);
  std::ranges::fill(flags.raw(), std::byte{0});
  return flags;
}

Block without_alpha(Array samples, std::size_t axis) {
  Box colours = Box::whole(samples.shape());
  std::int64_t const count = --colours.shape[axis], inner = product(colours.shape, axis + 1);
  Array flags(ScalarType::u8, colours.shape);
  detail::visit_scalar(samples.type(), [&]<class T>(T) {
    std::uint8_t* out = flags.as<std::uint8_t>().data();
    for (std::int64_t alpha = count * inner; alpha < samples.size(); alpha += (count + 1) * inner) {
      for (std::int64_t colour = 0; colour < count; ++colour)
        out = std::ranges::transform(samples.as<T>().subspan(alpha, inner), out, [](T x) {
                return x == 0;
              }).out;
    }
  });
  Block block{cropped(std::move(samples), colours)};
  block.mark_missing(std::move(flags));
  return block;
}

bool Packing::marks() const {
  return !missing.empty() || std::isfinite(low) || std::isfinite(high);
}

ScalarType Packing::type_for(ScalarType stored) const {
  return !scales() ? stored : is_narrow ? ScalarType::f32 : ScalarType::f64;
}

ScalarType real_type_for(ScalarType type) {
  return type == ScalarType::f32 || size_of(type) <= 2 ? ScalarType::f32 : ScalarType::f64;
}

Array unpacked(Array stored, ScalarType type, Packing const& packing) {
  bool const in_place = stored.type() == type;
  if (in_place && !packing.changes()) return stored;
  Array fresh = in_place ? Array() : Array(type, stored.shape());
  Array& values = in_place ? stored : fresh;
  in_pieces(stored.size(), piece, [&](std::int64_t begin, std::int64_t end) {
    detail::visit_scalar(stored.type(), [&]<class T>(T) {
      auto const part = stored.as<T>().subspan(begin, end - begin);
      type == ScalarType::f32
          ? unpack(part, values.as<float>().subspan(begin, part.size()), packing)
          : unpack(part, values.as<double>().subspan(begin, part.size()), packing);
    });
  });
  return std::move(values);
}

Block decoded(Array stored, Packing const& packing) {
  ScalarType const type = packing.type_for(stored.type());
  if (!is_integer(type)) return {unpacked(std::move(stored), type, packing)};
  if (!packing.marks()) return {std::move(stored)};
  Array flags(ScalarType::u8, stored.shape());
  in_pieces(stored.size(), piece, [&](std::int64_t begin, std::int64_t end) {
    detail::visit_scalar(type, [&]<class T>(T) {
      find_missing(stored.as<T>().subspan(begin, end - begin), packing,
                   &flags.as<std::uint8_t>()[begin]);
    });
  });
  Block block{std::move(stored)};
  block.mark_missing(std::move(flags));
  return block;
}

Array with_nan(Block block, ScalarType type) {
  Block reals{unpacked(std::move(block.values), type)};
  reals.mark_missing(std::move(block.missing));
  return std::move(reals.values);
}

}  // namespace kernos::io
