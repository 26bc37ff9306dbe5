#pragma once

// The files that `pages` and `archive` write.

#include "cli/jobs/teletext/job.hpp"
#include "io/teletext/site.hpp"

namespace kernos::cli {

enum class PageFormat { html, tti, txt, png, t42 };
/// In that order; each is also an extension.
inline constexpr char const* page_formats = "html|tti|txt|png|t42";

/// All the pages in one file, which is not HTML.
void write_pages(Output const& file, PageFormat format, std::span<teletext::Page const> pages,
                 teletext::DisplayOptions const& options);

std::vector<teletext::Page> all_versions(io::PagesByNumber const& pages);

/// A folder of a run's outputs.
class PageFolder {
 public:
  PageFolder(Run& run, io::Path path) : run_(run), path_(std::move(path)) {}

  /// The first call for a name checks that it can be written.
  Output const& file(std::string const& name);
  io::WriteFile writer();
  /// A file for each page number, such as 100.tti. Each further version has its own picture, such
  /// as 100-2.png.
  void add_pages(PageFormat format, io::PagesByNumber const& pages,
                 teletext::DisplayOptions const& options);

 private:
  Run& run_;
  io::Path path_;
  std::map<std::string, Output const*> files_;
};

inline constexpr char const* untimed_stream =
    "the subtitles have no times, because the stream has no empty packets and no running clock; "
    "make it with `deconvolve -k`";

using SubtitlesByPage = std::map<int, std::vector<teletext::Subtitle>>;

SubtitlesByPage by_page(std::vector<teletext::Subtitle> subtitles);

}  // namespace kernos::cli
