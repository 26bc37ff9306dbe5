// Learns a channel model and pattern tables from lines whose packets are known. The model is a
// least-squares fit, which needs only the count and the sum of the levels for each window of 8
// bits. A pattern is the mean of the levels seen for it, shrunk towards the model's prediction, so
// patterns that were seldom or never seen still get a value. The training signal and the tables'
// layout are those of vhs-teletext.

#include "teletext/training.hpp"

#include <cmath>

#include "teletext/solve.hpp"
#include "teletext/terms.hpp"

namespace kernos::detail::teletext {
namespace {

constexpr int pattern_width = 24, bits_before_level = 4;
/// The model counts as this many sightings of each pattern.
constexpr double model_weight = 8;

/// The bits [start, end) of three bytes, whose middle one has the code.
struct Window {
  Code code;
  int start, end;

  int values() const { return 1 << (end - start); }
  std::uint8_t label(int value) const { return static_cast<std::uint8_t>(value << start >> 8); }
};

constexpr std::array<Window, 3> windows{
    {{Code::hamming, 1, 20}, {Code::parity, 4, 18}, {Code::full, 3, 19}}};

std::array<PatternSet*, 3> sets_of(Tables& tables) {
  return {&tables.hamming, &tables.parity, &tables.full};
}

/// A term that reaches outside the window has the mean 0.
double expected_level(ChannelModel const& model, Window const& window, int value, int n) {
  auto const seen_from_level = [&](std::int64_t bits) {
    return static_cast<int>(bits << (window.start + bits_before_level) >> n & 255);
  };
  int const known = seen_from_level(window.values() - 1), bits = seen_from_level(value);
  double level = 0;
  for (int term = 0; term < model_terms; ++term) {
    if ((bits_of_term(term) & ~known) == 0)
      level += sign_of(bits_of_term(term), bits) * coefficient(model, term);
  }
  return level;
}

std::uint8_t as_level(double level) {
  return static_cast<std::uint8_t>(std::clamp(std::round(level), 0.0, 255.0));
}

constexpr int identifier_byte = 29, identifier_bits = 32;

std::uint32_t with_check_byte(std::uint32_t offset) {
  return offset | ((offset ^ offset >> 8 ^ offset >> 16 ^ 0xF0) & 255) << 24;
}

}  // namespace

/// The lexicographically least de Bruijn cycle is the concatenation, in order, of the Lyndon words
/// whose lengths divide the order (Fredricksen and Maiorana 1978).
TrainingSignal::TrainingSignal() : cycle_(cycle_bytes) {
  constexpr int order = 24;
  std::array<int, order> word{};
  std::size_t written = 0;
  for (int length = 1; length > 0;) {
    for (int i = 0; order % length == 0 && i < length; ++i, ++written)
      cycle_[written / 8] |= word[i] << written % 8;
    for (int i = length; i < order; ++i) word[i] = word[i - length];
    for (length = order; length > 0 && word[length - 1] == 1;) --length;
    if (length > 0) word[length - 1] = 1;
  }
}

Bytes TrainingSignal::packet_at(std::int64_t offset) const {
  Bytes packet{};
  packet[0] = packet[identifier_byte - 1] = packet[packet_size - 1] = 0x18;
  for (int i = 1; i < identifier_byte - 1; ++i) packet[i] = cycle_[(offset + i - 1) % cycle_bytes];
  std::uint32_t const identifier = with_check_byte(static_cast<std::uint32_t>(offset));
  for (int i = 0; i < 3 * identifier_bits; ++i)
    packet[identifier_byte + i / 8] |= (identifier >> i / 3 & 1) << i % 8;
  return packet;
}

std::optional<Bytes> TrainingSignal::identify(std::uint8_t const* decoded) const {
  std::uint32_t identifier = 0;
  for (int bit = 0; bit < identifier_bits; ++bit) {
    int ones = 0;
    for (int i = 3 * bit; i < 3 * bit + 3; ++i)
      ones += decoded[identifier_byte + i / 8] >> i % 8 & 1;
    identifier |= static_cast<std::uint32_t>(ones / 2) << bit;
  }
  std::uint32_t const offset = identifier % cycle_bytes;
  if (with_check_byte(offset) != identifier) return {};
  Bytes const sent = packet_at(offset);
  int wrong_bits = 0;
  for (int byte = 0; byte < identifier_byte; ++byte)
    wrong_bits += count_ones(sent[byte] ^ decoded[byte]);
  return wrong_bits < 2 * identifier_byte ? std::optional(sent) : std::nullopt;
}

Tables tables_of(ChannelModel const& model) {
  Tables tables;
  for (Window const& window : windows) {
    auto& set = *sets_of(tables)[static_cast<int>(window.code)];
    set = {pattern_width, window.start, window.end, {}, {}};
    for (int value = 0; value < window.values(); ++value) {
      if (!is_legal(window.code, window.label(value))) continue;
      set.labels.push_back(window.label(value));
      for (int n = 0; n < pattern_width; ++n)
        set.patterns.push_back(as_level(expected_level(model, window, value, n)));
    }
  }
  return tables;
}

Trainer::Trainer() {
  for (std::size_t i = 0; i < windows.size(); ++i) {
    int rows = 0;
    for (int value = 0; value < windows[i].values(); ++value)
      row_of_[i].push_back(is_legal(windows[i].code, windows[i].label(value)) ? rows++ : -1);
    seen_[i].resize(rows);
  }
}

void Trainer::add(std::span<float const> levels, std::uint8_t const* packet) {
  auto const [low, high] = std::ranges::minmax(levels);
  std::array<double, line_bits> scaled{};
  for (int n = 0; n < line_bits; ++n)
    scaled[n] = 255 * (levels[n] - low) / std::max(high - low, 1.0F);
  std::array<std::uint8_t, line_bits / 8 + 4> bytes{};
  write_triplet(bytes.data(), preamble);
  std::copy_n(packet, packet_size, &bytes[3]);
  auto const bits_from = [&](int n) {
    return static_cast<int>(
        (read_triplet(&bytes[n / 8]) | std::uint64_t{bytes[n / 8 + 3]} << 24) >> n % 8 & 0xFFFFFF);
  };

  // The run-in is left out, since tape flattens it more than the model can.
  for (int n = 16; n < packet_bits + 2; ++n) {
    ++counts_[bits_from(n - bits_before_level) & 255];
    sums_[bits_from(n - bits_before_level) & 255] += scaled[n];
  }
  for (int n = 16; n + pattern_width <= line_bits; ++n) {
    for (std::size_t i = 0; i < windows.size(); ++i) {
      int const row = row_of_[i][bits_from(n) >> windows[i].start & (windows[i].values() - 1)];
      if (row < 0) continue;
      ++seen_[i][row].count;
      for (int k = 0; k < pattern_width; ++k) seen_[i][row].sums[k] += scaled[n + k];
    }
  }
  ++lines_;
}

void Trainer::add_lines(std::span<float const> levels, std::span<std::uint8_t const> packets,
                        std::span<std::uint8_t const> verdicts,
                        std::optional<TrainingSignal> const& signal) {
  for (std::size_t line = 0; line < verdicts.size(); ++line) {
    if (static_cast<Verdict>(verdicts[line]) != Verdict::packet) continue;
    auto const own = levels.subspan(line * line_bits, line_bits);
    std::uint8_t const* const decoded = &packets[line * packet_size];
    if (!signal) {
      add(own, decoded);
    } else if (auto const sent = signal->identify(decoded)) {
      add(own, sent->data());
    }
  }
}

ChannelModel Trainer::model() const {
  double equations[model_terms][model_terms + 1] = {};
  for (int a = 0; a < model_terms; ++a) {
    equations[a][a] = 1e-3;  // in case the lines never tell two terms apart
    for (int window = 0; window < 256; ++window) {
      for (int b = 0; b < model_terms; ++b)
        equations[a][b] += sign_of(bits_of_term(a) ^ bits_of_term(b), window) * counts_[window];
      equations[a][model_terms] += sign_of(bits_of_term(a), window) * sums_[window];
    }
  }
  solve<model_terms>(OneThread{}, equations);
  ChannelModel model;
  for (int term = 0; term < model_terms; ++term)
    coefficient(model, term) = equations[term][model_terms];
  return model;
}

Tables Trainer::tables() const {
  Tables tables = tables_of(model());
  for (std::size_t i = 0; i < windows.size(); ++i) {
    auto& patterns = sets_of(tables)[i]->patterns;
    for (std::size_t at = 0; at < patterns.size(); ++at) {
      Seen const& seen = seen_[i][at / pattern_width];
      patterns[at] = as_level((seen.sums[at % pattern_width] + model_weight * patterns[at]) /
                              (seen.count + model_weight));
    }
  }
  return tables;
}

}  // namespace kernos::detail::teletext
