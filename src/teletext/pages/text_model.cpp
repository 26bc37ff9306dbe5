#include "teletext/pages/text_model.hpp"

#include <cmath>
#include <numeric>

namespace kernos::detail::vbi {
namespace {

/// By the number of wrong bits: how many bytes are that far from one, and a guess at their share.
constexpr std::array<double, 9> bytes_at_distance{1, 8, 28, 56, 70, 56, 28, 8, 1};
constexpr std::array<double, 9> guessed_share{0.9,   0.05,  0.035, 0.005, 0.005,
                                              0.002, 0.001, 2e-4,  2e-5};
/// How many counts each guess is worth.
constexpr double guess_for_stream = 300, guess_for_byte = 30, guess_for_pair = 2;
/// From this share of wrong bytes on, the text counts fully. In a cleaner stream a dispute is more
/// likely a change of the page, which the text must not blend.
constexpr double worn_share = 0.02;
/// The neighbours were voted on too, and may be wrong.
constexpr double neighbour_trust = 0.7;

double total_of(auto const& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

}  // namespace

void TextCounts::add(Bytes const& voted, std::span<Received const* const> copies) {
  // Errors recur in one place, so many copies of it tell little more than a few.
  double const weight = 3.0 / static_cast<double>(copies.size());
  for (int byte = 2; byte < packet_size; ++byte) {
    ++pairs[byte > 2 ? voted[byte - 1] : space][voted[byte]];
    for (Received const* const copy : copies) seen[voted[byte]][copy->bytes[byte]] += weight;
  }
}

TextModel::TextModel(TextCounts const& counts) : seeing_(256), beside_(256) {
  std::array<double, 9> at_distance{};
  for (int i = 0; i < 256 * 256; ++i)
    at_distance[count_ones(i / 256 ^ i % 256)] += counts.seen[i / 256][i % 256];
  double const total = total_of(at_distance);
  for (int sent = 0; sent < 256; ++sent) {
    double const own = total_of(counts.seen[sent]);
    for (int seen = 0; seen < 256; ++seen) {
      int const bits = count_ones(sent ^ seen);
      double const usual = (at_distance[bits] + guess_for_stream * guessed_share[bits]) /
                           (total + guess_for_stream) / bytes_at_distance[bits];
      seeing_[seen][sent] = static_cast<float>(
          std::log((counts.seen[sent][seen] + guess_for_byte * usual) / (own + guess_for_byte)));
    }
  }
  wide_errors_ = total_of(std::span(at_distance).subspan(3)) / (total + 1);
  if (total > 0) learn_text(counts, std::min((1 - at_distance[0] / total) / worn_share, 1.0));
}

void TextModel::learn_text(TextCounts const& counts, double trust) {
  std::array<double, 256> singles{};
  std::ranges::transform(counts.pairs, singles.begin(),
                         [](auto const& row) { return total_of(row) + 1; });
  double const total = total_of(singles);
  for (int left = 0; left < 256; ++left) {
    alone_[left] = static_cast<float>(trust * std::log(singles[left]));
    for (int right = 0; right < 256; ++right) {
      double const by_chance = singles[left] * singles[right] / total;
      beside_[left][right] = static_cast<float>(
          trust * neighbour_trust *
          std::log((counts.pairs[left][right] + guess_for_pair) / (by_chance + guess_for_pair)));
    }
  }
}

}  // namespace kernos::detail::vbi
