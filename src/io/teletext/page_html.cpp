#include "io/teletext/page_html.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/base/names.hpp"
#include "io/teletext/screen.hpp"

namespace kernos::io {
namespace {

constexpr std::string_view fixed_style =
    R"(body { background: #181818; color: #ddd; font-family: sans-serif; margin: 1.5em; }
a { color: #6cf; }
td, th { padding: 0.15em 0.8em; text-align: left; }
nav a { margin-right: 1em; }
figure { display: inline-block; margin: 1em 1em 0 0; }
figcaption { margin-top: 0.4em; }
/* Whole pixels for every block of a mosaic, so that no seams show. */
.screen { background: #000; padding: 12px; font: bold 22px/24px "DejaVu Sans Mono", Menlo, Consolas, monospace; }
.screen div { width: 560px; height: 24px; white-space: pre; }
.screen span, .screen b { display: inline-block; height: 24px; vertical-align: top; }
.screen b { width: calc(var(--n, 1) * 14px); letter-spacing: calc(14px - 1ch); }
.screen .tall { transform: scaleY(2); transform-origin: top; }
.screen .flash { animation: flash 1.3s step-end infinite; }
.screen .concealed { visibility: hidden; }
.screen:hover .concealed { visibility: visible; }
@keyframes flash { 70% { opacity: 0; } }
.screen .m { background-size: 7px 8px; background-repeat: no-repeat;
  background-position: 0 0, 7px 0, 0 8px, 7px 8px, 0 16px, 7px 16px; }
.screen .apart { background-size: 5px 6px; }
)";

std::string escaped(std::string const& text) {
  return replaced(replaced(replaced(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

std::string document(std::string const& title, std::string const& body) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<title>{0}</title>\n"
      "<link rel=\"stylesheet\" "
      "href=\"{1}\">\n</head>\n<body>\n<h1>{0}</h1>\n{2}</body>\n</html>\n",
      title, html_style_file, body);
}

std::string link_to(int number) {
  return fmt::format("<a href=\"{}\">{:X}</a>", html_file_of(number), number);
}

/// Cells of one style: a mosaic, or a run of text.
std::string html_of(std::span<ScreenCell const> cells) {
  ScreenCell const& first = cells.front();
  auto const classes =
      fmt::format("f{}{}{}{}", first.style.colour, first.style.tall ? " tall" : "",
                  first.style.flashing ? " flash" : "", first.style.concealed ? " concealed" : "");
  if (first.blocks != 0)
    return fmt::format("<b class=\"{} m m{}{}\"> </b>", classes, first.blocks,
                       first.separated ? " apart" : "");
  std::string text;
  for (ScreenCell const& cell : cells) text += cell.text;
  return fmt::format("<b class=\"{}\" style=\"--n:{}\">{}</b>", classes, cells.size(),
                     escaped(text));
}

std::string html_of(Screen const& screen) {
  std::string html;
  for (auto const& row : screen) {
    int background = row.front().style.background;
    html += fmt::format("<div><span class=\"b{}\">", background);
    for (auto cell = row.begin(); cell != row.end();) {
      auto const end = std::find_if(cell + 1, row.end(), [&](ScreenCell const& next) {
        return cell->blocks != 0 || next.blocks != 0 || next.style != cell->style;
      });
      if (cell->style.background != background)
        html += fmt::format("</span><span class=\"b{}\">", background = cell->style.background);
      html += html_of({cell, end});
      cell = end;
    }
    html += "</span></div>\n";
  }
  return html;
}

}  // namespace

char const* to_string(teletext::Crc crc) {
  return crc == teletext::Crc::passed ? "passed" : crc == teletext::Crc::failed ? "failed" : "none";
}

std::string title_of(teletext::Page const& page) {
  Screen const screen = screen_of(page.packets);
  for (auto const& row : std::span(screen).subspan(1)) {
    std::string text;
    for (ScreenCell const& cell : row)
      text += cell.text == " " && (text.empty() || text.back() == ' ') ? "" : cell.text;
    if (std::ranges::count_if(text, [](unsigned char c) { return std::isalpha(c) != 0; }) >= 3)
      return text.substr(0, text.find_last_not_of(' ') + 1);
  }
  return {};
}

std::string html_file_of(int number) { return fmt::format("{:X}.html", number); }

std::string html_style() {
  std::string style(fixed_style);
  for (int colour = 0; colour < 8; ++colour) {
    style += fmt::format(
        ".f{0} {{ color: #{1:x}{2:x}{3:x}; }} .b{0} {{ background: #{1:x}{2:x}{3:x}; }}\n", colour,
        15 * (colour & 1), 15 * (colour >> 1 & 1), 15 * (colour >> 2));
  }
  for (int blocks = 1; blocks < 64; ++blocks) {
    std::array<char const*, 6> images{};
    for (int block = 0; block < 6; ++block)
      images[block] =
          (blocks >> block & 1) != 0 ? "linear-gradient(currentColor, currentColor)" : "none";
    style += fmt::format(".m{} {{ background-image: {}; }}\n", blocks, fmt::join(images, ", "));
  }
  return style;
}

std::string html_index(PagesByNumber const& pages) {
  std::string table =
      "<table>\n<tr><th>Page<th>Versions<th>Copies<th>CRCs passed<th>CRCs failed<th>Title\n";
  for (auto const& [number, versions] : pages) {
    std::int64_t copies = 0;
    for (auto const& version : versions) copies += version.copies;
    table += fmt::format(
        "<tr><td>{}<td>{}<td>{}<td>{}<td>{}<td>{}\n", link_to(number), versions.size(), copies,
        std::ranges::count(versions, teletext::Crc::passed, &teletext::Page::crc),
        std::ranges::count(versions, teletext::Crc::failed, &teletext::Page::crc),
        escaped(title_of(*std::ranges::max_element(versions, {}, &teletext::Page::copies))));
  }
  return document("Teletext pages", table + "</table>\n");
}

std::string html_page(PagesByNumber const& pages, int number) {
  auto const own = pages.find(number), next = std::next(own);
  auto body = fmt::format("<nav><a href=\"{}\">Index</a> {} {}</nav>\n", html_index_file,
                          own != pages.begin() ? link_to(std::prev(own)->first) : "",
                          next != pages.end() ? link_to(next->first) : "");
  for (auto const& version : own->second) {
    body += fmt::format(
        "<figure>\n<section class=\"screen\">\n{}</section>\n"
        "<figcaption>Subcode {:04X}; copies: {}; CRC: {}</figcaption>\n</figure>\n",
        html_of(screen_of(version.packets)), version.subcode, version.copies,
        to_string(version.crc));
  }
  return document(fmt::format("Page {:X}", number), body);
}

}  // namespace kernos::io
