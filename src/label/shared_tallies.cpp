#include "label/shared_tallies.hpp"

#include <unordered_map>

namespace kernos::detail::labelling {

void SharedTallies::add_slab(Counts const& labels) {
  labels_.insert(labels_.end(), labels.begin(), labels.end());
  slab_begin_.push_back(std::ssize(labels_));
}

void SharedTallies::complete(std::string const& name, int stage, std::byte* tallies,
                             std::int64_t bytes, Join join) {
  bool const at_once = slab_begin_.size() == 2;
  Table& table = tables_[name];
  table = {std::move(table.tallies), bytes, join, stage};
  table.tallies.resize(labels_.size() * bytes);
  auto const kept = [&] { return table.tallies.data() + slab_begin_[slab_] * bytes; };
  std::int64_t const size = (slab_begin_[slab_ + 1] - slab_begin_[slab_]) * bytes;
  if (at_once || stage == stage_) std::copy_n(tallies, size, kept());
  if (at_once) add_up(table);
  if (at_once || stage < stage_) std::copy_n(kept(), size, tallies);
}

void SharedTallies::end_stage() {
  for (auto& entry : tables_) {
    if (entry.second.stage == stage_) add_up(entry.second);
  }
  ++stage_;
}

void SharedTallies::add_up(Table& table) const {
  Counts const labels = ranks_.gather(labels_);
  table.tallies = ranks_.settle(std::move(table.tallies), [&](std::vector<std::byte>& all) {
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

}  // namespace kernos::detail::labelling
