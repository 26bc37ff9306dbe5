#include <deque>
#include <iostream>

#include <CLI/CLI.hpp>

#include <kernos/config.hpp>

#include "cli/app/command.hpp"
#include "cli/app/config_file.hpp"
#include "cli/app/each_input.hpp"
#include "cli/app/run.hpp"

namespace kernos::cli {
namespace {

struct Entry {
  std::unique_ptr<Command> (*make)();
  std::unique_ptr<Command> command;
  Options own, common;
  CLI::App* parser = nullptr;
};

void add_option(CLI::App& parser, Option& option, std::string const& group) {
  auto const initial = option.get();
  if (option.kind == Option::Kind::flag) {
    bool const on = initial == Value(true);
    auto const spelling = on ? "--no-" + option.spelling().substr(2) : option.spelling();
    // Each help begins with a verb.
    auto const help =
        on ? "Do not " + io::lower_case(option.help.substr(0, 1)) + option.help.substr(1)
           : option.help;
    parser
        .add_flag_callback(
            option.letter != '\0' ? concat("-", option.letter, ",", spelling) : spelling,
            [&option, on] { assign(option, on ? "false" : "true", option.spelling()); }, help)
        ->group(group);
    return;
  }
  auto const shown =
      initial && option.help.find("default") == std::string::npos ? io::to_string(*initial) : "";
  auto const help = concat(option.help, option.is_required ? " (required)"
                                        : shown.empty()    ? ""
                                                           : " (default: " + shown + ")");
  if (option.many != Option::Many::no) {
    auto const join = [&option](std::vector<std::string> const& names) {
      std::string lines;
      for (auto const& name : names) lines += (lines.empty() ? "" : "\n") + name;
      assign(option, lines, option.spelling());
    };
    parser.add_option_function<std::vector<std::string>>(option.spelling(), join, help)
        ->allow_extra_args(option.is_positional)
        ->type_name(option.is_positional ? "" : option.placeholder)
        ->group(group);
    return;
  }
  auto* const added = parser.add_option_function<std::string>(
      option.letter != '\0' ? concat("-", option.letter, ",", option.spelling())
                            : option.spelling(),
      [&option](std::string const& text) {
        require<OptionError>(option.value.about.choices == nullptr || !text.starts_with('-'),
                             option.spelling(), " needs a value: ", option.placeholder);
        assign(option, text, option.spelling());
      },
      help);
  added->type_name(option.is_positional ? "" : option.placeholder)->group(group);
  if (option.is_repeatable)
    added->multi_option_policy(CLI::MultiOptionPolicy::Join)->delimiter(',');
}

/// Turns "--range 1 2" into "--range 1,2", where that option takes a pair.
std::vector<std::string> with_pairs_joined(std::vector<std::string> words,
                                           std::deque<Entry> const& entries) {
  auto const takes_pair = [&](std::string const& word) {
    return std::ranges::any_of(entries, [&](Entry const& entry) {
      return std::ranges::any_of(entry.own, [&](Option const& option) {
        return option.is_pair && option.spelling() == word;
      });
    });
  };
  for (std::size_t i = 0; i + 2 < words.size(); ++i) {
    if (!takes_pair(words[i]) || !io::parse_number<int>(words[i + 1]) ||
        !io::parse_number<int>(words[i + 2]))
      continue;
    words[i + 1] += "," + words[i + 2];
    words.erase(words.begin() + i + 2);
  }
  return words;
}

/// CLI11 2.5 and later would wrap an example over several lines, which could not be pasted.
template <class Formatter>
void keep_examples_whole(Formatter& formatter) {
  if constexpr (requires { formatter.footer_paragraph_width(0); })
    formatter.footer_paragraph_width(1000);
  if constexpr (requires { formatter.enable_footer_formatting(); })
    formatter.enable_footer_formatting(false);
}

/// "forest fit" goes below a subcommand "forest".
CLI::App* add_parser(CLI::App& app, Command::About const& about) {
  auto const words = io::split(about.name, " ");
  CLI::App* parent = &app;
  if (words.size() > 1) {
    auto const known =
        app.get_subcommands([&](CLI::App* one) { return one->get_name() == words.front(); });
    parent = known.empty() ? app.add_subcommand(words.front(), about.summary)
                                 ->footer("Example:\n  " + about.example)
                           : known.front();
    parent->require_subcommand(0, 1);
  }
  return parent->add_subcommand(words.back(), about.summary)
      ->footer("Example:\n  " + about.example);
}

std::deque<Entry> declare_commands(CLI::App& app, Settings& settings) {
  std::vector makers{label_command,
                     measure_command,
                     interpolate_command,
                     match_command,
                     teletext_archive_command,
                     teletext_deconvolve_command,
                     teletext_squash_command,
                     teletext_pages_command,
                     teletext_train_command,
                     teletext_simulate_command,
                     forest_fit_command,
                     forest_predict_command,
                     forest_importance_command,
                     forest_export_command};
  if constexpr (KERNOS_ENABLE_COMMIT)
    makers.insert(makers.end(), {commit_fit_command, commit_dictionary_command});
  makers.insert(makers.end(), {info_command, demo_command});

  std::deque<Entry> entries;
  for (auto const make : makers) {
    Entry& entry = entries.emplace_back(Entry{make, make(), {}, {}});
    auto const about = entry.command->about();
    entry.command->declare(entry.own);
    settings.declare(entry.common, about.is_long);
    if (std::ranges::count(entry.own, 't', &Option::letter) == 0)
      entry.common.find("threads")->with_letter('t');
    entry.parser = add_parser(app, about);
    for (auto& option : entry.own) add_option(*entry.parser, option, "Options");
    for (auto& option : entry.common)
      add_option(*entry.parser, option, "Common options (--kokkos-* passes through)");
  }
  return entries;
}

/// Those that begin with what was given.
std::string commands_left(CLI::App const& app, std::vector<std::string> const& names) {
  std::string expected;
  for (auto const& name : names) {
    if (app.get_subcommands().empty() ||
        name.starts_with(app.get_subcommands().front()->get_name()))
      expected += (expected.empty() ? "" : ", ") + name;
  }
  return expected;
}

/// Ranks that were started with different options would wait for each other for ever. Their inputs
/// may be copies under other names.
void require_same_job(Ranks& ranks, Entry const& entry, Settings const& settings) {
  auto own = concat(entry.command->about().name, settings.checkpoint.empty() ? "" : " --checkpoint",
                    settings.resume ? " --resume" : "");
  for (auto const& option : entry.own) {
    if (auto const value = option.get()) {
      own += concat(" ", option.name, "=",
                    option.kind == Option::Kind::input ? "FILE" : io::to_string(*value));
    }
  }
  auto first = own;
  ranks.broadcast(first);
  require<OptionError>(own == first, "the ranks were given different commands or options");
}

/// A changed input can cause any failure, and is then the one to report.
void execute(Command& command, Run& run) {
  try {
    command.execute(run);
  } catch (std::exception const&) {
    run.require_unchanged_inputs();
    throw;
  }
}

void run_once(Entry& entry, Settings const& settings, Ranks& ranks) {
  require_same_job(ranks, entry, settings);
  // It may depend on files that only rank 0's host has.
  auto obstacle = ranks.size() > 1 && ranks.leads() ? entry.command->obstacle_to_ranks() : "";
  ranks.broadcast(obstacle);
  if (!obstacle.empty() && !ranks.leads()) return;
  require_room_to_start();
  Run run(entry.command->about().name, settings, entry.own,
          obstacle.empty() ? ranks : Ranks::alone());
  if (!obstacle.empty()) run.progress().warn("rank 0 works alone: " + obstacle);
  try {
    execute(*entry.command, run);
  } catch (DataError const& error) {
    // The library knows its arguments' names, and only the command knows their files.
    throw DataError(run.naming_inputs(without_call(error.what())));
  }
  run.finish();
}

void run_for(std::string const& input, Entry& entry, EachInput const& each, Settings settings,
             Ranks& ranks) {
  Entry one{entry.make, entry.make(), {}, {}};
  one.command->declare(one.own);
  one.command->follow(*entry.command);
  each.set_up(one.own, input);
  settings.report = EachInput::name_for(settings.report, input);
  settings.title = input;
  auto const folders = ranks.leads() ? each.make_folders(input) : std::vector<io::Path>();
  try {
    // A rank that an obstacle sends away waits here for the next input.
    ranks.together([&] { run_once(one, settings, ranks); });
  } catch (...) {
    std::error_code not_empty;
    for (auto const& folder : folders) remove(folder, not_empty);
    throw;
  }
  entry.command->follow(*one.command);
}

/// A bad input does not hold up the others. Ranks stop at it, as their messages may be under way.
void run_each(Entry& entry, EachInput const& each, Settings const& settings, Ranks& ranks) {
  std::string first_error;
  std::vector<std::string> failed;
  for (auto const& input : each.inputs()) {
    try {
      run_for(input, entry, each, settings, ranks);
    } catch (FileError const& error) {
      if (ranks.size() > 1 || each.inputs().size() == 1 || !each.concerns_only(input, error.what()))
        throw;
      if (failed.empty()) first_error = error.what();
      failed.push_back(input);
    }
  }
  require<FileError>(failed.empty(), first_error, "; ", failed.size(), " of ", each.inputs().size(),
                     " inputs failed: ", io::listed(failed, 12));
}

void run_entry(Entry& entry, Settings const& settings, std::vector<std::string> all_names,
               Ranks& ranks) {
  auto const name = entry.command->about().name;
  // One file may also serve builds that have COMMIT.
  if (!KERNOS_ENABLE_COMMIT) all_names.insert(all_names.end(), {"commit fit", "commit dictionary"});
  if (!settings.config.empty())
    apply_config_file(settings.config, name, all_names, {&entry.own, &entry.common});
  for (auto const& option : entry.own) {
    require<OptionError>(!option.is_required || option.get(), option.spelling(),
                         " is required; see kernos ", name, " --help");
  }
  EachInput const each(entry.own, settings.report);
  if (!each.is_needed()) return run_once(entry, settings, ranks);
  run_each(entry, each, settings, ranks);
}

}  // namespace

void run_command_line(std::vector<std::string> const& arguments, Ranks& ranks) {
  CLI::App app(
      "Labelling, interpolation, matching, random forests and tractography, on CPUs and GPUs",
      "kernos");
  app.footer("Example:\n  kernos demo results")->require_subcommand(0, 1);
  app.set_version_flag("--version", "kernos " KERNOS_VERSION);
  app.get_formatter()->column_width(32);
  keep_examples_whole(*app.get_formatter());

  require<OptionError>(KERNOS_ENABLE_COMMIT || arguments.empty() || arguments.front() != "commit",
                       "this Kernos was built without COMMIT");
  Settings settings;
  auto entries = declare_commands(app, settings);
  std::vector<std::string> names, words;
  for (auto const& entry : entries) names.push_back(entry.command->about().name);
  for (auto const& word : with_pairs_joined(arguments, entries))
    (word.starts_with("--kokkos-") ? settings.kokkos_arguments : words).push_back(word);
  std::ranges::reverse(words);  // as CLI11 wants them
  try {
    app.parse(words);
  } catch (CLI::Success const& request) {
    if (ranks.leads()) app.exit(request);
    return;
  } catch (CLI::ParseError const& error) {
    throw OptionError(concat(error.what(), "; see --help"));
  }

  auto const chosen =
      std::ranges::find_if(entries, [](Entry const& entry) { return entry.parser->parsed(); });
  if (chosen != entries.end()) return run_entry(*chosen, settings, names, ranks);
  throw OptionError("expected a command: " + commands_left(app, names));
}

}  // namespace kernos::cli
