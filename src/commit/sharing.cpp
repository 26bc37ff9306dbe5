#include "commit/sharing.hpp"

#include "core/parallel/radix_sort.hpp"
#include "core/ranks/exchange.hpp"

namespace kernos::detail::commit {
namespace {

using Word = std::uint32_t;

/// Splits the segments into pieces of bounded size, which are sent one at a time.
template <class M>
std::vector<Segments<M>> in_pieces(std::vector<Segments<M>> const& lists) {
  constexpr Index most = 1 << 22;
  std::vector<Segments<M>> pieces;
  for (auto const& all : lists) {
    for (Index first = 0; first < length(all.voxel); first += most) {
      Index const end = min(first + most, length(all.voxel));
      pieces.push_back({slice(all.streamline, first, end), slice(all.voxel, first, end),
                        slice(all.direction, first, end), slice(all.length, first, end)});
    }
  }
  return pieces;
}

template <class E>
Counts segments_by_voxel(E const& exec, Ranks& ranks, DictionaryOn<E> const& dictionary) {
  auto const counts = filled<Index>(exec, "kernos::commit::counts", dictionary.metadata.voxels());
  for (auto const& segments : dictionary.segments) {
    auto const voxel = segments.voxel;
    for_each(
        exec, "kernos::commit::count_segments", length(voxel),
        KOKKOS_LAMBDA(Index i) { Kokkos::atomic_add(&counts(voxel(i)), Index{1}); });
  }
  Counts all = to_host(exec, counts);
  ranks.reduce(all.data(), std::ssize(all), Reduction::sum);
  return all;
}

template <class E>
Route<E> route_to_owners(E const& exec, Ranks& ranks, Vector<Word const, E> const& voxel,
                         Vector<int, E> const& owner) {
  auto keys = allocate<Word>(exec, "kernos::commit::owners", length(voxel));
  for_each(
      exec, "kernos::commit::owners", length(voxel),
      KOKKOS_LAMBDA(Index i) { keys(i) = owner(voxel(i)); });
  auto const order = radix_sort(exec, keys, bit_width(ranks.size() - 1));
  auto const counts = allocate<Index>(exec, "kernos::commit::owners", ranks.size());
  for_each(
      exec, "kernos::commit::count_owners", length(counts), KOKKOS_LAMBDA(Index rank) {
        auto const low =
            partition_index<Index>(0, length(keys), [&](Index i) { return keys(i) < rank; });
        counts(rank) =
            partition_index(low, length(keys), [&](Index i) { return keys(i) == rank; }) - low;
      });
  return {ranks, order, to_host(exec, counts)};
}

template <class E>
Segments<typename E::memory_space> send_segments(E const& exec, Route<E> const& route,
                                                 Segments<typename E::memory_space> const& own,
                                                 Word first_kept) {
  auto const wide = allocate<Word>(exec, "kernos::commit::directions", length(own.voxel));
  assign(exec, own.direction.data(), length(wide), wide.data());
  auto const direction =
      allocate<std::uint16_t>(exec, "kernos::commit::segments", route.received());
  auto const directions = route.send(exec, wide.data());
  assign(exec, directions.data(), length(direction), direction.data());
  for_each(
      exec, "kernos::commit::number_streamlines", length(wide),
      KOKKOS_LAMBDA(Index i) { wide(i) = first_kept + own.streamline(i); });
  return {route.send(exec, wide.data()), route.send(exec, own.voxel.data()), direction,
          route.send(exec, own.length.data())};
}

/// Returns the sorted list of the streamlines in any part, and renumbers the parts' streamlines as
/// positions in that list.
template <class E>
std::vector<int> list_ghosts(E const& exec, OperatorOn<E> const& a) {
  auto const place =
      filled<int>(exec, "kernos::commit::ghost_columns", a.share.all_streamlines, -1);
  for (auto const& part : a.parts) {
    auto const streamline = part.streamline;
    for_each(
        exec, "kernos::commit::mark_ghosts", length(streamline),
        KOKKOS_LAMBDA(Index i) { place(streamline(i)) = 0; });
  }
  auto const ghosts = indices_where<int>(
      exec, "kernos::commit::ghost_columns", length(place),
      KOKKOS_LAMBDA(Index f) { return place(f) == 0; });
  for_each(
      exec, "kernos::commit::place_ghosts", length(ghosts),
      KOKKOS_LAMBDA(Index i) { place(ghosts(i)) = static_cast<int>(i); });
  for (auto const& part : a.parts) {
    auto const streamline = part.streamline;
    for_each(
        exec, "kernos::commit::renumber_ghosts", length(streamline),
        KOKKOS_LAMBDA(Index i) { streamline(i) = place(streamline(i)); });
  }
  return to_host(exec, ghosts);
}

/// Each streamline adds up the sums exported to it in rank order, so that no sum depends on their
/// timing.
template <class Real>
struct SumExports {
  int const* begin;
  Word const* sends_by_streamline;
  Real const* received;
  Real* own;

  KOKKOS_FUNCTION void operator()(Index f) const {
    Real sum = 0;
    for (int i = begin[f]; i < begin[f + 1]; ++i) sum += received[sends_by_streamline[i]];
    own[f] = sum;
  }
};

}  // namespace

template <class E>
void distribute_segments(E const& exec, Ranks& ranks, DictionaryOn<E>& dictionary) {
  Region const region("kernos::commit::distribute_segments");
  dictionary.scratch = {};
  dictionary.partition =
      partition_voxels(ranks, dictionary.metadata, segments_by_voxel(exec, ranks, dictionary));
  auto const owner = upload(exec, "kernos::commit::owners", dictionary.partition->owner);
  auto pieces = in_pieces(std::exchange(dictionary.segments, {}));
  pieces.resize(ranks.max(std::ssize(pieces)));
  for (auto& piece : pieces) {
    auto const route = route_to_owners(exec, ranks, piece.voxel, owner);
    dictionary.segments.push_back(send_segments(exec, route, std::exchange(piece, {}),
                                                static_cast<Word>(dictionary.first_kept)));
  }
}

template <class E>
void plan_ghost_exchange(E const& exec, OperatorOn<E>& a) {
  auto& share = a.share;
  Ranks& ranks = *share.ranks;
  share.ghost_streamline = list_ghosts(exec, a);
  a.ghost_columns = std::ssize(share.ghost_streamline);
  share.receive_counts.resize(ranks.size());
  int owner = 0;
  for (int const f : share.ghost_streamline) {
    while (f >= Share{owner, ranks.size()}.of(share.all_streamlines).end) ++owner;
    ++share.receive_counts[owner];
  }
  share.send_counts = ranks.alltoall(share.receive_counts);
  auto const asked = ranks.alltoallv(share.ghost_streamline, share.receive_counts);
  require<DataError>(std::ssize(asked) < Index{1} << 31, operator_call, ": a rank would send ",
                     asked.size(), " weights; the limit is 2^31 - 1");

  std::vector<Word> streamline(asked.size()), sends_by_streamline(asked.size());
  std::vector<int> begin(a.blocks[ic].items + 1);
  for (std::size_t i = 0; i < asked.size(); ++i)
    ++begin[streamline[i] = static_cast<Word>(asked[i] - share.streamlines.begin)];
  std::partial_sum(begin.begin(), begin.end(), begin.begin());
  for (auto i = static_cast<Word>(asked.size()); i-- > 0;)
    sends_by_streamline[--begin[streamline[i]]] = i;
  auto const* const name = "kernos::commit::ghost_exchange";
  share.send_list = upload(exec, name, streamline);
  share.sends_by_streamline = upload(exec, name, sends_by_streamline);
  share.sends_begin = upload(exec, name, begin);
  share.buffer = allocate<double>(exec, name, std::ssize(asked));
  share.ghost_x = allocate<double>(exec, name, a.ghost_columns * a.blocks[ic].tables);
  share.ghost_sums = allocate<double>(exec, name, a.ghost_columns * a.blocks[ic].tables);
}

template <class E, class Real>
Real const* import_ghosts(E const& exec, OperatorOn<E> const& a, Real const* own, int tables) {
  auto const& share = a.share;
  if (share.ranks->size() == 1) return own;
  auto* const ghosts = reinterpret_cast<Real*>(share.ghost_x.data());
  for (int table = 0; table < tables; ++table) {
    pick_rows(exec, own + table * a.blocks[ic].items, share.send_list, sizeof(Real),
              share.buffer.data());
    exchange_rows(exec, *share.ranks, share.buffer.data(), share.send_counts,
                  ghosts + table * a.ghost_columns, share.receive_counts, sizeof(Real));
  }
  return ghosts;
}

template <class E, class Real>
void export_ghosts(E const& exec, OperatorOn<E> const& a, Real const* ghosts, Real* own) {
  auto const& share = a.share;
  auto* const received = reinterpret_cast<Real*>(share.buffer.data());
  Index const items = a.blocks[ic].items;
  for (int table = 0; table < a.blocks[ic].tables; ++table) {
    exchange_rows(exec, *share.ranks, ghosts + table * a.ghost_columns, share.receive_counts,
                  received, share.send_counts, sizeof(Real));
    for_each(exec, "kernos::commit::sum_exports", items,
             SumExports<Real>{share.sends_begin.data(), share.sends_by_streamline.data(), received,
                              own + table * items});
  }
}

#define KERNOS_INSTANTIATE(E)                                                               \
  template void distribute_segments(E const&, Ranks&, DictionaryOn<E>&);                    \
  template void plan_ghost_exchange(E const&, OperatorOn<E>&);                              \
  template float const* import_ghosts(E const&, OperatorOn<E> const&, float const*, int);   \
  template double const* import_ghosts(E const&, OperatorOn<E> const&, double const*, int); \
  template void export_ghosts(E const&, OperatorOn<E> const&, float const*, float*);        \
  template void export_ghosts(E const&, OperatorOn<E> const&, double const*, double*);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::commit
