#include "cli/batch/checkpoint.hpp"

#include <csignal>
#include <set>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/base/deflate.hpp"

namespace kernos::cli {
namespace {

volatile std::sig_atomic_t signalled = 0;

std::uint32_t add_content(std::uint32_t crc, io::Path const& file) {
  if (is_directory(file)) {
    for (auto const& part : std::set<io::Path>(std::filesystem::directory_iterator(file), {}))
      crc = add_content(crc, part);
    return crc;
  }
  auto in = io::open_input(file);
  io::require_in(file, is_regular_file(file),
                 "is a pipe or a device; a checkpoint needs inputs that can be read again");
  std::vector<char> block(1 << 20);
  while (in.read(block.data(), std::ssize(block)).gcount() > 0)
    crc = io::add_to_crc32(crc, std::as_bytes(std::span(block).first(in.gcount())));
  return crc;
}

/// Inputs count by their content, so that a job may move between machines.
io::Origin origin_of(Run const& run) {
  io::Origin origin{{"command", run.command()}};
  for (auto const& option : run.options()) {
    auto const text = io::to_string(option.get().value_or(std::string()));
    if (option.kind != Option::Kind::output)
      origin[option.name] =
          option.kind == Option::Kind::input ? io::Location::parse(text).path : text;
  }
  std::vector<std::string> checksums;
  for (auto const& input : run.input_files())
    checksums.push_back(fmt::format("{:08x}", add_content(0, input.file)));
  origin["input_checksums"] = fmt::format("{}", fmt::join(checksums, ","));
  return origin;
}

}  // namespace

Checkpoint::Checkpoint(Run& run) : run_(run), file_(run.settings().checkpoint) {
  if (!enabled()) return;
  for (int const signal : {SIGTERM, SIGUSR1, SIGUSR2})
    std::ignore = std::signal(signal, [](int) { signalled = 1; });
  if (!run.leads()) return;
  run.checkpoint_file();
  io::require_in(file_, run.settings().resume || run.settings().force || !exists(file_),
                 "already exists; give --resume to go on from it, or --force to start again");
  origin_ = run.timed(Phase::read, [&] { return origin_of(run); });
}

void Checkpoint::resume(std::function<void(io::Hdf5 const&)> const& load) {
  if (!run_.settings().resume) return;
  bool const found = run_.leads() && exists(file_);
  if (found) io::require_origin(io::Hdf5::open(file_), origin_);
  if (run_.ranks().max(int{found}) == 0) return;
  run_.timed(Phase::read, [&] { load(io::Hdf5::open(file_).at("state")); });
  run_.progress().say("kernos: resuming from " + file_.string());
}

bool Checkpoint::is_due_here() const {
  return enabled() && (signalled != 0 || seconds_since(last_) >= run_.settings().checkpoint_every);
}

void Checkpoint::save(std::function<void(io::Hdf5 const&)> const& write) {
  run_.require_unchanged_inputs();
  run_.ranks().check();
  run_.timed(Phase::write, [&] {
    if (!run_.leads()) return;
    Output& output = run_.checkpoint_file();
    output.write_hdf5([&](io::Hdf5 const& root) { write(io::start_checkpoint(root, origin_)); });
    output.commit();
  });
  if (run_.ranks().max(int{signalled}) != 0) {
    throw Interrupted(concat("stopped by a signal; the work so far is in ", file_.string(),
                             ", and --resume goes on from it"));
  }
  last_ = Clock::now();
}

}  // namespace kernos::cli
