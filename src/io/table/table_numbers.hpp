#pragma once

// Numbers as people and spreadsheets spell them.

#include <optional>
#include <string_view>

namespace kernos::io {

/// Blank, or a word such as NA.
bool is_missing(std::string_view cell);

/// What a spreadsheet writes for a failed formula, such as #DIV/0!. It starts no comment.
bool is_failed_cell(std::string_view cell);
bool starts_with_failed_cell(std::string_view text);

struct Spelling {
  double value = 0;
  char decimal = 0, grouping = 0;  // the marks that it has
  bool doubtful = false;           // as in 1,234, whose mark is taken as the decimal one
  std::string_view currency = {};  // its sign, if it has one
};

/// None unless the cell is a number. It may have a decimal comma, marks between thousands, and a
/// currency's sign.
std::optional<Spelling> read_spelling(std::string_view cell);

/// What a file's plain cases show of its comma and its point, which settles the doubtful ones.
class NumberStyle {
 public:
  void learn(Spelling const& number);
  /// None if the file leaves it in doubt.
  std::optional<double> value_of(Spelling const& number) const;
  bool point_is_decimal() const { return point_.decimal || !(point_.grouping || comma_.decimal); }
  /// Whether it has numbers such as 1.234, and none that shows what a point means.
  bool point_is_assumed() const { return point_.doubtful && !point_.decimal && point_is_decimal(); }

 private:
  struct Uses {
    bool decimal = false, grouping = false, doubtful = false;
  };
  Uses comma_, point_;
};

}  // namespace kernos::io
