#include "runtime/forest.hpp"

#include <kernos/forest.hpp>

#include "forest/out_of_bag.hpp"
#include "runtime/dispatch.hpp"

namespace kernos::runtime {
namespace {

template <class E>
class PredictorOn : public Predictor {
 public:
  explicit PredictorOn(Forest const& forest) : layout_(detail::lay_out_forest(E{}, forest)) {}

  void predict(TableRef const& table, ForestOutputs const& outputs) const override {
    detail::predict(E{}, layout_, table, outputs);
  }

  void predict_quantiles(TableRef const& table, std::vector<double> const& quantiles,
                         ArrayRef const& result) const override {
    detail::predict_quantiles(E{}, layout_, table, quantiles, result);
  }

 private:
  detail::ForestLayout<typename E::memory_space> layout_;
};

}  // namespace

Forest fit_forest(Backend const& backend, TrainingArrays const& data, ForestOptions const& options,
                  RankGroup const& rank_group) {
  return with_space(backend, [&](auto const& exec) {
    return detail::forest::fit_distributed(exec, rank_group, data, options);
  });
}

Forest fit_on_ranks(Backend const& backend, detail::Ranks& ranks, TrainingArrays const& data,
                    ForestOptions const& options) {
  return with_space(backend, [&](auto const& exec) {
    return detail::forest::fit_on_ranks(exec, ranks, data, options);
  });
}

OutOfBag out_of_bag(Backend const& backend, Forest const& forest, TrainingArrays const& data,
                    ForestOptions const& options, OutOfBagExtras const& extras) {
  return with_space(backend, [&](auto const& exec) {
    return detail::out_of_bag(exec, forest, data, options, extras);
  });
}

std::vector<std::int32_t> drawn_rows(Backend const& backend, TrainingArrays const& data,
                                     ForestOptions const& options) {
  return with_space(
      backend, [&](auto const& exec) { return detail::forest::drawn_rows(exec, data, options); });
}

PermutationImportance permutation_importance(Backend const& backend, Forest const& forest,
                                             TrainingArrays const& data,
                                             PermutationOptions const& options) {
  return with_space(backend, [&](auto const& exec) {
    return detail::permutation_importance(exec, forest, data, options);
  });
}

std::unique_ptr<Predictor> make_predictor(Backend const& backend, Forest const& forest) {
  return make_on<Predictor, PredictorOn>(backend, forest);
}

}  // namespace kernos::runtime
