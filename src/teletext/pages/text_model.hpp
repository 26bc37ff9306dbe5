#pragma once

// What a stream shows about its own text and errors. Tape turns some bytes into others far more
// often than back, so a plain majority is often wrong on a worn one.

#include "teletext/pages/transmission.hpp"

namespace kernos::detail::teletext {

/// Rows as they were voted, and the copies that they were voted from.
struct TextCounts {
  template <class T>
  using Square = std::vector<std::array<T, 256>>;

  Square<double> seen = Square<double>(256);   // [sent, seen]
  Square<double> pairs = Square<double>(256);  // [left, right]

  void add(Bytes const& voted, std::span<Received const* const> copies);
};

/// All values are logs of probabilities, up to a constant.
class TextModel {
 public:
  /// Without counts, errors are taken to be of a bit or two, and all text to be equally likely.
  explicit TextModel(TextCounts const& counts = {});

  float log_likelihood(std::uint8_t seen, std::uint8_t sent) const {
    return confusion_[seen][sent];
  }
  float log_prior(std::uint8_t left, std::uint8_t sent, std::uint8_t right) const {
    return unigram_[sent] + bigram_[left][sent] + bigram_[sent][right];
  }

  /// The share of the bytes that are wrong in more than two bits.
  double wide_errors() const { return wide_errors_; }

 private:
  void learn_text(TextCounts const& counts, double text_weight);

  TextCounts::Square<float> confusion_, bigram_;
  std::array<float, 256> unigram_{};
  double wide_errors_ = 0;
};

}  // namespace kernos::detail::teletext
