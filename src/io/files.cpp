#include "io/files.hpp"

#include <cerrno>
#include <cstring>
#include <random>
#include <sstream>

#include <fcntl.h>
#include <unistd.h>

namespace kernos::io {

std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::string extension_of(Path const& file) {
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
  std::ostringstream content;
  content << open_input(file).rdbuf();
  return std::move(content).str();
}

PendingFile::PendingFile(Path target)
    : target_(std::move(target)),
      temporary_(target_.parent_path() /
                 concat(".kernos-", std::hex, std::random_device()(), ".partial")) {
  int const descriptor = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666);
  require_in(target_, descriptor >= 0, "cannot be written: ", std::strerror(errno));
  close(descriptor);
}

PendingFile::~PendingFile() { unlink(temporary_.c_str()); }

void PendingFile::write(std::string const& content) const {
  std::ofstream out(temporary_, std::ios::binary);
  out << content;
  out.close();
  require_in(target_, out.good(), "cannot be written: ", std::strerror(errno));
}

void PendingFile::reserve_space() const {
  auto const bytes = static_cast<off_t>(file_size(temporary_));
  int const descriptor = open(temporary_.c_str(), O_WRONLY);
  int const error = fallocate(descriptor, 0, 0, bytes) == 0 ? 0 : errno;
  close(descriptor);
  require_in(target_, error != ENOSPC && error != EDQUOT,
             "cannot be written: ", std::strerror(error));
}

void PendingFile::commit() {
  int const descriptor = open(temporary_.c_str(), O_RDONLY);
  bool const flushed = descriptor >= 0 && fsync(descriptor) == 0;
  close(descriptor);
  bool const renamed = flushed && rename(temporary_.c_str(), target_.c_str()) == 0;
  require_in(target_, renamed, "cannot be written: ", std::strerror(errno));
}

}  // namespace kernos::io
