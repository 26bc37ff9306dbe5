#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/base/bulk.hpp"
#include "io/image/image_writers.hpp"
#include "io/variable/formats.hpp"

namespace kernos::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// The header is a Python dictionary.
std::string read_header(Path const& file, std::ifstream& in) {
  std::string start(8, '\0');
  in.read(start.data(), 8);
  require_in(file, start.starts_with(magic),
             "has no valid header; expected an array written by numpy.save");
  require_in(file, start[6] >= 1 && start[6] <= 3, "has version ", int{start[6]},
             " of NumPy's format; expected 1 to 3");
  std::uint32_t length = 0;
  in.read(reinterpret_cast<char*>(&length), start[6] == 1 ? 2 : 4);
  std::string header(std::min<std::uintmax_t>(length, file_size(file)), '\0');
  in.read(header.data(), std::ssize(header));
  require_in(file, in.good(), "is cut off in its header; copy or save it again");
  return header;
}

/// The value of a key, up to the given character.
std::string_view entry(Path const& file, std::string_view header, std::string_view key, char end) {
  auto const colon = header.find(':', header.find(key));
  require_in(file, colon != std::string_view::npos, "has a damaged header, without ", key,
             "; copy or save it again");
  header.remove_prefix(colon + 1);
  return trimmed(header.substr(0, header.find(end)));
}

Shape shape_in(Path const& file, std::string_view header) {
  Shape shape;
  // Python 2 wrote an L after each extent.
  for (auto const& part : split(entry(file, header, "shape", ')'), "(,L")) {
    if (part.empty()) continue;
    shape.push_back(parse_number<std::int64_t>(part).value_or(-1));
    require_in(file, shape.back() >= 0, "has a damaged shape; copy or save it again");
  }
  return shape;
}

}  // namespace

Variable open_npy(Path const& file) {
  auto in = open_input(file);
  auto const header = read_header(file, in);
  auto const code = entry(file, header, "descr", ',');
  auto const type = raw_type_of(code);
  if (!type) {
    throw FileError(concat(file.string(), ": holds ",
                           code.starts_with('[') ? "records" : concat("the type ", excerpt(code)),
                           "; expected bool, integers or real numbers"));
  }

  auto const order = entry(file, header, "fortran_order", ',');
  bool const reversed = order.starts_with("True");
  require_in(file, reversed || order.starts_with("False"),
             "has a damaged fortran_order; copy or save it again");
  return raw_variable(file, in.tellg(), *type, plain_description(shape_in(file, header)), reversed);
}

ImageWriter npy_writer(PendingFile const& file, Shape const& shape, ScalarType type,
                       bool is_reversed) {
  auto header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}", numpy_code(type),
                  is_reversed ? "True" : "False", fmt::join(shape, ", "));
  // Ten bytes come before the header, and the values begin at a multiple of 64.
  header.append(63 - (10 + header.size()) % 64, ' ').push_back('\n');
  auto const length = static_cast<char>(header.size());

  auto const out = std::make_shared<BulkWriter>(file);
  out->write(concat(magic, '\1', '\0', length, '\0', header));
  return {[out](Array const& values) { out->write(values.raw()); }, [out] { out->finish(); }};
}

}  // namespace kernos::io
