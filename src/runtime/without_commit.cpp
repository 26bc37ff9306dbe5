#include "runtime/commit.hpp"

namespace kernos::runtime {
namespace {

[[noreturn]] void absent() {
  throw OptionError("kernos::commit: this Kernos was built without COMMIT");
}

}  // namespace

std::unique_ptr<Operator> make_operator(Backend const&, std::int64_t, std::int64_t,
                                        std::array<ArrayRef, operator_arrays.size()> const&) {
  absent();
}

std::unique_ptr<Dictionary> make_dictionary(Backend const&, detail::Ranks&, ImageGrid const&,
                                            GridImages const&, commit::DictionaryOptions const&) {
  absent();
}

}  // namespace kernos::runtime
