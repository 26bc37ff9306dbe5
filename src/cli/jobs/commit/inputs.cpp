#include "cli/jobs/commit/inputs.hpp"

namespace kernos::cli::tractography {

void Notes::unused(Options const& options, std::vector<std::string> const& names,
                   std::string const& why) {
  for (auto const& option : options) {
    if (option.given && std::ranges::count(names, option.name) > 0)
      warn(option.spelling() + " has no effect " + why);
  }
}

void Notes::flush(Progress& progress) {
  for (auto const& [warning, line] : lines_)
    warning ? progress.warn(line) : progress.say("kernos: " + line);
  lines_.clear();
}

}  // namespace kernos::cli::tractography
