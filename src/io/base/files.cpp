#include "io/base/files.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <random>
#include <tuple>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace kernos::io {
namespace {

/// Returns the error number.
int flush_to_disk(Path const& path) {
  int const descriptor = open(path.c_str(), O_RDONLY);
  if (descriptor < 0) return errno;
  int const error = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  return error;
}

}  // namespace

std::string extension_of(Path const& file) {
  if (!file.has_filename() && file.has_relative_path()) return extension_of(file.parent_path());
  auto const last = lower_case(file.extension().string());
  return last == ".gz" ? lower_case(file.stem().extension().string()) + last : last;
}

std::ifstream open_input(Path const& file) {
  std::ifstream in(file, std::ios::binary);
  require_in(file, in.is_open(), "cannot be read: ", std::strerror(errno));
  require_in(file, !is_directory(file), "is a folder; expected a file");
  return in;
}

std::string read_file(Path const& file) {
  auto in = open_input(file);
  std::string content;
  for (std::array<char, 1 << 16> block; in.read(block.data(), block.size()).gcount() > 0;)
    content.append(block.data(), in.gcount());
  require_in(file, !in.bad(), "cannot be read: ", std::strerror(errno));
  return content;
}

Path behind_links(Path file) {
  constexpr int most_links = 40;  // as in Linux
  std::error_code missing;
  for (int links = 0; is_symlink(file, missing); ++links) {
    require_in(file, links < most_links, "is a loop of links");
    file = file.parent_path() / read_symlink(file);
  }
  return file;
}

void flush_folder(Path const& folder) { flush_to_disk(folder / "."); }

PendingFile::PendingFile(Path target)
    : target_(std::move(target)),
      place_(behind_links(target_)),
      temporary_(place_.parent_path() /
                 concat(".kernos-", std::hex, std::random_device()(), ".partial")) {
  if (is_store(target_)) {
    int const error = mkdir(temporary_.c_str(), 0777) == 0 ? 0 : errno;
    require_in(target_, error == 0, "cannot be written: ", std::strerror(error));
    return;
  }
  int const descriptor = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666);
  require_in(target_, descriptor >= 0, "cannot be written: ", std::strerror(errno));
  if (struct stat old{}; stat(place_.c_str(), &old) == 0) {
    std::ignore = fchown(descriptor, static_cast<uid_t>(-1), old.st_gid);
    fchmod(descriptor, (old.st_mode & 0777) | 0600);
  }
  close(descriptor);
}

PendingFile::~PendingFile() {
  std::error_code ignored;
  remove_all(temporary_, ignored);
}

void PendingFile::write(std::string const& content) const {
  std::ofstream out(temporary_, std::ios::binary);
  out << content;
  out.close();
  require_in(target_, out.good(), "cannot be written: ", std::strerror(errno));
}

void PendingFile::reserve_space() const {
#ifdef __linux__
  auto const bytes = static_cast<off_t>(file_size(temporary_));
  int const descriptor = open(temporary_.c_str(), O_WRONLY);
  int const error = fallocate(descriptor, 0, 0, bytes) == 0 ? 0 : errno;
  close(descriptor);
  require_in(target_, error != ENOSPC && error != EDQUOT,
             "cannot be written: ", std::strerror(error));
#endif
}

void PendingFile::flush() const {
  int error = flush_to_disk(temporary_);
  if (is_store(target_)) {
    for (auto const& part : std::filesystem::recursive_directory_iterator(temporary_)) {
      if (error == 0) error = flush_to_disk(part);
    }
  }
  // EINVAL: the file system has nothing to flush to.
  require_in(target_, error == 0 || error == EINVAL, "cannot be written: ", std::strerror(error));
}

void PendingFile::take_place() const {
  // A folder cannot be renamed over another, so the old one steps aside until the new one is there.
  Path const old = Path(temporary_).replace_extension(".old");
  bool const is_aside = is_store(target_) && rename(place_.c_str(), old.c_str()) == 0;
  int const error = rename(temporary_.c_str(), place_.c_str()) == 0 ? 0 : errno;
  if (is_aside) std::ignore = rename(old.c_str(), (error == 0 ? temporary_ : place_).c_str());
  require_in(target_, error == 0, "cannot be written: ", std::strerror(error));
}

bool PendingFile::take_free_place() const {
  // Unlike rename(), link() replaces nothing. Not every file system has it.
  if (link(temporary_.c_str(), place_.c_str()) == 0) {
    unlink(temporary_.c_str());
    return true;
  }
  if (std::error_code unknown; exists(place_, unknown)) return false;
  take_place();
  return true;
}

void PendingFile::commit() const {
  flush();
  take_place();
  flush_folder(place_.parent_path());
}

}  // namespace kernos::io
