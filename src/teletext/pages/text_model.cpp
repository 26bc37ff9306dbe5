// Estimates a confusion matrix, the probability of each received byte given the sent one, and a
// bigram model of the text. The voted rows stand in for what was sent. Pseudocounts smooth the
// estimates: a byte's errors fall back on the stream's rates by Hamming distance, and those on
// fixed priors.

#include "teletext/pages/text_model.hpp"

#include <cmath>
#include <numeric>

namespace kernos::detail::teletext {
namespace {

/// By the number of wrong bits: how many bytes are that far from one, and their prior share.
constexpr std::array<double, 9> bytes_at_distance{1, 8, 28, 56, 70, 56, 28, 8, 1};
constexpr std::array<double, 9> prior_share{0.9,   0.05,  0.035, 0.005, 0.005,
                                            0.002, 0.001, 2e-4,  2e-5};
/// How many counts each prior is worth.
constexpr double stream_pseudocount = 300, byte_pseudocount = 30, pair_pseudocount = 2;
/// From this share of wrong bytes on, the text counts fully. In a cleaner stream a dispute is more
/// likely a change of the page, which the text must not blend.
constexpr double worn_share = 0.02;
/// The neighbours were voted on too, and may be wrong.
constexpr double bigram_weight = 0.7;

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

TextModel::TextModel(TextCounts const& counts) : confusion_(256), bigram_(256) {
  std::array<double, 9> at_distance{};
  for (int i = 0; i < 256 * 256; ++i)
    at_distance[count_ones(i / 256 ^ i % 256)] += counts.seen[i / 256][i % 256];
  double const total = total_of(at_distance);
  for (int sent = 0; sent < 256; ++sent) {
    double const own = total_of(counts.seen[sent]);
    for (int seen = 0; seen < 256; ++seen) {
      int const bits = count_ones(sent ^ seen);
      double const usual = (at_distance[bits] + stream_pseudocount * prior_share[bits]) /
                           (total + stream_pseudocount) / bytes_at_distance[bits];
      confusion_[seen][sent] = static_cast<float>(std::log(
          (counts.seen[sent][seen] + byte_pseudocount * usual) / (own + byte_pseudocount)));
    }
  }
  wide_errors_ = total_of(std::span(at_distance).subspan(3)) / (total + 1);
  if (total > 0) learn_text(counts, std::min((1 - at_distance[0] / total) / worn_share, 1.0));
}

void TextModel::learn_text(TextCounts const& counts, double text_weight) {
  std::array<double, 256> singles{};
  std::ranges::transform(counts.pairs, singles.begin(),
                         [](auto const& row) { return total_of(row) + 1; });
  double const total = total_of(singles);
  for (int left = 0; left < 256; ++left) {
    unigram_[left] = static_cast<float>(text_weight * std::log(singles[left]));
    for (int right = 0; right < 256; ++right) {
      double const by_chance = singles[left] * singles[right] / total;
      bigram_[left][right] =
          static_cast<float>(text_weight * bigram_weight *
                             std::log((counts.pairs[left][right] + pair_pseudocount) /
                                      (by_chance + pair_pseudocount)));
    }
  }
}

}  // namespace kernos::detail::teletext
