// Gathers the partial accumulators of shared components on rank 0, combines those with the same
// label, and returns the total to every slab that has a part of the component.

#include "label/slab_reduction.hpp"

#include <unordered_map>

namespace kernos::detail::label {

void SlabReduction::add_slab(Counts const& labels) {
  labels_.insert(labels_.end(), labels.begin(), labels.end());
  slab_begin_.push_back(std::ssize(labels_));
}

void SlabReduction::complete(std::string const& name, int stage, std::byte* accumulators,
                             std::int64_t bytes, Join join) {
  bool const at_once = slab_begin_.size() == 2;
  Table& table = tables_[name];
  table = {std::move(table.accumulators), bytes, join, stage};
  table.accumulators.resize(labels_.size() * bytes);
  auto const kept = [&] { return table.accumulators.data() + slab_begin_[slab_] * bytes; };
  std::int64_t const size = (slab_begin_[slab_ + 1] - slab_begin_[slab_]) * bytes;
  if (at_once || stage == stage_) std::copy_n(accumulators, size, kept());
  if (at_once) add_up(table);
  if (at_once || stage < stage_) std::copy_n(kept(), size, accumulators);
}

void SlabReduction::end_stage() {
  for (auto& entry : tables_) {
    if (entry.second.stage == stage_) add_up(entry.second);
  }
  ++stage_;
}

void SlabReduction::add_up(Table& table) const {
  Counts const labels = ranks_.gather(labels_);
  table.accumulators =
      ranks_.settle(std::move(table.accumulators), [&](std::vector<std::byte>& all) {
        std::unordered_map<std::int64_t, std::byte*> totals;
        for (std::size_t i = 0; i < labels.size(); ++i) {
          auto const [total, is_new] = totals.try_emplace(labels[i], &all[i * table.bytes]);
          if (!is_new) table.join(total->second, &all[i * table.bytes]);
        }
        for (std::size_t i = 0; i < labels.size(); ++i) {
          std::byte* const own = &all[i * table.bytes];
          if (totals[labels[i]] != own) std::copy_n(totals[labels[i]], table.bytes, own);
        }
      });
}

}  // namespace kernos::detail::label
