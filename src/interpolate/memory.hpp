#pragma once

#include <memory>
#include <vector>

namespace kernos::detail::interpolate {

/// Keeps Views alive, so that what kernels are given can be plain pointers, and the same types on
/// every back end.
class Memory {
 public:
  template <class V>
  typename V::value_type* keep(V const& view) {
    views_.push_back(std::make_shared<V>(view));
    return view.data();
  }

 private:
  std::vector<std::shared_ptr<void>> views_;
};

}  // namespace kernos::detail::interpolate
