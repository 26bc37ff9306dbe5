#pragma once

#include <memory>

#include "io/cf/cf.hpp"

namespace kernos::io {

class NetcdfFile;

/// Writes netCDF-4 by the CF conventions, in boxes that come in any order.
class NetcdfWriter {
 public:
  /// Writes the members that can be read at once. The others are for write(), and are deflated if
  /// they hold integers.
  NetcdfWriter(PendingFile const& file, std::vector<cf::Member> const& members);

  /// The values of a box of that member, row-major and of its type.
  void write(std::size_t member, Box const& box, void const* values) const;
  /// Must be called before the file is committed.
  void finish() const;

 private:
  std::shared_ptr<NetcdfFile> file_;
  std::vector<int> variables_;
};

}  // namespace kernos::io
