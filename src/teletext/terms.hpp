#pragma once

// A channel model is a sum of terms, each a product of some bits of a window of eight, taken as 1
// or -1. The earliest bit of a window is its lowest.

#include "teletext/codes.hpp"

namespace kernos::detail::teletext {

/// The constant, 8 single bits, 7 adjacent pairs and 6 pairs one apart, as in ChannelModel.
inline constexpr int model_terms = 22;
/// Those, and 6 runs of three.
inline constexpr int window_terms = 28;

constexpr int bits_of_term(int term) {
  if (term < 9) return 1 << term >> 1;
  return term < 16 ? 3 << (term - 9) : term < 22 ? 5 << (term - 16) : 7 << (term - 22);
}

/// The product of the chosen bits.
constexpr int sign_of(int chosen, int window) { return has_odd_parity(chosen & ~window) ? -1 : 1; }

constexpr float level_of_window(float const* terms, int window) {
  float level = 0;
  for (int term = 0; term < window_terms; ++term)
    level += static_cast<float>(sign_of(bits_of_term(term), window)) * terms[term];
  return level;
}

/// The coefficient of a term, in a model that is const or not.
template <class Model>
constexpr auto& coefficient(Model& model, int term) {
  if (term == 0) return model.constant;
  return term < 9    ? model.single[term - 1]
         : term < 16 ? model.adjacent[term - 9]
                     : model.apart[term - 16];
}

}  // namespace kernos::detail::teletext
