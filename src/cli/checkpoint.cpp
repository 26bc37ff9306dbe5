#include "cli/checkpoint.hpp"

#include <csignal>
#include <tuple>

#include <fmt/format.h>
#include <zlib.h>

namespace kernos::cli {
namespace {

constexpr char const* format = "kernos checkpoint";
constexpr std::int64_t version = 1;

volatile std::sig_atomic_t signalled = 0;

std::string checksum_of(io::Path const& file) {
  auto in = io::open_input(file);
  io::require_in(file, is_regular_file(file),
                 "is a pipe or a device; a checkpoint needs inputs that can be read again");
  std::vector<char> block(1 << 20);
  uLong crc = 0;
  while (in.read(block.data(), std::ssize(block)).gcount() > 0) {
    crc = crc32(crc, reinterpret_cast<Bytef const*>(block.data()), static_cast<uInt>(in.gcount()));
  }
  return fmt::format("{:08x}", crc);
}

/// Inputs count by their content, so that a job may move between machines.
std::map<std::string, std::string> origin_of(Run const& run) {
  std::map<std::string, std::string> origin{{"command", run.command()}};
  for (auto const& option : run.options()) {
    auto const text = io::to_string(option.get().value_or(std::string()));
    if (option.kind != Option::Kind::output)
      origin[option.name] =
          option.kind == Option::Kind::input ? io::Location::parse(text).path : text;
  }
  std::vector<std::string> checksums;
  for (auto const& input : run.input_files()) checksums.push_back(checksum_of(input.file));
  origin["input_checksums"] = fmt::format("{}", fmt::join(checksums, ","));
  return origin;
}

}  // namespace

Checkpoint::Checkpoint(Run& run) : run_(run), file_(run.settings().checkpoint) {
  if (!enabled()) return;
  for (int const signal : {SIGTERM, SIGUSR1, SIGUSR2})
    std::ignore = std::signal(signal, [](int) { signalled = 1; });
  if (!run.leads()) return;
  run.claim({file_, ""});
  io::require_in(file_, run.settings().resume || run.settings().force || !exists(file_),
                 "already exists; give --resume to go on from it, or --force to start again");
  Output const writable({file_, ""}, true);
  origin_ = run.timed(Phase::read, [&] { return origin_of(run); });
}

void Checkpoint::check_origin() const {
  auto const root = io::Hdf5::open(file_);
  root.require_format(format, version);
  auto const origin = root.at("origin");
  for (auto const& key : origin.attribute_names()) {
    auto const then = io::to_string(origin.attribute(key).value_or(std::string()));
    auto const now = origin_.contains(key) ? origin_.at(key) : "";
    io::require_in(file_, then == now, "was made with ", key, " '", then, "', but this run has '",
                   now, "'");
  }
}

void Checkpoint::resume(std::function<void(io::Hdf5 const&)> const& load) {
  if (!run_.settings().resume) return;
  bool const found = run_.leads() && exists(file_);
  if (found) check_origin();
  if (run_.ranks().greatest(int{found}) == 0) return;
  run_.timed(Phase::read, [&] { load(io::Hdf5::open(file_).at("state")); });
  run_.progress().say("kernos: resuming from " + file_.string());
}

bool Checkpoint::is_due_here() const {
  return enabled() && (signalled != 0 || seconds_since(last_) >= run_.settings().checkpoint_every);
}

void Checkpoint::save(std::function<void(io::Hdf5 const&)> const& write) {
  run_.timed(Phase::write, [&] {
    if (!run_.leads()) return;
    Output output({file_, ""}, true);
    output.write_hdf5([&](io::Hdf5 const& root) {
      root.stamp(format, version);
      auto const origin = root.create_group("origin");
      for (auto const& [key, text] : origin_) origin.set(key, text);
      write(root.create_group("state"));
    });
    output.commit();
  });
  if (run_.ranks().greatest(int{signalled}) != 0) {
    throw Interrupted(concat("stopped by a signal; the work so far is in ", file_.string(),
                             ", and --resume goes on from it"));
  }
  last_ = Clock::now();
}

}  // namespace kernos::cli
