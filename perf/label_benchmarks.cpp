#include <kernos/label.hpp>

#include "harness.hpp"

namespace kernos::perf {
namespace {

template <class E>
void label(benchmark::State& state, Case const& files) {
  auto const image = files.input().at("image").read();
  Array const labels(ScalarType::u32, image.shape());
  measure<E>(state, image.size(), [&](auto& device) {
    return [in = device.in(image.ref()), out = device.out(labels.ref())] {
      detail::label(E{}, in, out, {8, LabelMode::binary});
    };
  });
  state.SetBytesProcessed(state.iterations() *
                          static_cast<std::int64_t>(image.bytes() + labels.bytes()));
  files.save(labels.ref());
}

#define KERNOS_ADD(E) add_row<E>("L1", label<E>);

}  // namespace

void add_label_rows() { KERNOS_FOR_EACH_SPACE(KERNOS_ADD) }

}  // namespace kernos::perf
