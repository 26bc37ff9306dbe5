#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/check.hpp"

namespace kernos::detail {

/// As a real number, which no header's claim can overflow.
double bytes_of(ScalarType type, Shape const& shape);

/// Numbers of any type in host memory, last index fastest.
class Array {
 public:
  Array() = default;
  /// Leaves the elements uninitialised. Throws a MemoryError, with the size, if memory cannot hold
  /// them.
  Array(ScalarType type, Shape shape);

  template <class T>
  Array(std::vector<T> const& values, Shape shape) : Array(scalar_type_of<T>(), std::move(shape)) {
    std::copy_n(values.begin(), std::min<std::int64_t>(size(), std::ssize(values)),
                as<T>().begin());
  }

  /// False for a default Array.
  bool given() const { return data_ != nullptr; }
  ScalarType type() const { return type_; }
  Shape const& shape() const { return shape_; }
  std::int64_t size() const { return size_; }
  std::size_t bytes() const { return size_ * size_of(type_); }
  std::byte* data() const { return data_.get() + offset_; }
  std::span<std::byte> raw() const { return {data(), bytes()}; }

  /// The same elements under another shape of the same size.
  void reshape(Shape shape) { shape_ = std::move(shape); }

  /// The same memory, from that byte on, as other elements. They must fit and be aligned.
  Array recast(ScalarType type, Shape shape, std::int64_t offset = 0) &&;

  /// "Not given" for a default Array.
  ArrayRef ref() const { return data_ ? row_major_ref(data(), type_, shape_) : ArrayRef{}; }

  /// T must be the array's type.
  template <class T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data()), static_cast<std::size_t>(size_)};
  }

  /// Element i, whatever the type.
  double operator[](std::int64_t i) const;

 private:
  ScalarType type_ = ScalarType::u8;
  Shape shape_;
  std::int64_t size_ = 0, offset_ = 0;
  std::unique_ptr<std::byte[]> data_;
};

}  // namespace kernos::detail
