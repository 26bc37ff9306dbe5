#include <numeric>

#include "harness.hpp"
#include "io/table/number_rows.hpp"
#include "io/table/table.hpp"
#include "io/tractography/groups.hpp"
#include "io/tractography/scheme.hpp"

namespace kernos::fuzz {
namespace {

void read_table(Path const& file, std::vector<std::string> const& known_names) {
  io::Table const table(file, 1, known_names);
  io::Columns all(table.names().size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<bool> as_text;
  for (auto const column : all) as_text.push_back(!table.is_numeric(column));
  expect(!all.empty(), "a column");
  accepts([&] { io::require_column(file, table.names(), "y"); });
  if (table.rows() > 0) expect(table.line_of(table.rows() - 1) >= table.rows(), "a line for a row");

  auto const cells = table.cells({all}, as_text, 0, table.rows());
  expect(cells.groups.front().shape().front() == table.rows(), "every row");
  for (std::int64_t row = 1; as_text.back() && row <= table.rows(); ++row) {
    expect(!(cells.groups.front()[row * std::ssize(all) - 1] >=
             static_cast<double>(cells.labels.at(all.back()).size())),
           "a known label");
  }
}

/// The first byte chooses the reader.
Harness const text("text", [](Bytes bytes) {
  if (bytes.empty()) return;
  auto const file = file_with(bytes.substr(1), "numbers.txt");
  switch (bytes.front()) {
    case 's':
      return expect(io::read_scheme(file).size() >= 4, "a row");
    case 'v':
      return expect(io::read_bvecs(file).shape().back() == 3, "vectors");
    case 'l':
      return expect(!io::read_number_list(file).empty(), "a number");
    case 'd':
      return expect(io::read_directions(file).size() % 3 == 0, "vectors");
    case 'g': {
      auto const groups = io::load_groups(file);
      for (auto const group : groups.of_streamline)
        expect(group >= 0 && group < std::ssize(groups.labels), "a known group");
      return;
    }
    case 'n':
      return read_table(file, {"0", "1"});
    default:
      return read_table(file, {});
  }
});

}  // namespace
}  // namespace kernos::fuzz
