#include "interpolate/send_lists.hpp"

#include "core/parallel/radix_sort.hpp"
#include "interpolate/blend.hpp"

namespace kernos::detail::interpolate {
namespace {

using Word = std::uint32_t;

template <class E>
KOKKOS_INLINE_FUNCTION Position position_of(PointSet<E> const& points, Index i) {
  return {points(i, 0), points(i, 1), points.dims == 3 ? points(i, 2) : 0};
}

KOKKOS_INLINE_FUNCTION bool has_value(Payload const& payload, Index source, Index field) {
  double const* const values = payload.values != nullptr ? payload.values + field : nullptr;
  return Presence{values, static_cast<int>(payload.fields), payload.classes,
                  payload.nodata}(source);
}

/// Consecutive points of the send lists that go to one rank.
struct SendRun {
  Index from, to, size;
  std::uint64_t rank;
};

}  // namespace

template <class E>
std::vector<Split> agree_on_splits(E const& exec, Ranks& ranks, PointSet<E> const& points) {
  constexpr Index max_subdomains = 1 << 16, samples_in_each = 8;
  // Each rank counts only its own points, in the field that has fewest. In smaller subdomains the
  // sum of those counts would be too weak a bound.
  Index const total = ranks.sum(points.size()), in_each = max(256, 16 * ranks.size());
  Index const subdomains = min(max_subdomains, Index{1} << max(0, bit_width(total / in_each) - 1));
  Index const step = max<Index>(1, total / (subdomains * samples_in_each));
  auto const taken =
      allocate<Position>(exec, "kernos::interpolate::sample", ceil_div(points.size(), step));
  for_each(
      exec, "kernos::interpolate::sample", length(taken),
      KOKKOS_LAMBDA(Index i) { taken(i) = position_of(points, i * step); });
  auto sample = to_host(exec, taken);
  std::erase_if(sample, [](Position const& at) {
    return !std::ranges::all_of(at, [](double x) { return is_finite(x); });
  });
  auto splits = split_space(ranks.gather(std::move(sample)), subdomains);
  ranks.broadcast(splits);
  return splits;
}

template <class E>
SendLists<E> make_send_lists(E const& exec, std::vector<Split> const& splits,
                             PointSet<E> const& points, Payload const& payload) {
  Index const subdomains = std::ssize(splits), n = points.size();
  auto const split = upload(exec, "kernos::interpolate::splits", splits);
  auto keys = allocate<Word>(exec, "kernos::interpolate::subdomains", n);
  for_each(
      exec, "kernos::interpolate::subdomains", n, KOKKOS_LAMBDA(Index i) {
        Index node = 1;
        while (node < subdomains)
          node = 2 * node + Index{points(i, static_cast<int>(split(node).axis)) >= split(node).at};
        keys(i) = static_cast<Word>(points.exists(i) ? node - subdomains : subdomains);
      });
  auto const order = radix_sort(exec, keys, bit_width(subdomains));
  auto const begin = allocate<Index>(exec, "kernos::interpolate::subdomain_begin", subdomains + 1);
  for_each(
      exec, "kernos::interpolate::subdomain_begin", subdomains + 1, KOKKOS_LAMBDA(Index subdomain) {
        begin(subdomain) =
            partition_index<Index>(0, n, [&](Index i) { return keys(i) < subdomain; });
      });
  auto const boxes = allocate<CountedBox>(exec, "kernos::interpolate::subdomain_boxes", subdomains);
  for_each_uneven(
      exec, "kernos::interpolate::subdomain_boxes", subdomains, KOKKOS_LAMBDA(Index subdomain) {
        CountedBox box;
        for (Index i = begin(subdomain); i < begin(subdomain + 1); ++i) {
          Position const at = position_of(points, order(i));
          for (int d = 0; d < 3; ++d) {
            box.low[d] = min(box.low[d], at[d]);
            box.high[d] = max(box.high[d], at[d]);
          }
        }
        box.count = n;
        for (Index field = 0; field < payload.fields; ++field) {
          Index count = 0;
          for (Index i = begin(subdomain); i < begin(subdomain + 1); ++i)
            count += Index{has_value(payload, order(i), field)};
          box.count = min(box.count, count);
        }
        boxes(subdomain) = box;
      });
  return {order, to_host(exec, begin), to_host(exec, boxes)};
}

template <class E>
Route<E> route_for(E const& exec, Ranks& ranks, SendLists<E> const& send_lists,
                   std::vector<std::int32_t> const& wanted) {
  Counts const lengths = ranks.allgather(std::ssize(wanted));
  auto const requests = ranks.allgatherv(wanted);
  Counts counts(ranks.size());
  std::vector<SendRun> list;
  Index total = 0;
  auto request = requests.begin();
  for (std::uint64_t rank = 0; rank < counts.size(); ++rank) {
    for (auto const end = request + lengths[rank]; request != end; ++request) {
      Index const from = send_lists.begin[*request], size = send_lists.begin[*request + 1] - from;
      if (size > 0) list.push_back({from, total, size, rank});
      counts[rank] += size;
      total += size;
    }
  }
  require<DataError>(total < Index{1} << 32, "kernos::interpolate: a rank would send ", total,
                     " sources at once; the limit is 2^32 - 1, so give fewer targets in a call");

  auto const runs = upload(exec, "kernos::interpolate::send_runs", list);
  auto const order = send_lists.order;
  int const bits = bit_width(length(order));
  auto keys = allocate<std::uint64_t>(exec, "kernos::interpolate::requests", total);
  for_each_uneven(
      exec, "kernos::interpolate::requests", length(runs), KOKKOS_LAMBDA(Index p) {
        SendRun const run = runs(p);
        for (Index i = 0; i < run.size; ++i)
          keys(run.to + i) = run.rank << bits | order(run.from + i);
      });
  auto const rows = radix_sort(exec, keys, bits + bit_width(ranks.size() - 1));
  for_each(
      exec, "kernos::interpolate::requests", total, KOKKOS_LAMBDA(Index i) {
        rows(i) = static_cast<Word>(keys(i) & ((std::uint64_t{1} << bits) - 1));
      });
  fence(exec, "kernos::interpolate::requests");
  return {ranks, rows, counts};
}

template <class E>
Imports<E> in_order_of(E const& exec, Route<E> const& route, Index const* numbers) {
  char const* const name = "kernos::interpolate::imports";
  auto keys = route.send(exec, reinterpret_cast<std::uint64_t const*>(numbers));
  auto const falls = KOKKOS_LAMBDA(Index i) { return i > 0 && keys(i) < keys(i - 1); };
  if (find_first(exec, name, length(keys), falls) < 0) return {route};
  Index const greatest = -min_of<Index>(
      exec, name, length(keys), KOKKOS_LAMBDA(Index i) { return -static_cast<Index>(keys(i)); });
  return {route, radix_sort(exec, keys, bit_width(greatest))};
}

#define KERNOS_INSTANTIATE(E)                                                                    \
  template Imports<E> in_order_of(E const&, Route<E> const&, Index const*);                      \
  template std::vector<Split> agree_on_splits(E const&, Ranks&, PointSet<E> const&);             \
  template SendLists<E> make_send_lists(E const&, std::vector<Split> const&, PointSet<E> const&, \
                                        Payload const&);                                         \
  template Route<E> route_for(E const&, Ranks&, SendLists<E> const&,                             \
                              std::vector<std::int32_t> const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::interpolate
