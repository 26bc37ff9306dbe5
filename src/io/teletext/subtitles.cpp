#include "io/teletext/subtitles.hpp"

#include <cmath>

#include <fmt/format.h>

#include "io/base/names.hpp"

namespace kernos::io {
namespace {

std::string time_of(double seconds) {
  std::int64_t const ms = std::llround(1000 * seconds);
  return fmt::format("{:02}:{:02}:{:02},{:03}", ms / 3600000, ms / 60000 % 60, ms / 1000 % 60,
                     ms % 1000);
}

/// Players take "<" for a tag and "-->" for a time, and SubRip has no escapes.
std::string words_of(std::array<ScreenCell, screen_columns> const& row) {
  std::string text;
  for (ScreenCell const& cell : row) {
    if (cell.text != " " || (!text.empty() && text.back() != ' ')) text += cell.text;
  }
  return replaced(replaced(text.substr(0, text.find_last_not_of(' ') + 1), "<", "‹"), ">", "›");
}

}  // namespace

void Subtitles::show(double seconds, Screen const& screen, bool erase) {
  std::string text;
  for (int row = 1; row < 24; ++row) {
    if (auto const words = words_of(screen[row]); erase || !words.empty()) rows_[row] = words;
    if (!rows_[row].empty()) text += rows_[row] + "\n";
  }
  if (text == shown_) return;
  close(seconds);
  shown_ = text;
  since_ = seconds;
}

void Subtitles::close(double seconds) {
  if (!shown_.empty())
    file_ +=
        fmt::format("{}\n{} --> {}\n{}\n", ++count_, time_of(since_), time_of(seconds), shown_);
  shown_.clear();
}

std::string Subtitles::finish(double seconds) {
  close(seconds);
  return file_;
}

}  // namespace kernos::io
