#pragma once

// The output folder of a fit: claimed before the work, and written after it.

#include "cli/jobs/commit/solving.hpp"

namespace kernos::cli::tracts {

class Results {
 public:
  void declare(Options& options);
  bool filters() const { return filter_; }

  void claim(Run& run, Source const& source, Solving const& solving, bool has_confidence,
             Notes& notes);
  /// Writes the files, and fills in the report and the summary.
  void write(Run& run, Source const& source, Solving const& solving, io::ImageHeader const& image,
             std::vector<std::uint32_t> const& voxels, std::vector<commit::Fit> const& fits) const;

  std::string folder;
  commit::MapOptions maps;

 private:
  enum class Statistic { sum, mean, median, min, max, all };
  using Files = std::map<std::string, Output*>;  // of one lambda, by name

  /// One for each streamline; the sum for `all`.
  std::vector<double> weights_of(commit::Fit const& fit) const;
  void write_filtered(Files const& files, Source const& source,
                      std::vector<double> const& weights) const;

  Statistic statistic_ = Statistic::sum;
  bool filter_ = false;
  double min_weight_ = 0;
  std::vector<Files> files_;
  Output* sweep_ = nullptr;
};

}  // namespace kernos::cli::tracts
