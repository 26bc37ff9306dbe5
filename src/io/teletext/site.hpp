#pragma once

// Teletext pages as a folder of HTML, which needs no server. Only its search has a script.

#include "io/base/files.hpp"
#include "io/teletext/page_text.hpp"

namespace kernos::io {

inline constexpr char const* site_index_file = "index.html";

using WriteFile = std::function<void(std::string const& name, std::string const& text)>;

struct Site {
  PagesByNumber const& pages;
  teletext::DisplayOptions display = {};
  std::string title = "Teletext pages";
  /// In an archive, the site links to the list above it, to these files of its folder, and to each
  /// page's file in the folder `tti`.
  bool is_in_archive = false;
  std::vector<std::string> files = {};
};

void write_site(Site const& site, WriteFile const& write);

/// A site of an archive.
struct ArchiveEntry {
  struct Source {
    std::string file, part;  // such as "tape.vbi" and "0:00:00 to 0:29:41"
  };

  std::string folder = {}, title, date;
  std::vector<Source> sources = {};
  std::int64_t pages = 0, subtitles = 0, left_out = 0;

  std::string shown_title() const { return title.empty() ? "Without a name" : title; }
};

/// The list of an archive's sites.
class ArchiveIndex {
 public:
  /// Begins with the sites that the archive in that folder lists and still has.
  explicit ArchiveIndex(Path const& archive);

  /// Such as "02-1996-09-23-ceefax-mon-23-sep". It is a new one, unless an earlier run made one for
  /// that recording from a file of the same name.
  std::string folder_for(ArchiveEntry const& entry) const;
  void add(ArchiveEntry const& entry);
  std::int64_t size() const { return std::ssize(rows_); }
  void write(WriteFile const& write) const;

 private:
  struct Row {
    std::string folder, html;
    bool is_earlier;
  };

  std::map<int, Row> rows_;  // by the folder's number
};

}  // namespace kernos::io
