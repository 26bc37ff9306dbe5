// MRC2014, the format of electron microscopy: a header of 256 words, and then the voxels.

#include <utility>

#include "io/base/bulk.hpp"
#include "io/variable/formats.hpp"

namespace kernos::io {
namespace {

/// The places of the header's words. `extents`, `sampling`, `cell` and `mapping` have three each.
namespace word {
constexpr int extents = 0, mode = 3, sampling = 7, cell = 10, mapping = 16, space_group = 22,
              extended_bytes = 23, imod_stamp = 38, imod_flags = 39;
}

constexpr std::int64_t header_bytes = 1024;

RawType type_of(Path const& file, std::span<std::int32_t const> words) {
  // IMOD's bytes are unsigned unless a flag says otherwise.
  constexpr std::int32_t imod = 1146047817;
  bool const is_unsigned = words[word::imod_stamp] == imod && (words[word::imod_flags] & 1) == 0;
  std::map<int, char const*> const names{{0, is_unsigned ? "uint8" : "int8"},
                                         {1, "int16"},
                                         {2, "float32"},
                                         {6, "uint16"},
                                         {12, "float16"}};
  auto const found = names.find(words[word::mode]);
  auto const type = raw_type_named(found != names.end() ? found->second : "");
  if (!type)
    throw FileError(concat(file.string(), ": has the mode ", words[word::mode],
                           "; expected MRC with the mode 0, 1, 2, 6 or 12"));
  return *type;
}

}  // namespace

Variable open_mrc(Path const& file) {
  require_in(file, file_size(file) >= header_bytes, "has no valid header; expected an MRC file");
  Array const header(ScalarType::i32, {header_bytes / 4});
  read_bytes(file, 0, header.raw());
  auto const words = header.as<std::int32_t>();
  // Older programs leave the machine stamp out, so the byte order is told from the small numbers.
  bool const is_big_endian =
      static_cast<std::uint32_t>(words[word::mode] | words[word::mapping]) > 0xFFFF;
  if (is_big_endian) swap_bytes(header);
  RawType type = type_of(file, words);
  type.is_big_endian = is_big_endian;

  Description about;
  for (int i = 2; i >= 0; --i) {
    // Which of the cell's x, y and z this axis of the file is.
    int const stated = words[word::mapping + i], d = stated >= 1 && stated <= 3 ? stated - 1 : i;
    require_in(file, words[word::extents + i] > 0, "has no valid header; expected an MRC file");
    about.axes.push_back({words[word::extents + i], kind_named({"xyz"[d]}), {"xyz"[d]}});
    set_step(
        about, 2 - i,
        std::bit_cast<float>(words[word::cell + d]) / static_cast<float>(words[word::sampling + d]),
        "angstrom");
  }
  // A space group of 0 also marks a stack of images, but many programs give their volumes that one.
  auto const extension = extension_of(file);
  Axis& sections = about.axes.front();
  std::int64_t const depth = words[word::sampling + 2];
  if (sections.size == 1) {
    about.axes.erase(about.axes.begin());
  } else if (extension == ".mrcs" || extension == ".st") {
    sections = {sections.size, AxisKind::other, "image"};
  } else if (words[word::space_group] > 400 && depth > 0 && sections.size % depth == 0) {
    Axis const volumes{std::exchange(sections.size, depth) / depth, AxisKind::other, "volume"};
    about.axes.insert(about.axes.begin(), volumes);
  }
  require_in(file, words[word::extended_bytes] >= 0, "has no valid header; expected an MRC file");
  return raw_variable(file, header_bytes + words[word::extended_bytes], type, about);
}

}  // namespace kernos::io
