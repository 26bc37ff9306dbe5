#pragma once

// What every command shares: its settings, outputs, clocks and report.

#include <array>

#include "cli/app/command.hpp"
#include "cli/app/progress.hpp"
#include "cli/batch/blocks.hpp"
#include "cli/batch/input_watch.hpp"
#include "cli/batch/memory.hpp"
#include "cli/batch/outputs.hpp"
#include "cli/batch/threads.hpp"
#include "runtime/backend.hpp"

namespace kernos::cli {

struct Settings {
  std::string backend, config, report, checkpoint;
  std::optional<int> threads;
  std::optional<double> memory_bytes;
  double checkpoint_every = 300;
  bool force = false, quiet = false, resume = false, device_buffers = false;
  std::vector<std::string> kokkos_arguments;
  std::string title;  // of one among several runs

  void declare(Options& options, bool long_job);
  void check() const;
};

enum class Phase { read, compute, write };

using io::without_call;

/// Such as "1 page", "3 pages", or for a shape "2 x 3 pixels". Give `plural` if an s does not do.
std::string counted(auto const& count, std::string const& noun, std::string const& plural = {}) {
  using io::to_string, std::to_string;
  std::string const number = to_string(count);
  return number + " " + (number == "1" ? noun : plural.empty() ? noun + "s" : plural);
}

/// On several ranks, rank 0 owns the output files and prints the messages.
class Run {
 public:
  Run(std::string command, Settings settings, Options const& options, Ranks& ranks);

  std::string const& command() const { return command_; }
  Settings const& settings() const { return settings_; }
  Options const& options() const { return options_; }
  Progress& progress() { return progress_; }
  Ranks& ranks() const { return ranks_; }
  bool leads() const { return ranks_.leads(); }
  /// Whether the job's workspace lies in host memory.
  bool on_cpu() const;
  /// For reading and writing files.
  int file_threads() const;

  /// Starts Kokkos if need be, which is collective.
  runtime::Backend const& backend();

  /// The files that the input options name; a folder stands for its .dat tables.
  std::vector<io::Location> input_files() const;
  /// Puts the inputs' names before a message, unless it begins with one.
  std::string naming_inputs(std::string const& message) const;

  /// Notes files that an input draws on, and throws if one of them is an output.
  void also_reads(std::vector<io::Path> const& files) { outputs_.protect(files); }

  /// Throws if another program has changed one of them since the run began.
  void require_unchanged_inputs() const { inputs_.require_unchanged(); }

  /// Checks an output before the work starts. It takes its place when the run has succeeded.
  Output& output(std::string const& name, std::vector<std::string> const& extensions,
                 char const* flag = "--output");
  Output& output_in_folder(io::Path const& folder, std::string const& name) {
    return outputs_.add_in_folder(folder, name);
  }
  /// The file of --checkpoint, on rank 0. From the first call on, no other run can write it.
  Output& checkpoint_file();

  /// Writes a result group: the options and versions as attributes, and whatever fill(group) adds.
  void write_hdf5(Output const& output, std::function<void(io::Hdf5 const&)> const& fill);
  /// The same on all ranks: rank 0 lays out the datasets, and then every rank fills its blocks.
  void write_hdf5(Output const& output, std::function<void(io::Hdf5 const&)> const& lay_out,
                  std::function<void(Blocks const&)> const& fill);

  /// Adds the time that work() takes to a phase, less that of any phase within it. What it has
  /// read is only handed on if the inputs are still unchanged.
  template <class Work>
  auto timed(Phase phase, Work const& work) {
    Stopwatch const stopwatch(*this, phase);
    if constexpr (std::is_void_v<decltype(work())>) {
      work();
      if (phase == Phase::read) require_unchanged_inputs();
    } else {
      auto result = work();
      if (phase == Phase::read) require_unchanged_inputs();
      return result;
    }
  }

  /// An entry of the report.
  void count(std::string const& key, Value value) { counts_[key] = std::move(value); }
  void summarise(std::string summary) { summary_ = std::move(summary); }

  /// Commits the outputs and the report, removes the checkpoint, and prints the summary.
  void finish();

 private:
  class Stopwatch {
   public:
    Stopwatch(Run& run, Phase phase) : run_(run), outer_(run.switch_phase(phase)) {}
    Stopwatch(Stopwatch const&) = delete;
    Stopwatch& operator=(Stopwatch const&) = delete;
    ~Stopwatch() { run_.switch_phase(outer_); }

   private:
    Run& run_;
    std::optional<Phase> outer_;
  };

  std::optional<Phase> switch_phase(std::optional<Phase> next);
  std::vector<std::string> inputs() const;
  std::vector<io::Location> files_read() const;
  void share_host();
  void count_resources();
  std::string report();

  std::string command_;
  Settings settings_;
  Options const& options_;
  Ranks& ranks_;
  runtime::Backend const& backend_;
  bool started_ = false;
  Progress progress_;
  InputWatch inputs_;
  std::optional<ContentionWatch> contention_;
  Outputs outputs_;
  Output const* report_ = nullptr;
  std::optional<Output> checkpoint_;
  Values counts_;
  std::string summary_;
  Clock::time_point start_ = Clock::now(), phase_start_ = start_;
  std::optional<Phase> phase_;
  std::array<double, 3> seconds_{};
};

}  // namespace kernos::cli
