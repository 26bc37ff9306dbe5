#pragma once

// A command that is given several inputs runs once for each. In the names of its other files, {}
// stands for the input's name without its folder and extension.

#include <filesystem>

#include "cli/app/options.hpp"

namespace kernos::cli {

class EachInput {
 public:
  /// Throws an OptionError if two runs would write one file, or one would write another's input.
  EachInput(Options const& options, std::string const& report);

  /// Whether there is more to do than to run the options as they are.
  bool is_needed() const { return is_needed_; }
  std::vector<std::string> const& inputs() const { return inputs_; }
  /// Sets a fresh command's options for one of them.
  void set_up(Options& fresh, std::string const& input) const;

  /// Makes the folders that one run's outputs lack, and returns them, the innermost first.
  std::vector<std::filesystem::path> make_folders(std::string const& input) const;
  /// Whether an error begins with the name of a file that only this input's run reads.
  bool concerns_only(std::string const& input, std::string const& message) const;

  static std::string name_for(std::string const& pattern, std::string const& input);

 private:
  Options const& options_;
  std::vector<std::string> inputs_;
  std::map<std::string, std::string> patterns_;  // of the outputs, by their flags
  bool is_needed_ = false;
};

}  // namespace kernos::cli
