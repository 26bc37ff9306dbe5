// A folder with a file for each slice, in the order of the number in their names.

#include <regex>

#include "io/variable/formats.hpp"

namespace kernos::io {
namespace {

std::vector<Path> images_in(Path const& folder) {
  std::vector<Path> files;
  std::error_code error;
  for (auto const& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.is_directory() || entry.path().filename().string().starts_with('.')) continue;
    Format const format = format_of(entry.path());
    if (format == Format::tiff || format == Format::png) files.push_back(entry);
  }
  require_in(folder, !error, "cannot be read: ", error.message());
  require_in(folder, !files.empty(),
             "is a folder without TIFF or PNG slices, and is no Zarr store");
  std::ranges::sort(files);
  return files;
}

/// Text and numbers in turn, with text first and last.
std::vector<std::string> parts_of(Path const& file) {
  std::vector<std::string> parts(1);
  for (char const c : file.filename().string()) {
    if ((c >= '0' && c <= '9') != (parts.size() % 2 == 0)) parts.emplace_back();
    parts.back() += c;
  }
  return parts;
}

/// Sorts the files, and returns the axis that their numbers run along.
Axis sort_slices(Path const& folder, std::vector<Path>& files) {
  auto const first = parts_of(files.front());
  std::size_t varying = 0;
  for (auto const& file : files) {
    auto const parts = parts_of(file);
    for (std::size_t i = 0; i < first.size(); ++i) {
      if (parts.size() == first.size() && parts[i] == first[i]) continue;
      require_in(folder,
                 parts.size() == first.size() && i % 2 == 1 && (varying == 0 || varying == i),
                 "has ", files.front().filename().string(), " and ", file.filename().string(),
                 "; the names of one stack's slices may differ in only one number, so move the "
                 "others away");
      varying = i;
    }
  }
  if (varying == 0) return {1, AxisKind::z, "z"};
  auto const number = [&](Path const& file) {
    return parse_number<std::int64_t>(parts_of(file)[varying]).value_or(0);
  };
  std::ranges::sort(files, {}, number);
  std::int64_t step = INT64_MAX;
  for (std::size_t i = 1; i < files.size(); ++i)
    step = std::min(step, number(files[i]) - number(files[i - 1]));
  for (std::size_t i = 1; i < files.size(); ++i) {
    require_in(folder, step > 0 && number(files[i]) - number(files[i - 1]) == step, "goes from ",
               files[i - 1].filename().string(), " to ", files[i].filename().string(),
               "; expected evenly numbered slices, with none left out");
  }
  std::smatch tag;
  std::string const before = lower_case(first[varying - 1]);
  bool const is_tagged =
      std::regex_search(before, tag, std::regex("(?:^|[^a-z])(t|time|frame|c|ch|channel)[_-]?$"));
  if (!is_tagged) return {std::ssize(files), AxisKind::z, "z"};
  return tag.str(1).starts_with('c') ? Axis{std::ssize(files), AxisKind::channel, "c"}
                                     : Axis{std::ssize(files), AxisKind::time, "t"};
}

}  // namespace

Variable open_slices(Path const& folder, ReadOptions& options) {
  auto files = images_in(folder);
  // The files of one OME-TIFF say themselves how they belong together.
  ReadOptions own = options;
  auto whole = open_variables(files.front(), own).front();
  if (std::ranges::any_of(whole.files, [&](Path const& other) {
        return other != files.front() && format_of(other) == Format::tiff;
      })) {
    options = own;
    return whole;
  }
  Axis const axis = sort_slices(folder, files);
  require_in(files.front(),
             axis.kind != AxisKind::z ||
                 std::ranges::count_if(whole.about.axes, std::not_fn(is_not_space)) == 2,
             "has the axes ", describe_axes(whole.about),
             "; expected one slice in each file of a folder");
  Variable stack = stacked(axis, [files](std::int64_t i) {
    ReadOptions plain;
    return open_variables(files[i], plain).front();
  });
  stack.source = folder;
  stack.files = files;
  return stack;
}

}  // namespace kernos::io
