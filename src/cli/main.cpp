#include <cstdlib>
#include <iostream>

#include "cli/run.hpp"
#include "cli/runtime.hpp"

namespace {

int fail(int status, std::string const& message) {
  auto line = kernos::cli::without_call(message);
  std::ranges::replace_if(
      line, [](unsigned char c) { return c < ' '; }, ' ');
  std::cerr << "kernos: error: " + line + "\n";
  return status;
}

int run(std::vector<std::string> const& arguments) {
  try {
    kernos::cli::run_command_line(arguments);
    return std::cout.flush().good() ? 0 : fail(1, "standard output cannot be written");
  } catch (kernos::OptionError const& error) {
    return fail(2, error.what());
  } catch (std::bad_alloc const&) {
    return fail(1, "out of memory");
  } catch (std::exception const& error) {
    return fail(1, error.what());
  }
}

}  // namespace

int main(int argc, char** argv) {
  kernos::cli::clean_up_on_signals();
  int const status = run({argv + 1, argv + argc});
  kernos::cli::stop_kokkos();
  // After a failed write, HDF5 1.10 crashes in its exit handler.
  if (status != 0) std::_Exit(status);
  return 0;
}
