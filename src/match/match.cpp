#include <kernos/match.hpp>

#include "core/packing.hpp"
#include "match/pattern_table.hpp"

namespace kernos::detail {
namespace {

constexpr char const* call = "kernos::match";

template <class E>
matching::Queries<E> queries_of(ArrayRef const& queries, Index width, Index stride) {
  require<OptionError>(stride >= 0, call, ": stride is ", stride, "; expected 0 or more");
  if (stride > 0) {
    require<DataError>(queries.rank == 1, call, ": queries is ", to_string(shape_of(queries)),
                       "; with a stride, expected one signal");
    return {queries,
            count_slices(queries.extent[0], width, stride),
            stride * queries.stride[0],
            queries.stride[0],
            {}};
  }
  require_matrix(call, "queries", queries, "a query");
  require_shape(call, "queries", queries, {{queries.extent[0], width}});
  return {queries, queries.extent[0], queries.stride[0], queries.stride[1], {}};
}

}  // namespace

template <class E>
void match(E const& exec, ArrayRef const& patterns, ArrayRef const& queries, ArrayRef const& index,
           ArrayRef const& distance, MatchOptions const& options) {
  Region const region(call);
  require_matrix(call, "patterns", patterns, "a pattern");
  Index const count = patterns.extent[0], width = patterns.extent[1];
  require<DataError>(count >= 1 && count <= Index{1} << 30 && width >= 1 && width <= Index{1} << 20,
                     call, ": patterns is ", to_string(shape_of(patterns)),
                     "; expected 1 to 2^30 patterns of 1 to 2^20 values");
  int const end = options.end == -1 ? static_cast<int>(width) : options.end;
  require<OptionError>(0 <= options.start && options.start < end && end <= width, call,
                       ": the window is [", options.start, ", ", end,
                       "); expected 0 <= start < end <= ", width);
  auto const asked = queries_of<E>(queries, width, options.stride);
  require_shape(call, "index", index, {{asked.count}});
  require_shape(call, "distance", distance, {{asked.count}});

  auto const table = matching::make_table(exec, patterns, options.start, end);
  PackedOutput<std::int32_t, E> const indices(exec, "kernos::match::index", index);
  PackedOutput<double, E> const distances(exec, "kernos::match::distance", distance);
  matching::find_nearest(exec, table, asked, indices.view, distances.view);
  indices.finish(exec);
  distances.finish(exec);
}

#define KERNOS_INSTANTIATE(E)                                                      \
  template void match(E const&, ArrayRef const&, ArrayRef const&, ArrayRef const&, \
                      ArrayRef const&, MatchOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail
