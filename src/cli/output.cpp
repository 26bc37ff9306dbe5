#include "cli/output.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <tuple>

#include <unistd.h>

namespace kernos::cli {
namespace {

/// A signal handler may not allocate or lock, so the names wait in a fixed table.
std::array<std::atomic<char const*>, 2048> unfinished{};

void replace_unfinished(char const* old_name, char const* new_name) {
  auto const slot =
      std::ranges::find_if(unfinished, [&](auto const& name) { return name == old_name; });
  if (slot != unfinished.end()) *slot = new_name;
}

void remove_unfinished(int signal) {
  for (auto const& slot : unfinished) {
    if (char const* const name = slot) unlink(name);
  }
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

bool names_group(io::Location const& location) {
  return !location.path.empty() && location.path != "/";
}

void require_replaceable(io::Location const& location, bool force) {
  io::Path const& path = location.file;
  if (!names_group(location))
    return io::require_in(path, force, "already exists; give --force to replace it");
  constexpr double most_gb = 20;
  double const gb = static_cast<double>(file_size(path)) / 1e9;
  io::require_in(path, gb <= most_gb, "has ", gb, " GB; a group is added to a copy, so only up to ",
                 most_gb, " GB. Write to a new file");
  io::require_in(path, force || !io::Hdf5::open(path).has(location.path), "already has ",
                 location.path, "; give --force to replace it");
}

}  // namespace

void clean_up_on_signals() {
  for (int const signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGABRT, SIGUSR1, SIGUSR2}) {
    // One that is ignored, as under nohup, stays ignored.
    if (std::signal(signal, remove_unfinished) == SIG_IGN)
      std::ignore = std::signal(signal, SIG_IGN);
  }
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // so that the write fails with a message
}

Output::Output(io::Location location, bool force, bool new_folder)
    : location_(std::move(location)) {
  io::Path const& path = location_.file;
  std::error_code error;
  io::require_in(path, !exists(path, error) || is_regular_file(path),
                 "is not an ordinary file, so it cannot be replaced");
  for (auto folder = path.parent_path();
       new_folder && folder.has_relative_path() && !exists(folder, error);
       folder = folder.parent_path()) {
    made_.innermost_first.push_back(folder);
  }
  if (new_folder) create_directories(path.parent_path(), error);
  // Writing through a link must replace the file that it names, not the link.
  auto const target = is_symlink(path, error) && exists(path, error) ? canonical(path) : path;
  lock_.emplace(target);
  if (exists(path, error)) require_replaceable(location_, force);
  pending_ = std::make_unique<io::PendingFile>(target);
  replace_unfinished(nullptr, lock_->path().c_str());
  replace_unfinished(nullptr, pending_->path().c_str());
}

Output::~Output() {
  if (!pending_) return;
  replace_unfinished(pending_->path().c_str(), nullptr);
  replace_unfinished(lock_->path().c_str(), nullptr);
}

Output::MadeFolders::~MadeFolders() {
  for (auto const& folder : innermost_first) rmdir(folder.c_str());
}

void Output::write_hdf5(std::function<void(io::Hdf5 const&)> const& fill) const {
  auto const root = io::Hdf5::create(*pending_, names_group(location_) && exists(location_.file));
  fill(root.create_group(location_.path));
  root.flush();
}

void Output::amend_hdf5(std::function<void(io::Hdf5 const&)> const& fill) const {
  auto const root = io::Hdf5::amend(pending_->path(), location_.file);
  fill(names_group(location_) ? root.at(location_.path) : root);
  root.flush();
}

}  // namespace kernos::cli
