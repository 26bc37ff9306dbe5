#pragma once

/// \file
/// Shows teletext as a receiver does, at presentation level 1.5 of ETSI EN 300 706. All of it runs
/// on the host and needs no Kokkos. An object serves one call at a time.

#include <array>
#include <string>

#include <kernos/teletext_squash.hpp>

namespace kernos::teletext {

/// A header has three bits for its language. What they mean depends on where the receiver is sold.
enum class CharacterRegion { western, polish, turkish, balkan, cyrillic, greek, arabic, hebrew };

/// How the receiver is set up.
struct DisplayOptions {
  KERNOS_OPTION(CharacterRegion, region, CharacterRegion::western,
                "The group of character sets, for a service that names none",
                .choices = "western|polish|turkish|balkan|cyrillic|greek|arabic|hebrew");
};

/// How a cell is drawn. A colour is the sum of 1 for red, 2 for green and 4 for blue.
struct CellStyle {
  int colour = 7,         ///< The foreground's colour.
      background = 0;     ///< The background's colour.
  bool tall = false,      ///< It has double height.
      flashing = false,   ///< It flashes.
      concealed = false,  ///< It is hidden until the viewer reveals it.
      boxed = false;      ///< It lies in a box, which is shown over the picture.

  bool operator==(CellStyle const&) const = default;
};

/// One character's place on the screen.
struct Cell {
  std::string text = " ";  ///< One character in UTF-8, perhaps with a combining mark.
  int blocks = 0;          ///< A bit for each of a mosaic's six blocks, from the top left.
  bool separated = false;  ///< Whether those blocks have gaps between them.
  CellStyle style;         ///< How it is drawn.
};

inline constexpr int screen_rows = 25,  ///< The rows of a Screen.
    screen_columns = 40;                ///< The columns of a Screen.

/// A page as a receiver shows it.
struct Screen {
  /// The cells, by row and then by column. A tall cell also covers the one below it, which is
  /// blank.
  std::array<std::array<Cell, screen_columns>, screen_rows> cells;
  /// The Fastext pages: red, green, yellow, cyan, next and index. 0 is none.
  std::array<int, 6> links{};
  /// The set's code in the standard's table 32, such as 0x24 for Russian.
  int character_set = 0;
  /// Whether it is a subtitle or a newsflash, of which only boxed cells are shown.
  bool boxes_only = false;
  /// False if its codes for black text are blanks, as in early services.
  bool has_black = true;
};

/// Returns the screen that a receiver shows for a page. A byte with bad parity is a blank, and so
/// is a row of data. Throws DataError unless the page has whole packets, and OptionError for bad
/// options.
Screen screen_of(Page const& page, DisplayOptions const& options = {});

/// Returns a cell in UTF-8, with Unicode's sextants for the mosaics.
std::string text_of(Cell const& cell);
/// Returns the 25 rows in UTF-8, each ended by a line feed.
std::string text_of(Screen const& screen);

/// Words of one colour.
struct Phrase {
  std::string text;  ///< In UTF-8.
  int colour = 7;    ///< As CellStyle::colour.

  bool operator==(Phrase const&) const = default;
};

/// One subtitle, and when it is shown.
struct Subtitle {
  int page = 0;                            ///< The number of its page.
  std::int64_t begin = 0,                  ///< Where in the stream it appears, in packets.
      end = 0;                             ///< Where it disappears.
  std::vector<std::vector<Phrase>> lines;  ///< The phrases of each line.
};

/// Follows the subtitle pages of a stream, as a receiver would. A call after finish() throws Error.
class SubtitleReader {
 public:
  /// Without `pages`, it follows 888 and those whose headers mark them as subtitles.
  explicit SubtitleReader(std::vector<int> const& pages = {}, DisplayOptions const& options = {});
  SubtitleReader(SubtitleReader&&) noexcept;
  SubtitleReader& operator=(SubtitleReader&&) noexcept;
  ~SubtitleReader();

  /// Adds whole packets, with 42 zeros for each line without one. Throws DataError otherwise.
  void add(std::span<std::uint8_t const> packets);
  /// Ends the stream. The subtitles are in order of page, and then of time.
  std::vector<Subtitle> finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A stretch of a stream that comes from one service on one day.
struct Recording {
  std::int64_t begin = 0,  ///< Where in the stream it begins, in packets.
      end = 0;             ///< Where it ends.
  std::string title;       ///< The headers' text, without page number and clock.
  std::string date;        ///< The date in packet 8/30, as 1996-09-23; or empty.
  int network = 0;         ///< The network's code in packet 8/30, or 0.
};

/// Finds where the service or the date changes in a stream. It keeps 40 bytes for each header. A
/// call after finish() throws Error.
class RecordingFinder {
 public:
  /// Starts an empty stream. Throws OptionError for bad options.
  explicit RecordingFinder(DisplayOptions const& options = {});
  RecordingFinder(RecordingFinder&&) noexcept;
  RecordingFinder& operator=(RecordingFinder&&) noexcept;
  ~RecordingFinder();

  /// Adds whole packets. Throws DataError otherwise.
  void add(std::span<std::uint8_t const> packets);
  /// Ends the stream, which the recordings cover in order.
  std::vector<Recording> finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kernos::teletext
