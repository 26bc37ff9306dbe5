#pragma once

#include <cstdint>
#include <variant>

#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>

namespace kernos {

enum class LabelMode {
  multi,   ///< neighbours join if their values are equal
  binary,  ///< all neighbours that are not background join
};

struct LabelOptions {
  /// 4 or 8 in 2D; 6, 18 or 26 in 3D. The default, 0, is full connectivity: 8 or 26.
  int connectivity = 0;
  LabelMode mode = LabelMode::multi;
  /// Pixels of this value get label 0. None does if the image's type cannot hold it.
  std::variant<std::int64_t, std::uint64_t, double> background = std::int64_t{0};
};

namespace detail {
template <class E>
std::int64_t label(E const& exec, ArrayRef const& image, ArrayRef const& labels,
                   LabelOptions const& options);
}  // namespace detail

/// Numbers the connected components of a 2D or 3D image from 1, in the order of their first pixels
/// with the last index fastest, and returns their count. The result is the same on every back end.
///
/// `labels` has the shape of `image`. Blocks. Takes 3 bits a pixel (1.5 in binary mode) and 4 bytes
/// for each run of like pixels; a View that is not row-major, or 64-bit labels, cost a copy.
/// Throws OptionError for a connectivity of the wrong rank, and DataError for wrong shapes or more
/// than 2^31 - 1 runs.
template <ExecutionSpace E, ViewOn<E> Image, OutputOn<E> Labels>
std::int64_t label(E const& exec, Image const& image, Labels const& labels,
                   LabelOptions const& options = {}) {
  using Label = typename Labels::value_type;
  static_assert(std::is_integral_v<Label> && sizeof(Label) >= 4,
                "kernos::label: labels must be 32-bit or 64-bit integers");
  return detail::label(exec, detail::array_ref(image), detail::array_ref(labels), options);
}

}  // namespace kernos
