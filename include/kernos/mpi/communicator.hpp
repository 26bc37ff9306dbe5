#pragma once

#include <functional>
#include <memory>

#include <mpi.h>

#include <kernos/detail/views.hpp>
#include <kernos/types/block.hpp>
#include <kernos/types/interpolate.hpp>

namespace kernos {

namespace detail {
class Ranks;
class BlockLayout;
}  // namespace detail

namespace mpi {

/// The items [begin, end).
struct Range {
  std::int64_t begin,  ///< The first item.
      end;             ///< The item after the last.
};

/// A duplicate of an MPI_Comm, which copies share. Making it, and destroying the last copy, are
/// collective; so keep one, where a call comes often. A failure of MPI itself ends the program.
class Communicator {
 public:
  /// Duplicates `comm`. With `device_buffers`, MPI is given a GPU's memory, and must support that.
  Communicator(MPI_Comm comm, bool device_buffers = false);  // NOLINT(google-explicit-constructor)

  /// Returns this rank's nearly equal part of n items, cut at multiples of the granule. It is not
  /// collective.
  Range share_of(std::int64_t n, std::int64_t granule = 1) const;
  /// Returns this rank's part of a grid's rows, or in 3D of its layers. It is not collective.
  Grid share_of(Grid grid) const;

 private:
  friend detail::Access;
  std::shared_ptr<detail::Ranks> state_;
};

/// How a 2D or 3D grid is cut into blocks. A rank may have none, one or several, anywhere, and the
/// blocks of different ranks need not line up. Copies share one; keep it while the cut stays.
class Decomposition {
 public:
  /// Takes the shape of the whole grid, and this rank's own blocks. It is collective, and throws
  /// DataError if blocks overlap, leave a gap or reach out of the grid.
  Decomposition(Communicator const& comm, std::vector<std::int64_t> const& shape,
                std::vector<Block> const& own);

  /// Takes the shape of this rank's slab. The slabs follow each other along axis 0, in rank order.
  /// It is collective, and throws DataError if the communicator is Cartesian and cut along another
  /// axis.
  static Decomposition of_slabs(Communicator const& comm, std::vector<std::int64_t> const& own);

  /// Returns the communicator that it was made with.
  Communicator const& communicator() const { return comm_; }

 private:
  friend detail::Access;
  explicit Decomposition(Communicator comm) : comm_(std::move(comm)) {}

  Communicator comm_;
  std::shared_ptr<detail::BlockLayout const> state_;
};

/// One View for each of this rank's blocks, in their order: a std::vector of them, or a lone View.
/// A subview leaves the ghost cells out, and is not copied.
template <class E, bool IsOutput = false>
struct BlockViews {
  /// Takes the View of this rank's only block.
  template <ViewOn<E> V>
  requires(!IsOutput || OutputOn<V, E>)
      BlockViews(V const& view)  // NOLINT(google-explicit-constructor)
      : refs{detail::array_ref(view)} {}

  /// Takes a View for each block.
  template <ViewOn<E> V>
  requires(!IsOutput || OutputOn<V, E>)
      BlockViews(std::vector<V> const& views) {  // NOLINT(google-explicit-constructor)
    for (V const& view : views) refs.push_back(detail::array_ref(view));
  }

  std::vector<detail::ArrayRef> refs;  ///< For the library's own use.
};

/// Blocks that a call reads.
template <class E>
using BlockInputs = std::type_identity_t<BlockViews<E>>;
/// Blocks that a call writes.
template <class E>
using BlockOutputs = std::type_identity_t<BlockViews<E, true>>;

}  // namespace mpi

namespace detail {

inline Ranks& ranks_of(mpi::Communicator const& comm) { return *Access::state(comm); }

void together(mpi::Communicator const& comm, std::function<void()> const& work);

}  // namespace detail
}  // namespace kernos
