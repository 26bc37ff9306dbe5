#include "core/arrays/array.hpp"

#include <new>

#include "core/arrays/huge_pages.hpp"
#include "core/arrays/scalars.hpp"

namespace kernos::detail {

double bytes_of(ScalarType type, Shape const& shape) {
  auto bytes = static_cast<double>(size_of(type));
  for (auto const extent : shape) bytes *= static_cast<double>(extent);
  return bytes;
}

Array::Array(ScalarType type, Shape shape) : type_(type), shape_(std::move(shape)) {
  double const needed = bytes_of(type, shape_);
  double spanned = 1;  // by the strides, which an empty array has too
  for (auto const extent : shape_) spanned *= std::max(static_cast<double>(extent), 1.0);
  require<Error>(needed != 0 || spanned < 0x1p52, "an array cannot be ", to_string(shape_));
  if (needed >= 0 && needed < 0x1p52) {
    size_ = static_cast<std::int64_t>(needed) / static_cast<std::int64_t>(size_of(type));
    data_.reset(new (std::nothrow) std::byte[bytes()]);
  }
  require<MemoryError>(data_ != nullptr, "an array of ", to_string(shape_), " ", to_string(type),
                       " needs ", needed / 1e9, " GB, which is more memory than there is");
  prefer_huge_pages(data(), bytes());
}

Array Array::recast(ScalarType type, Shape shape, std::int64_t offset) && {
  type_ = type;
  shape_ = std::move(shape);
  size_ = product(shape_);
  offset_ += offset;
  return std::move(*this);
}

double Array::operator[](std::int64_t i) const { return element<double>({data(), type_}, i); }

}  // namespace kernos::detail
