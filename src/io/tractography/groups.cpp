#include "io/tractography/groups.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/base/parallel.hpp"
#include "io/table/table.hpp"

namespace kernos::io {

commit::Groups load_groups(Path const& file) {
  Table const table(file, host_threads());
  std::size_t const first = table.has_row_names() ? 1 : 0;
  auto const width = static_cast<std::int64_t>(table.names().size() - first);
  require_in(file, width == 1 || width == 2, "has ", width,
             " columns; expected a line for each streamline, with one label or two regions");
  auto const cells =
      std::move(table.numbers({width == 2 ? Columns{first, first + 1} : Columns{first}}).front());
  auto const labels = cells.as<double>();
  bool counts_rows = width == 2 && table.rows() > 20;
  for (std::size_t i = 2; counts_rows && i < labels.size(); i += 2)
    counts_rows = labels[i] == labels[i - 2] + 1;
  require_in(
      file, !counts_rows,
      "its first column only numbers the rows; expected labels alone, so save it without an index");
  return naming_file(file, [&] {
    return commit::number_groups({labels.begin(), labels.end()}, width == 2);
  });
}

void write_connectome(PendingFile const& file, commit::Groups const& groups,
                      commit::GroupSums const& sums) {
  auto const matrix = commit::connectome(groups, sums);
  std::int64_t const regions = groups.regions();
  std::string text;
  for (std::int64_t row = 0; row < regions; ++row)
    text += fmt::format("{}\n", fmt::join(std::span(matrix).subspan(row * regions, regions), ","));
  file.write(text);
}

}  // namespace kernos::io
