#include "runtime/label.hpp"

#include <kernos/detail/block_labeller.hpp>

#include "core/arrays/packing.hpp"
#include "runtime/dispatch.hpp"

namespace kernos::runtime {
namespace {

constexpr char const* call = "kernos::Components";

/// Slabs lie along the first logical axis, and are stored in that order.
LabelOptions for_slabs(LabelOptions options) {
  options.order = LabelOrder::logical;
  return options;
}

template <class E>
class ComponentsOn : public Components {
 public:
  std::int64_t find(ArrayRef const& image, LabelOptions const& options,
                    PixelTests const& tests) override {
    table_.columns.clear();
    blocks_.reset();
    return whole_.find(E{}, image, options, tests);
  }
  double otsu_threshold() const override {
    return blocks_ ? blocks_->otsu_threshold() : whole_.otsu_threshold();
  }

  std::int64_t assign(ArrayRef const& labels, RegionOptions const& options,
                      ArrayRef const& missing) override {
    table_.columns.clear();
    blocks_.reset();
    return whole_.assign(E{}, labels, options, missing);
  }

  void paint(ArrayRef const& labels) override { labeller().paint(E{}, labels); }
  void paint_values(ArrayRef const& image, LabelOptions const& options,
                    ArrayRef const& values) override {
    labeller().paint_values(E{}, image, options, values);
  }
  LabelFaults check(ArrayRef const& labels) override { return whole_.check(E{}, labels); }

  std::vector<Column> columns(Measurement const& request, MeasuredImages const& images) override {
    return labeller().columns(request, images);
  }

  void tabulate(Measurement const& request, MeasuredImages const& images,
                std::vector<Column> const& columns) override {
    labeller().tabulate(E{}, request, images, columns);
  }

  std::vector<Column> const& measure(Measurement const& request,
                                     MeasuredImages const& images) override {
    table_ = labeller().table(E{}, request, images, std::exchange(table_, {}));
    return table_.columns;
  }

  std::vector<Column> const& contacts(MeasureOptions const& options) override {
    table_ = {};
    table_ = blocks_ ? blocks_->contacts_of_ranks(E{}, options) : whole_.contacts(E{}, options);
    return table_.columns;
  }

  void read(std::string const& name, ArrayRef const& values) override {
    ArrayRef const& column = table_.at(name);
    require_shape(call, name.c_str(), values, {shape_of(column)});
    detail::require<DataError>(!is_integer(values.type) || is_integer(column.type), call, ": ",
                               name, " is ", to_string(column.type), ", which ",
                               to_string(values.type), " cannot hold");
    if (is_integer(values.type))
      detail::require_fit(E{}, detail::concat(call, ": ", name), column, values.type);
    detail::copy(E{}, column, values);
    detail::fence(E{}, call);
  }

  std::int64_t find_in_blocks(Layout const& layout, BlockArrays const& images,
                              LabelOptions const& options, BlockTests const& tests,
                              bool measured) override {
    return in_blocks(
        [&](auto& all) { return all.find(E{}, layout, images, options, measured, tests); });
  }

  std::int64_t assign_blocks(Layout const& layout, BlockArrays const& labels,
                             RegionOptions const& options, BlockArrays const& missing) override {
    return in_blocks(
        [&](auto& all) { return all.assign_blocks(E{}, layout, labels, options, missing); });
  }

  void paint_blocks(BlockArrays const& labels) override { blocks().paint_blocks(E{}, labels); }

  std::vector<Column> const& measure_blocks(Measurement const& request,
                                            BlockImages const& images) override {
    table_ = blocks().table_of_rank(E{}, request, images, std::exchange(table_, {}));
    return table_.columns;
  }

  void start_slabs(detail::Ranks& ranks, Shape const& own, std::int64_t slabs, ScalarType type,
                   LabelOptions const& options, bool measured) override {
    table_.columns.clear();
    auto const layout = detail::BlockLayout::of_slabs(ranks, own, slabs);
    blocks_ = std::make_unique<detail::BlockLabeller<E>>();
    blocks_->begin(E{}, layout, row_major_ref(nullptr, type, layout->shape_of(layout->largest())),
                   for_slabs(options), {.measured = measured, .streamed = slabs > 1});
  }

  double choose_threshold(ScalarType type, detail::GiveParts const& slabs) override {
    return blocks_->choose_threshold(E{}, type, slabs);
  }

  void label_slab(std::int64_t number, ArrayRef const& slab, PixelTests const& tests) override {
    blocks_->label_block(E{}, number, slab, tests);
  }
  std::int64_t join() override { return blocks_->join(E{}); }
  void surround() override { blocks_->surround(E{}); }

  std::int64_t load(std::int64_t number, ArrayRef const& slab, PixelTests const& tests) override {
    blocks_->load(E{}, number, slab, tests);
    return blocks_->labels_before();
  }

  bool end_pass() override { return blocks_->end_pass(); }

 private:
  detail::BlockLabeller<E>& blocks() {
    detail::require<Error>(blocks_ != nullptr, call, ": no image in blocks has been labelled");
    return *blocks_;
  }

  /// Returns renew(the labeller of blocks), which is kept only if that succeeds.
  template <class Renew>
  std::int64_t in_blocks(Renew const& renew) {
    table_.columns.clear();
    if (!blocks_) whole_ = detail::Labeller<E>();
    auto labeller = blocks_ ? std::move(blocks_) : std::make_unique<detail::BlockLabeller<E>>();
    auto const count = renew(*labeller);
    blocks_ = std::move(labeller);
    return count;
  }

  detail::Labeller<E>& labeller() { return blocks_ ? *blocks_ : whole_; }

  detail::Labeller<E> whole_;
  std::unique_ptr<detail::BlockLabeller<E>> blocks_;
  detail::ColumnSet table_;
};

}  // namespace

std::int64_t label(Backend const& backend, ArrayRef const& image, ArrayRef const& labels,
                   LabelOptions const& options, PixelTests const& tests) {
  return with_space(backend, [&](auto const& exec) {
    return detail::find_and_paint(exec, image, labels, options, tests);
  });
}

Table table_of(Backend const& backend, Components& regions, Measurement const& request,
               MeasuredImages const& images) {
  auto transfers = backend.transfers();
  auto columns = regions.columns(request, images);
  Table table;
  for (auto& [name, values] : columns)
    values =
        transfers.out(table.emplace_back(name, Array(values.type, shape_of(values))).second.ref());
  regions.tabulate(request, images, columns);
  transfers.fetch_outputs();
  return table;
}

std::unique_ptr<Components> make_components(Backend const& backend) {
  return make_on<Components, ComponentsOn>(backend);
}

std::string obstacle_to_slabs(LabelOptions const& options) {
  char const* const obstacle = detail::obstacle_to_blocks(options);
  return obstacle != nullptr ? obstacle : "";
}

}  // namespace kernos::runtime
