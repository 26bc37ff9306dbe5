#include "cli/batch/outputs.hpp"

#include "io/base/parallel.hpp"
#include "io/hdf5/hdf5_links.hpp"

namespace kernos::cli {
namespace {

/// One spelling for each file, which need not exist.
io::Path true_name(io::Path const& file) {
  std::error_code unreachable;
  auto const name = weakly_canonical(absolute(io::behind_links(file)), unreachable);
  return unreachable ? file : name;
}

bool same_file(io::Path const& a, io::Path const& b) {
  std::error_code missing;
  return equivalent(a, b, missing);
}

bool lies_in_store(io::Path const& file, io::Path const& store) {
  return io::is_store(store) && !file.empty() &&
         true_name(file).string().starts_with((true_name(store) / "").string());
}

/// A link in the group's own place is replaced, so only those above it count.
io::Location place_written(io::Location const& output) {
  if (output.path.size() <= 1) return output;
  io::Path group = output.path;
  if (!group.has_filename()) group = group.parent_path();
  auto const [file, parent] = io::follow_links({output.file, group.parent_path()});
  io::require_in(output.file, file == output.file || same_file(file, output.file), output.path,
                 " lies in another file, ", file.string(), "; name that as the output");
  return {output.file, parent / group.filename()};
}

/// A group may be written into an input file if the input lies outside it.
bool would_overwrite(io::Location const& output, io::Location const& input) {
  if (lies_in_store(input.file, output.file)) return true;
  if (!same_file(output.file, input.file)) return false;
  if (output.path.size() <= 1) return true;
  auto const as_group = [](std::string const& path) {
    return path.ends_with('/') ? path : path + "/";
  };
  auto const out = as_group(output.path), in = as_group(input.path);
  return io::Hdf5::open(output.file).has(output.path) &&
         (in.starts_with(out) || out.starts_with(in));
}

}  // namespace

Outputs::Outputs(std::vector<io::Location> inputs, bool force, bool own)
    : inputs_(std::move(inputs)), force_(force), own_(own) {}

void Outputs::claim(io::Location const& output) {
  auto const place = place_written(output);
  std::error_code unreachable;
  if (exists(output.file, unreachable)) {
    auto const is_lost = [&](io::Location const& input) { return would_overwrite(place, input); };
    io::require_in(output.file, std::ranges::none_of(inputs_, is_lost),
                   "is an input of this run, so it cannot be an output");
  }
  io::require_in(output.file, claimed_.insert(true_name(output.file)).second,
                 "is named for two outputs");
}

void Outputs::protect(std::vector<io::Path> const& files) {
  for (auto const& file : files) {
    inputs_.push_back({file, ""});
    for (auto const& output : claimed_)
      io::require_in(file, !same_file(file, output) && !lies_in_store(file, output),
                     "is an input of this run, so it cannot be an output");
  }
}

Output& Outputs::add(io::Location const& location, Output::Place place) {
  if (!own_) return newest_first_.emplace_front(location);
  claim(location);
  return newest_first_.emplace_front(location, force_, place);
}

Output& Outputs::add(io::Location const& location) { return add(location, Output::Place::alone); }

Output& Outputs::add_in_folder(io::Path const& folder, std::string const& name) {
  return add({folder / name, ""}, folders_.insert(folder).second ? Output::Place::first_in_folder
                                                                 : Output::Place::in_folder);
}

void Outputs::flush(int threads) const {
  std::vector<Output const*> all;
  for (auto const& output : newest_first_) all.push_back(&output);
  io::in_parallel(std::ssize(all), threads, [&](std::int64_t i) { all[i]->flush(); });
}

void Outputs::take_places() const {
  std::set<io::Path> folders;
  SignalsHeld const until_all_are_new;
  for (auto const& output : newest_first_) {
    output.take_place();
    folders.insert(output.file().path().parent_path());
  }
  for (auto const& folder : folders) io::flush_folder(folder);
}

}  // namespace kernos::cli
