#pragma once

// What a signal leaves behind.

#include <atomic>
#include <string_view>

#include "io/base/files.hpp"

namespace kernos::cli {

/// Removes what is Unfinished when a signal, or a library's exit(), ends the program.
void clean_up_on_signals();

/// Prints the error, removes what is Unfinished, and exits with status 1. It is for failures that
/// cannot be thrown, and a signal handler may call it.
[[noreturn]] void fail_at_once(std::string_view message);

/// Marks a file, a pending store or an empty folder, while it lives.
class Unfinished {
 public:
  explicit Unfinished(io::Path path);
  Unfinished(Unfinished const&) = delete;
  Unfinished& operator=(Unfinished const&) = delete;
  ~Unfinished();

  io::Path const& path() const { return path_; }

 private:
  io::Path path_;
  std::atomic<char const*>* slot_ = nullptr;
};

/// While it lives, those signals wait. A mask would hold them back from one thread only.
class SignalsHeld {
 public:
  SignalsHeld();
  SignalsHeld(SignalsHeld const&) = delete;
  SignalsHeld& operator=(SignalsHeld const&) = delete;
  ~SignalsHeld();
};

}  // namespace kernos::cli
