// Runs a harness once on each file, without libFuzzer, so that any compiler can build it.

#include <iostream>

#include "harness.hpp"

int main(int count, char** words) {
  using namespace kernos;
  auto const harness = fuzz::harness_named_in(count, words);
  for (char const* const file : std::span(words, count).subspan(2)) {
    try {
      harness(io::read_file(file));
      std::cout << "read\n";
    } catch (Error const& error) {
      std::cout << error.what() << '\n';
    }
  }
}
