#pragma once

// Max-heaps and an in-place sort, for one thread inside a kernel.

#include "core/numbers.hpp"

namespace kernos::detail {

/// Puts `item` at `hole` or below, in a heap of n items whose largest is first.
template <class T, class Less>
KOKKOS_INLINE_FUNCTION void sift_down(T* heap, Index n, Index hole, T item, Less const& less) {
  for (Index child = 2 * hole + 1; child < n; child = 2 * hole + 1) {
    if (child + 1 < n && less(heap[child], heap[child + 1])) ++child;
    if (!less(item, heap[child])) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = item;
}

/// Adds an item to a heap of n items.
template <class T, class Less>
KOKKOS_INLINE_FUNCTION void sift_up(T* heap, Index n, T item, Less const& less) {
  for (; n > 0 && less(heap[(n - 1) / 2], item); n = (n - 1) / 2) heap[n] = heap[(n - 1) / 2];
  heap[n] = item;
}

template <class T, class Less>
KOKKOS_INLINE_FUNCTION void heap_sort(T* items, Index n, Less const& less) {
  for (Index i = n / 2; i-- > 0;) sift_down(items, n, i, items[i], less);
  while (--n > 0) {
    T const last = items[n];
    items[n] = items[0];
    sift_down(items, n, 0, last, less);
  }
}

}  // namespace kernos::detail
