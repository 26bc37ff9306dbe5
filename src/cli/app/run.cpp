#include "cli/app/run.hpp"

#include <cmath>
#include <iostream>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <kernos/config.hpp>

#include "core/start.hpp"
#include "io/base/parallel.hpp"
#include "io/hdf5/result_format.hpp"
#include "io/teletext/pattern_set.hpp"
#include "io/tractography/commit_dictionary.hpp"

namespace kernos::cli {
namespace {

constexpr std::int64_t report_version = 1;

nlohmann::json to_json(Values const& values) {
  auto object = nlohmann::json::object();
  for (auto const& [key, value] : values) {
    // JSON has no infinity or NaN.
    auto const* const real = std::get_if<double>(&value);
    object[key] = real != nullptr && !std::isfinite(*real)
                      ? nlohmann::json(io::to_string(value))
                      : std::visit([](auto const& held) { return nlohmann::json(held); }, value);
  }
  return object;
}

bool is_cpu(runtime::Backend const& backend) { return backend.place == runtime::Place::host; }

}  // namespace

void Settings::declare(Options& options, bool long_job) {
  backend = runtime::backends().front().name;
  options.add("backend", backend, "Where to compute").shown_as("serial|openmp|cuda|hip");
  options.add("threads", threads,
              "OpenMP threads (default: OMP_NUM_THREADS, or all allowed cores)");
  options.add("memory_bytes", memory_bytes,
              "The most host memory for a process (default: the host's, or the cgroup's)");
  options.add("config", config, "A TOML file of options; flags win").placeholder = "FILE";
  options.add("report", report, "Write options, counts, times and peak memory as JSON")
      .placeholder = "FILE";
  options.add("force", force, "Replace existing outputs");
  options.add("quiet", quiet, "Print no progress and no summary");
  options.add("device_buffers", device_buffers, "Give MPI the GPU's memory; it must be GPU-aware");
  if (!long_job) return;
  options.add("checkpoint", checkpoint, "Save the work done to this HDF5 file now and then")
      .placeholder = "FILE";
  options.add("checkpoint_every", checkpoint_every, "Seconds between checkpoints");
  options.add("resume", resume, "Go on from the checkpoint, if there is one");
}

void Settings::check() const {
  require<OptionError>(threads.value_or(1) >= 1 && threads.value_or(1) <= 512, "--threads is ",
                       threads.value_or(1), "; expected 1 to 512");
  require<OptionError>(memory_bytes.value_or(1e8) >= 1e8, "--memory-bytes is ",
                       memory_bytes.value_or(0), "; expected 1e8 or more");
  require<OptionError>(!resume || !checkpoint.empty(), "--resume needs --checkpoint FILE");
  require<OptionError>(checkpoint_every >= 0, "--checkpoint-every is ", checkpoint_every,
                       "; expected 0 or more");
}

Run::Run(std::string command, Settings settings, Options const& options, Ranks& ranks)
    : command_(std::move(command)),
      settings_(std::move(settings)),
      options_(options),
      ranks_(ranks),
      backend_(runtime::backend_named("--backend", io::lower_case(settings_.backend))),
      progress_(settings_.quiet, !ranks.leads()),
      inputs_(input_files()),
      outputs_(files_read(), settings_.force, ranks.leads()) {
  settings_.check();
  if (ranks.size() > 1) ranks.device_buffers = settings_.device_buffers;
  share_host();
  if (!settings_.report.empty()) report_ = &outputs_.add({settings_.report, ""});
}

void Run::share_host() {
  int const neighbours = ranks_.size() > 1 ? this_host().ranks : 1;
  // A launcher that binds no rank would leave each of them every core.
  if (neighbours > 1 && !settings_.threads && std::getenv("OMP_NUM_THREADS") == nullptr)
    settings_.threads = this_host().fair_share;
  int const threads = choose_threads(settings_.threads);
  if (settings_.threads) settings_.threads = threads;
  find_memory_limit(settings_.memory_bytes, neighbours);
  start_threads(threads);
  if (has_room_for_threads(1)) contention_.emplace(threads);
  // A GPU's driver maps far more than it uses.
  if (std::ranges::all_of(runtime::backends(), is_cpu)) enforce_memory_limit();
}

bool Run::on_cpu() const { return is_cpu(backend_); }

int Run::file_threads() const { return settings_.threads.value_or(io::host_threads()); }

runtime::Backend const& Run::backend() {
  if (std::exchange(started_, true)) return backend_;
  ranks_.check();  // so that an error in the inputs stands alone
  detail::start_kokkos({settings_.kokkos_arguments, settings_.threads,
                        ranks_.size() > 1 ? std::optional(this_host().rank) : std::nullopt});
  if (ranks_.size() > 1)
    log_seats(
        ranks_,
        {backend_.name + ", " + backend_.description(), backend_.gpu_address(), backend_.threads()},
        progress_);
  return backend_;
}

std::vector<std::string> Run::inputs() const {
  std::vector<std::string> names;
  for (auto const& option : options_) {
    auto const value = option.get();
    if (option.kind == Option::Kind::input && value)
      std::ranges::move(names_in(io::to_string(*value)), std::back_inserter(names));
  }
  return names;
}

std::vector<io::Location> Run::input_files() const {
  std::vector<io::Location> files;
  for (auto const& name : inputs()) {
    auto const location = io::Location::parse(name);
    std::vector<io::Path> parts;
    if (std::error_code ignored; is_directory(location.file, ignored)) {
      parts = io::commit_folder_files(location.file);
      if (parts.empty() && exists(location.file / *std::begin(io::table_files), ignored))
        for (auto const* const table : io::table_files) parts.push_back(location.file / table);
    }
    if (parts.empty()) files.push_back(location);
    for (auto const& part : parts) files.push_back({part, ""});
  }
  return files;
}

std::string Run::naming_inputs(std::string const& message) const {
  auto const names = inputs();
  auto const leads = [&](std::string const& name) {
    return message.starts_with(io::Location::parse(name).file.string() + ":");
  };
  return names.empty() || std::ranges::any_of(names, leads)
             ? message
             : fmt::format(
                   "{}{}: {}",
                   fmt::join(std::span(names).first(std::min<std::size_t>(names.size(), 6)), ", "),
                   names.size() > 6 ? " and others" : "", message);
}

std::vector<io::Location> Run::files_read() const {
  auto files = inputs_.sources();
  files.push_back({settings_.config, ""});
  files.push_back({"/dev/stdin", ""});
  return files;
}

Output& Run::output(std::string const& name, std::vector<std::string> const& extensions,
                    char const* flag) {
  auto location = io::Location::parse(name);
  if (io::is_store(location.file) && !location.file.has_filename())
    location.file = location.file.parent_path();
  bool const hdf5 = io::has_hdf5_extension(location.file);
  auto const extension = hdf5 ? ".h5" : io::extension_of(location.file);
  require<OptionError>(
      std::ranges::count(extensions, extension) > 0 && (hdf5 || location.path.empty()), flag,
      " is '", name, "'; expected a name that ends in ",
      fmt::format("{}", fmt::join(extensions, " or ")));
  require<OptionError>(KERNOS_ENABLE_PNG || extension != ".png", "--output is '", name,
                       "', but this Kernos was built without PNG");
  require<OptionError>(KERNOS_ENABLE_NETCDF || extension != ".nc", "--output is '", name,
                       "', but this Kernos was built without netCDF");
  return outputs_.add(location);
}

Output& Run::checkpoint_file() {
  if (checkpoint_) return *checkpoint_;
  outputs_.claim({settings_.checkpoint, ""});
  return checkpoint_.emplace(io::Location{settings_.checkpoint, ""}, true);
}

void Run::write_hdf5(Output const& output, std::function<void(io::Hdf5 const&)> const& fill) {
  timed(Phase::write, [&] {
    output.write_hdf5([&](io::Hdf5 const& group) {
      for (auto const& [name, value] : options_.values()) group.set(name, value);
      group.set("command", command_);
      group.stamp(io::result_format, io::result_version);
      fill(group);
    });
  });
}

void Run::write_hdf5(Output const& output, std::function<void(io::Hdf5 const&)> const& lay_out,
                     std::function<void(Blocks const&)> const& fill) {
  timed(Phase::write, [&] {
    if (leads()) write_hdf5(output, lay_out);
    if (leads()) output.file().reserve_space();
    auto blocks = std::make_unique<Blocks>(ranks_, output);
    // Closing the file is collective, so the ranks must first agree that all went well. After a
    // failed write HDF5 can hang or crash in closing it, and it is left open.
    try {
      ranks_.together([&] {
        fill(*blocks);
        blocks->finish();
      });
    } catch (...) {
      if (blocks->is_parallel()) std::ignore = blocks.release();
      throw;
    }
    if (ranks_.size() > 1) count("parallel_hdf5", blocks->is_parallel());
  });
}

std::optional<Phase> Run::switch_phase(std::optional<Phase> next) {
  if (phase_) seconds_[static_cast<std::size_t>(*phase_)] += seconds_since(phase_start_);
  phase_start_ = Clock::now();
  return std::exchange(phase_, next);
}

void Run::count_resources() {
  auto const [collectives, messages, bytes] = ranks_.traffic();
  count("ranks", std::int64_t{ranks_.size()});
  count("peak_bytes", ranks_.max<std::int64_t>(std::llround(peak_memory())));
  if (ranks_.size() == 1) return;
  count("collectives", collectives);
  count("messages", ranks_.sum(messages));
  count("bytes_sent", ranks_.sum(bytes));
}

std::string Run::report() {
  auto json = to_json(counts_);
  json.update({{"command", command_},
               {"kernos_version", KERNOS_VERSION},
               {"format_version", report_version},
               {"options", to_json(options_.values())},
               {"backend", backend().name},
               {"threads", backend().threads()},
               {"seconds",
                {{"read", seconds_[0]},
                 {"compute", seconds_[1]},
                 {"write", seconds_[2]},
                 {"total", seconds_since(start_)}}}});
  return json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

void Run::finish() {
  require_unchanged_inputs();
  count_resources();
  if (!leads()) return;
  // Whatever can fail comes before the first file takes its place.
  require<Error>(std::cout.flush().good(), "standard output cannot be written");
  timed(Phase::write, [&] { outputs_.flush(file_threads()); });
  if (report_ != nullptr) {
    report_->file().write(report());
    report_->flush();
  }
  outputs_.take_places();
  if (!settings_.checkpoint.empty()) remove(io::behind_links(settings_.checkpoint));
  if (summary_.empty()) return;
  progress_.say(fmt::format("kernos {}: {}{}; {:.2f} s on {}{} ({})", command_,
                            settings_.title.empty() ? "" : settings_.title + ": ", summary_,
                            seconds_since(start_),
                            ranks_.size() > 1 ? concat(ranks_.size(), " ranks, ") : "",
                            backend().name, backend().description()));
}

}  // namespace kernos::cli
