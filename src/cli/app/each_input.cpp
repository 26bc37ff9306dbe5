#include "cli/app/each_input.hpp"

#include <set>

#include "io/hdf5/hdf5.hpp"

namespace kernos::cli {
namespace {

std::string text_of(Option const& option) {
  return io::to_string(option.value.get().value_or(std::string()));
}

bool names_file(Option const& option) {
  return option.is_written || option.kind == Option::Kind::input;
}

bool has_pattern(Option const& option) {
  return names_file(option) && text_of(option).find("{}") != std::string::npos;
}

/// Inputs that would make one job, as lidar tiles do, get one each if another name has {}.
bool runs_each(Option const& option, Options const& all) {
  return option.many == Option::Many::each ||
         (option.many == Option::Many::together && option.is_positional &&
          std::any_of(all.begin(), all.end(), [&](Option const& other) {
            return &other != &option && has_pattern(other);
          }));
}

std::pair<io::Path, std::string> place_of(std::string const& name) {
  auto const [file, path] = io::Location::parse(name);
  std::error_code unreachable;
  return {weakly_canonical(absolute(file), unreachable), path};
}

}  // namespace

EachInput::EachInput(Options const& options, std::string const& report)
    : options_(options), patterns_{{"--report", report}} {
  for (auto const& option : options) {
    if (runs_each(option, options)) inputs_ = names_in(text_of(option));
    if (option.is_written) patterns_[option.spelling()] = text_of(option);
    is_needed_ |= has_pattern(option);
  }
  is_needed_ = inputs_.size() > 1 || (is_needed_ && !inputs_.empty());
  if (inputs_.size() < 2) return;

  std::set<io::Path> read;
  for (auto const& input : inputs_) {
    for (auto const& option : options) {
      if (option.kind == Option::Kind::input && !text_of(option).empty())
        read.insert(
            place_of(runs_each(option, options) ? input : name_for(text_of(option), input)).first);
    }
  }
  std::map<std::pair<io::Path, std::string>, std::string> written;
  for (auto const& [flag, pattern] : patterns_) {
    if (pattern.empty()) continue;
    require<OptionError>(pattern.find("{}") != std::string::npos, "there are ", inputs_.size(),
                         " inputs, so ", flag, " needs {} for the name of each, as in out/{}",
                         io::extension_of(io::Location::parse(pattern).file));
    for (auto const& input : inputs_) {
      auto const name = name_for(pattern, input);
      auto const [other, is_new] = written.emplace(place_of(name), input);
      require<OptionError>(is_new, other->second, " and ", input, " would both be written to ",
                           name);
      require<OptionError>(!other->first.second.empty() || !read.contains(other->first.first), name,
                           " is an input, so it cannot be an output");
    }
  }
}

void EachInput::set_up(Options& fresh, std::string const& input) const {
  for (auto const& option : options_) {
    auto const value = option.value.get();
    if (!option.given || !value) continue;
    Option& own = fresh.at(option.name);
    own.value.set(runs_each(option, options_) ? input
                  : names_file(option)        ? name_for(text_of(option), input)
                                              : *value,
                  option.spelling());
    own.given = true;
    own.kind = option.kind;
  }
}

std::vector<io::Path> EachInput::make_folders(std::string const& input) const {
  std::vector<io::Path> made;
  for (auto const& [flag, pattern] : patterns_) {
    io::Path const file = io::Location::parse(name_for(pattern, input)).file;
    io::Path folder;
    for (auto const& name : (file.has_filename() ? file : file.parent_path()).parent_path()) {
      std::error_code shows_when_writing;
      if (create_directory(folder /= name, shows_when_writing)) made.insert(made.begin(), folder);
    }
  }
  return made;
}

bool EachInput::concerns_only(std::string const& input, std::string const& message) const {
  return std::ranges::any_of(options_, [&](Option const& option) {
    bool const is_main = runs_each(option, options_);
    if (option.kind != Option::Kind::input) return false;
    return std::ranges::any_of(names_in(is_main ? input : text_of(option)), [&](auto const& name) {
      return (is_main || name.find("{}") != std::string::npos) &&
             message.starts_with(io::Location::parse(name_for(name, input)).file.string() + ":");
    });
  });
}

std::string EachInput::name_for(std::string const& pattern, std::string const& input) {
  io::Path const file = io::Location::parse(input).file;
  std::string name = (file.has_filename() ? file : file.parent_path()).filename();
  name.resize(name.size() - io::extension_of(name).size());
  if (auto const kind = io::extension_of(name); kind == ".ome" || kind == ".cog")
    name.resize(name.size() - kind.size());
  return io::replaced(pattern, "{}", name);
}

}  // namespace kernos::cli
