// Tables that come as compressed sparse rows: their checks, and a dense copy for the fits that need
// one.

#include "forest/features.hpp"

namespace kernos::detail::forest {

template <class E>
Features sparse_features(E const& exec, Workspace& workspace, char const* call,
                         TableRef const& table) {
  char const* const name = "kernos::forest::sparse_table";
  Index const rows = table.extent[0], columns = table.extent[1], stored = table.values.size();
  require_shape(call, "row_begin", table.row_begin, {{rows + 1}});
  require_shape(call, "columns", table.columns, {{stored}});
  Index const* const begin = workspace.keep(packed<Index>(exec, name, table.row_begin));
  std::int32_t const* const column =
      workspace.keep(packed_classes(exec, call, "columns", table.columns));
  Index const bad = min_of<Index>(
      exec, name, Cheap{rows, 1 + stored / (rows + 1)}, KOKKOS_LAMBDA(Index row) {
        Index const first = begin[row], end = begin[row + 1];
        if (first < 0 || first > end || end > stored) return row;
        int wrong = first < end && (column[first] < 0 || column[end - 1] >= columns);
        for (Index e = first + 1; e < end; ++e) wrong |= column[e - 1] >= column[e];
        return wrong != 0 ? row : rows;
      });
  require<DataError>(bad >= rows, call, ": the sparse table is malformed in row ", bad,
                     "; expected rising columns from 0 to ", columns - 1);
  bool const is_float = fits_float(table.type);
  void const* const values =
      is_float ? static_cast<void const*>(workspace.keep(packed<float>(exec, name, table.values)))
               : workspace.keep(packed<double>(exec, name, table.values));
  return {values, is_float, rows, columns, 0, 0, begin, column};
}

template <class E>
Features dense_copy(E const& exec, Workspace& workspace, Features const& table) {
  char const* const name = "kernos::forest::table";
  Index const size = table.rows * table.columns;
  float* const floats = table.is_float ? workspace.take_filled<float>(exec, name, size) : nullptr;
  double* const doubles =
      table.is_float ? nullptr : workspace.take_filled<double>(exec, name, size);
  for_each(
      exec, name, table.rows, KOKKOS_LAMBDA(Index row) {
        for (Index e = table.row_begin[row]; e < table.row_begin[row + 1]; ++e) {
          Index const place = row * table.columns + table.column_of[e];
          if (table.is_float) {
            floats[place] = static_cast<float>(table.stored(e));
          } else {
            doubles[place] = table.stored(e);
          }
        }
      });
  return {table.is_float ? static_cast<void const*>(floats) : doubles,
          table.is_float,
          table.rows,
          table.columns,
          table.columns,
          1};
}

#define KERNOS_INSTANTIATE(E)                                                            \
  template Features sparse_features(E const&, Workspace&, char const*, TableRef const&); \
  template Features dense_copy(E const&, Workspace&, Features const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest
