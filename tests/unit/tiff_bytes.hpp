#pragma once

// TIFF files put together byte by byte, so that the readers meet more than our own writer.

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace kernos::test {

template <class T>
std::string bytes(std::vector<T> const& values, bool big_endian = false) {
  std::string text;
  for (T const& value : values) {
    std::string const one(reinterpret_cast<char const*>(&value), sizeof(T));
    text += big_endian ? std::string(one.rbegin(), one.rend()) : one;
  }
  return text;
}

using Shorts = std::vector<std::uint16_t>;
using Longs = std::vector<std::uint32_t>;
using Doubles = std::vector<double>;

namespace tag {
enum : std::uint16_t {
  subfile = 254,
  width = 256,
  height = 257,
  bits = 258,
  photometric = 262,
  description = 270,
  strip_offsets = 273,
  samples = 277,
  strip_bytes = 279,
  tile_width = 322,
  tile_height = 323,
  tile_offsets = 324,
  tile_bytes = 325,
  format = 339
};
}

/// Uncompressed. An empty block is left out, as in a sparse file.
struct PageBytes {
  PageBytes(std::uint32_t height, std::uint32_t width, std::uint16_t bits,
            std::vector<std::string> content)
      : blocks(std::move(content)) {
    tags[tag::height] = Longs{height};
    tags[tag::width] = Longs{width};
    tags[tag::bits] = Shorts{bits};
    tags[tag::photometric] = Shorts{1};
  }

  PageBytes with(std::uint16_t key, std::variant<std::string, Shorts, Longs, Doubles> value) const {
    auto page = *this;
    page.tags[key] = std::move(value);
    return page;
  }

  std::map<std::uint16_t, std::variant<std::string, Shorts, Longs, Doubles>> tags;
  std::vector<std::string> blocks;
};

inline std::string tiff_bytes(std::vector<PageBytes> pages, bool big = false) {
  auto const u16 = [&](std::size_t x) { return bytes(Shorts{static_cast<std::uint16_t>(x)}, big); };
  auto const u32 = [&](std::size_t x) { return bytes(Longs{static_cast<std::uint32_t>(x)}, big); };
  std::string file = (big ? "MM" : "II") + u16(42) + u32(0);
  std::size_t link = 4;
  for (auto& page : pages) {
    Longs offsets, sizes;
    for (auto const& block : page.blocks) {
      offsets.push_back(block.empty() ? 0 : file.size());
      sizes.push_back(block.size());
      file += block;
    }
    bool const tiled = page.tags.contains(tag::tile_width);
    page.tags[tiled ? tag::tile_offsets : tag::strip_offsets] = offsets;
    page.tags[tiled ? tag::tile_bytes : tag::strip_bytes] = sizes;

    std::string directory = u16(page.tags.size());
    for (auto const& [key, value] : page.tags) {
      auto const data = std::visit(
          [&](auto const& held) { return bytes(std::vector(held.begin(), held.end()), big); },
          value);
      auto const kind = value.index();
      directory += u16(key) + u16(kind == 3 ? 12 : kind + 2) + u32(data.size() >> kind);
      directory += data.size() > 4 ? u32(file.size()) : data + std::string(4 - data.size(), '\0');
      if (data.size() > 4) file += data;
    }
    file.replace(link, 4, u32(file.size()));
    link = file.size() + directory.size();
    file += directory + u32(0);
  }
  return file;
}

}  // namespace kernos::test
