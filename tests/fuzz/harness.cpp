#include "harness.hpp"

#include <cstdlib>
#include <iostream>
#include <map>

namespace kernos::fuzz {
namespace {

auto& harnesses() {
  static std::map<std::string, Function> all;
  return all;
}

Function chosen = nullptr;

struct Folder {
  Folder() { expect(mkdtemp(name.data()) != nullptr, "a temporary folder"); }
  ~Folder() { std::filesystem::remove_all(name); }

  std::string name = std::filesystem::temp_directory_path() / "kernos-fuzz-XXXXXX";
};

}  // namespace

Harness::Harness(std::string const& name, Function function) {
  harnesses()["--harness=" + name] = function;
}

Function harness_named_in(int count, char** words) {
  Function found = nullptr;
  for (char const* const word : std::span(words, count)) {
    if (harnesses().contains(word)) found = harnesses().at(word);
  }
  expect(found != nullptr, "--harness=NAME, with the name of a harness");
  return found;
}

Path scratch(std::string const& name) {
  static Folder const folder;
  return Path(folder.name) / name;
}

Path file_with(Bytes bytes, std::string const& name) {
  std::ofstream(scratch(name), std::ios::binary) << bytes;
  return scratch(name);
}

void expect(bool condition, std::string_view what) {
  if (condition) return;
  std::cerr << "expected " << what << '\n';
  std::abort();
}

}  // namespace kernos::fuzz

extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  kernos::fuzz::chosen = kernos::fuzz::harness_named_in(*count, *words);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(char const* data, std::size_t size) {
  kernos::fuzz::accepts([&] { kernos::fuzz::chosen({data, size}); });
  return 0;
}
