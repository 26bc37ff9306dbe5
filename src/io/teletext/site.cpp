#include "io/teletext/site.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "io/teletext/page_html.hpp"

namespace kernos::io {
namespace {

using teletext::Page;

constexpr char const* style_file = "teletext.css";

constexpr char const* site_style =
    R"(body { background: #181818; color: #ddd; font-family: sans-serif; margin: 1.5em; }
a { color: #6cf; }
td, th { padding: 0.15em 0.8em; text-align: left; }
nav a, figcaption a { margin-right: 0.7em; }
nav form { display: inline; }
figure { display: inline-block; margin: 1em 1em 0 0; vertical-align: top; }
figcaption { margin-top: 0.4em; width: 584px; line-height: 1.5; }
article h2 { font-size: 1em; margin: 1em 0 0.2em; }
article p { margin: 0 0 0 1.5em; unicode-bidi: bidi-override; }
)";

/// It only hides what the document has, so that no text of a page is ever read as code.
constexpr char const* search_script =
    R"(// Shows the pages that have all the words, and their rows that have any.
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const pages = Array.from(document.querySelectorAll("article"), (page) => ({
  page,
  rows: Array.from(page.querySelectorAll("p"), (row) => ({ row, text: plain(row.textContent) })),
}));
const field = document.querySelector("input");

// Hebrew and Arabic are sent from left to right.
const asSent = (word) => (/[\u0590-\u06ff]/.test(word) ? [...word].reverse().join("") : word);

function search() {
  const words = plain(field.value).split(/\s+/).filter(Boolean).map(asSent);
  let found = 0;
  for (const { page, rows } of pages) {
    const number = page.id.toLowerCase();
    const has = (word) => word === number || rows.some(({ text }) => text.includes(word));
    page.hidden = !words.length || !words.every(has);
    if (page.hidden) continue;
    found += 1;
    for (const { row, text } of rows) row.hidden = !words.some((word) => text.includes(word));
  }
  document.querySelector("output").textContent = words.length ? `Pages found: ${found}` : "";
}

field.value = new URLSearchParams(location.search).get("q") ?? "";
field.addEventListener("input", search);
search();
)";

std::string document(std::string const& title, std::string const& body) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<title>{0}</title>\n"
      "<link rel=\"stylesheet\" "
      "href=\"{1}\">\n</head>\n<body>\n<h1>{0}</h1>\n{2}</body>\n</html>\n",
      html_escaped(title), style_file, body);
}

std::string link(std::string const& address, std::string const& text) {
  return fmt::format("<a href=\"{}\">{}</a> ", html_escaped(address), html_escaped(text));
}

std::string link_to(int number) { return link(html_file_of(number), fmt::format("{:X}", number)); }

std::string navigation(std::string const& links) {
  return "<nav>" + links +
         "<form action=\"search.html\"><input type=\"search\" name=\"q\" placeholder=\"Search\" "
         "aria-label=\"Search the pages\"></form></nav>\n";
}

std::string fastext_links(teletext::Screen const& screen, PagesByNumber const& pages) {
  constexpr std::array keys{"red", "green", "yellow", "cyan", "next", "index"};
  std::string html;
  for (std::size_t key = 0; key < keys.size(); ++key) {
    if (int const number = screen.links[key]; pages.contains(number))
      html += link(html_file_of(number), fmt::format("{} {:X}", keys[key], number));
  }
  return html.empty() ? html : "<br>Fastext: " + html;
}

/// Collects the index and the text to search, so that each version is painted only once.
class SiteWriter {
 public:
  explicit SiteWriter(Site const& site) : site_(site) {}

  std::string add_page(PagesByNumber::const_iterator own) {
    auto const& [number, versions] = *own;
    auto body =
        navigation(link(site_index_file, "Index") +
                   (own != site_.pages.begin() ? link_to(std::prev(own)->first) : "") +
                   (std::next(own) != site_.pages.end() ? link_to(std::next(own)->first) : "") +
                   (site_.is_in_archive ? link(fmt::format("tti/{:X}.tti", number), "TTI") : ""));
    text_ += fmt::format("<article id=\"{:X}\"><h2>{}</h2>\n", number, link_to(number));
    std::set<std::string> rows;
    Page const& commonest = *std::ranges::max_element(versions, {}, &Page::copies);
    for (Page const& version : versions) {
      auto const screen = screen_of(version, site_.display);
      body += fmt::format("<figure>\n{}<figcaption>{}{}{}</figcaption>\n</figure>\n",
                          html_of(screen, site_.pages),
                          link(editor_link_for(version, screen), "Open in edit.tf"),
                          caption_of(version), fastext_links(screen, site_.pages));
      if (&version == &commonest) add_to_index(versions, title_of(screen));
      for (auto const& row : words_of(screen)) {
        if (rows.insert(row).second) text_ += "<p>" + html_escaped(row) + "</p>\n";
      }
    }
    text_ += "</article>\n";
    return document(fmt::format("Page {:X}", number), body);
  }

  std::string index() const {
    std::string links = site_.is_in_archive ? link("../index.html", "All recordings") : "";
    for (auto const& file : site_.files) links += link(file, file);
    return document(
        site_.title,
        navigation(links) +
            "<table>\n<tr><th>Page<th>Versions<th>Copies<th>CRCs passed<th>CRCs failed<th>Title\n" +
            table_ + "</table>\n");
  }

  std::string search() const {
    return document(site_.title, navigation(link(site_index_file, "Index")) +
                                     "<p><output></output></p>\n" + text_ +
                                     "<script src=\"search.js\"></script>\n");
  }

 private:
  void add_to_index(std::vector<Page> const& versions, std::string const& title) {
    std::int64_t copies = 0;
    for (Page const& version : versions) copies += version.copies;
    table_ += fmt::format("<tr><td>{}<td>{}<td>{}<td>{}<td>{}<td><bdo dir=\"ltr\">{}</bdo>\n",
                          link_to(versions.front().number), versions.size(), copies,
                          std::ranges::count(versions, teletext::Crc::passed, &Page::crc),
                          std::ranges::count(versions, teletext::Crc::failed, &Page::crc),
                          html_escaped(title));
  }

  Site const& site_;
  std::string table_, text_;
};

constexpr std::string_view row_start = "<tr><td><a href=\"";

/// That which a folder's name begins with.
std::optional<int> number_of(std::string const& folder) {
  constexpr std::size_t most_digits = 6;
  return parse_number<int>(folder.substr(0, std::min(folder.find('-'), most_digits)));
}

std::string folder_name(int number, ArchiveEntry const& entry) {
  auto name = fmt::format("{:02}-", number);
  for (char const c : lower_case(entry.date + " " + entry.title)) {
    bool const is_plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (is_plain || name.back() != '-') name += is_plain ? c : '-';
  }
  return name.substr(0, name.find_last_not_of('-') + 1);
}

}  // namespace

void write_site(Site const& site, WriteFile const& write) {
  SiteWriter writer(site);
  for (auto page = site.pages.begin(); page != site.pages.end(); ++page)
    write(html_file_of(page->first), writer.add_page(page));
  write(style_file, site_style + screen_style());
  write("search.js", search_script);
  write("search.html", writer.search());
  write(site_index_file, writer.index());
}

ArchiveIndex::ArchiveIndex(Path const& archive) {
  std::error_code missing;
  if (!is_regular_file(archive / site_index_file, missing)) return;
  for (auto const& line : split(read_file(archive / site_index_file), "\n")) {
    if (!line.starts_with(row_start)) continue;
    auto const folder = split(line.substr(row_start.size()), "/").front();
    auto const number = number_of(folder);
    if (number && exists(archive / folder / site_index_file, missing))
      rows_[*number] = {folder, line, true};
  }
}

std::string ArchiveIndex::folder_for(ArchiveEntry const& entry) const {
  for (auto const& [number, row] : rows_) {
    if (!row.is_earlier || row.folder != folder_name(number, entry)) continue;
    for (auto const& source : entry.sources) {
      if (row.html.find(concat(">", html_escaped(source.file), ", ")) != std::string::npos)
        return row.folder;
    }
  }
  return folder_name(rows_.empty() ? 1 : rows_.rbegin()->first + 1, entry);
}

void ArchiveIndex::add(ArchiveEntry const& entry) {
  auto html = fmt::format("<tr><td>{}<td>{}<td>{}<td>{}<td>{}<td>",
                          link(entry.folder + "/" + site_index_file, entry.shown_title()),
                          entry.date, entry.pages, entry.subtitles, entry.left_out);
  for (auto const& [file, part] : entry.sources) html += html_escaped(file) + ", " + part + "<br>";
  rows_[number_of(entry.folder).value_or(0)] = {entry.folder, html, false};
}

void ArchiveIndex::write(WriteFile const& write) const {
  std::string table =
      "<table>\n<tr><th>Recording<th>Date<th>Pages<th>Subtitles<th>Left out<th>Found in\n";
  for (auto const& [number, row] : rows_) table += row.html + '\n';
  write(style_file, site_style);
  write(site_index_file, document("Teletext archive", table + "</table>\n"));
}

}  // namespace kernos::io
