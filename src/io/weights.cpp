#include "io/weights.hpp"

#include <fmt/format.h>

namespace kernos::io {

void write_weights(PendingFile const& file, std::span<double const> weights) {
  file.write(fmt::format("{:.5e}\n", fmt::join(weights, "\n")));
}

}  // namespace kernos::io
