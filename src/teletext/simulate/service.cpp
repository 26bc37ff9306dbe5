#include "teletext/simulate/service.hpp"

#include <cmath>
#include <iomanip>

#include "core/check.hpp"
#include "core/random.hpp"

namespace kernos::detail::teletext {
namespace {

constexpr double subtitle_seconds = 2;
/// The page with figures changes after this many cycles.
constexpr int cycles_in_version = 8;

constexpr char red = 1, green = 2, yellow = 3, blue = 4, cyan = 6, white = 7, start_box = 0x0B,
               end_box = 0x0A, double_height = 0x0D, mosaic = 0x10, separated = 0x1A,
               new_background = 0x1D;

/// Text drawn from a few lists. The same key gives the same text.
class TextGenerator {
 public:
  TextGenerator(std::uint64_t seed, std::int64_t key) : seed_(seed), key_(key) {}

  int pick(std::size_t n) {
    return static_cast<int>(below(philox(~seed_, counter_++, key_).low, n));
  }

  std::string one_of(std::initializer_list<char const*> words) {
    return words.begin()[pick(words.size())];
  }

  std::string sentence() {
    auto text =
        one_of({"Fog", "Light rain", "A gale", "Frost", "Thunder", "Sunshine", "Sleet", "Haze"});
    text +=
        one_of({" reaches", " leaves", " lingers over", " skirts", " closes in on", " returns to"});
    text += one_of(
        {" the coast", " the hills", " quiet valleys", " six islands", " the bay", " Exmoor"});
    return text +
           one_of({" by dawn.", " at noon.", " tonight.", " just after dusk.", " on Sunday."});
  }

 private:
  std::uint64_t seed_, key_, counter_ = 0;
};

Bytes text_row(int magazine, int row, std::string text, int first_byte = 2) {
  Bytes packet{};
  write_address(packet.data(), magazine, row);
  text.resize(packet_size - first_byte, ' ');
  std::ranges::transform(text, &packet[first_byte], with_parity);
  return packet;
}

void write_nibbles(Bytes& packet, int byte, std::initializer_list<int> nibbles) {
  for (int const nibble : nibbles) packet[byte++] = hamming_encode(nibble);
}

Bytes header(int number, double seconds, bool erase, bool subtitle) {
  auto const two = [](double value) {
    return concat(std::setw(2), std::setfill('0'), static_cast<std::int64_t>(value));
  };
  auto const text = concat("KERNOS ", std::hex, std::uppercase, number, " Simulated   ", yellow,
                           two(std::fmod(12 + seconds / 3600, 24)), ":",
                           two(std::fmod(seconds / 60, 60)), "/", two(std::fmod(seconds, 60)));
  Bytes packet = text_row(number >> 8, 0, text, header_text);
  write_nibbles(
      packet, 2,
      {number & 15, number >> 4 & 15, 0, erase ? 8 : 0, 0, subtitle ? 8 : 0, subtitle ? 1 : 0, 0});
  return packet;
}

/// Three rows of hills, in mosaics.
void add_hills(Slots& page, int magazine, int first_row, TextGenerator& generator) {
  double const phase = generator.pick(100), pace = 0.08 + 0.01 * generator.pick(10);
  for (int row = 0; row < 3; ++row) {
    std::string text{static_cast<char>(mosaic + (row == 2 ? yellow : green)),
                     row == 2 ? separated : ' '};
    for (int cell = 0; cell < 38; ++cell) {
      int blocks = 0;
      for (int block = 0; block < 6; ++block) {
        int const depth = 3 * row + block / 2, x = 2 * cell + block % 2;
        if (depth > 2.4 + 2 * std::sin(phase + pace * x) + std::sin(2.7 * pace * x))
          blocks |= 1 << block;
      }
      text += static_cast<char>(0x20 | (blocks & 31) | (blocks & 32) << 1);
    }
    page[first_row + row] = text_row(magazine, first_row + row, text);
  }
}

void add_prose(Slots& page, int magazine, int first_row, int end_row, TextGenerator& generator) {
  std::string text;
  for (int row = first_row; row < end_row; ++row) {
    if ((row - first_row) % 4 == 3) continue;
    if ((row - first_row) % 4 == 0) text.clear();
    while (text.size() < 40) text += generator.sentence() + " ";
    auto const cut = (row - first_row) % 4 == 2 && text.find('.') < 39 ? text.find('.') + 1
                                                                       : text.rfind(' ', 39);
    page[row] = text_row(magazine, row, (row < first_row + 4 ? white : cyan) + text.substr(0, cut));
    text.erase(0, cut + 1);
  }
}

void add_links(Slots& page, int magazine) {
  Bytes& links = page[crc_slot].emplace();
  write_address(links.data(), magazine, 27);
  write_nibbles(links, 2, {0});
  for (int link = 0; link < 6; ++link) write_nibbles(links, 3 + 6 * link, {link, 0, 15, 7, 15, 3});
  write_nibbles(links, 39, {15});
  links[40] = static_cast<std::uint8_t>(crc_of(page) >> 8);
  links[41] = static_cast<std::uint8_t>(crc_of(page));
}

/// Twelve triplets that set an active position, and so show nothing, and the one that ends the
/// list.
Bytes enhancements(int magazine, TextGenerator& generator) {
  Bytes packet{};
  write_address(packet.data(), magazine, 26);
  write_nibbles(packet, 2, {0});
  for (int i = 0; i < 13; ++i)
    write_triplet(&packet[3 + 3 * i],
                  triplet_encode(i < 12 ? (41 + i) | 4 << 6 | generator.pick(40) << 11 : 0x3FFFF));
  return packet;
}

Slots weather_page(int number, double seconds, std::uint64_t seed, std::int64_t version) {
  int const magazine = number >> 8;
  TextGenerator generator(seed, number), figures(seed, number + 0x1000 * (1 + version));
  Slots page;
  page[0] = header(number, seconds, false, false);
  // Drawn one after the other, since the order of a call's arguments differs between processors.
  int const area = 1 + generator.pick(99);
  auto const title = generator.one_of({"WEATHER", "OUTLOOK", "SHIPPING", "TRAVEL"});
  page[1] = text_row(
      magazine, 1,
      concat(blue, new_background, yellow, double_height, title, white, "for area ", area));
  add_hills(page, magazine, 3, generator);
  add_prose(page, magazine, 7, 19, generator);
  for (int row = 19; row < 23; ++row) {
    auto const place =
        concat(yellow, "Station ", static_cast<char>('A' + row - 19), " ............", green);
    page[row] = text_row(magazine, row, concat(place, 10 + figures.pick(20), " C"));
  }
  page[24] =
      text_row(magazine, 24,
               concat(red, "Index    ", green, "Coast    ", yellow, "Hills    ", cyan, "Travel"));
  if (number % 2 == 0) page[26] = enhancements(magazine, generator);
  add_links(page, magazine);
  return page;
}

/// Every third subtitle is blank.
Slots subtitle_page(std::int64_t number, double seconds, std::uint64_t seed) {
  Slots page;
  page[0] = header(0x888, seconds, true, true);
  auto const words = TextGenerator(seed, -1 - number).sentence();
  auto const cut = words.rfind(' ', 24);
  for (int line = 0; number % 3 != 2 && line < 2; ++line) {
    page[20 + 2 * line] = text_row(
        8, 20 + 2 * line,
        concat("  ", double_height, start_box, start_box,
               line == 0 ? words.substr(0, cut) : words.substr(cut + 1), end_box, end_box));
  }
  return page;
}

Bytes service_data_packet(std::int64_t count) {
  Bytes packet = text_row(8, 30, "Kernos simulation", 22);
  write_nibbles(packet, 2, {0, 0, 0, 15, 7, 15, 3});
  for (int byte = 9; byte < 22; ++byte)
    packet[byte] = static_cast<std::uint8_t>(count * byte + 17L * byte);
  return packet;
}

}  // namespace

Slots Service::next_page(Magazine& magazine, double seconds) {
  if (magazine.number == 8 && seconds >= subtitle_seconds * static_cast<double>(subtitles_))
    return subtitle_page(subtitles_++, seconds, seed_);
  auto const own_pages =
      std::max<std::int64_t>((pages_ + 2 - (&magazine - magazines_.data())) / 3, 1);
  auto const place = static_cast<int>(magazine.sent % own_pages);
  std::int64_t const cycle = magazine.sent++ / own_pages;
  return weather_page(0x100 * magazine.number + place / 10 * 16 + place % 10, seconds, seed_,
                      magazine.number == 2 && place == 0 ? cycle / cycles_in_version : 0);
}

Bytes Service::next(double seconds) {
  if (seconds >= static_cast<double>(service_data_packets_))
    return service_data_packet(service_data_packets_++);
  Magazine& magazine = magazines_[turn_++ % 3];
  if (magazine.queue.empty()) {
    for (auto const& packet : next_page(magazine, seconds)) {
      if (packet) magazine.queue.push_back(*packet);
    }
  }
  Bytes const packet = magazine.queue.front();
  magazine.queue.pop_front();
  return packet;
}

}  // namespace kernos::detail::teletext
