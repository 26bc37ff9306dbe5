#pragma once

#include "io/variable/variable.hpp"
#include "runtime/label.hpp"

namespace kernos::runtime {

/// Named arrays in host memory, in the order that they are written.
using Table = std::vector<std::pair<std::string, Array>>;

Table to_host(Backend const& backend, std::vector<Column> const& columns);

/// The rows of consecutive labels.
struct TablePart {
  std::int64_t labels_before = 0;
  Table table;
};

/// An intensity image as Components::measure() takes it: real numbers with NaN, if it may lack any.
io::Variable as_intensity(io::Variable image);

/// Labels an image with only one slab of it in each rank's memory. All of it is collective.
class Slabs {
 public:
  struct Job {
    LabelOptions options;
    std::optional<Measurement> measurement;
    io::Variable image;
    std::optional<io::Variable> intensity;
    std::int64_t size = 1;  // the slabs of each rank
    std::function<void(std::int64_t slab)> progress = [](std::int64_t) {};

    /// About what labelling it whole takes.
    double bytes() const;
    /// Chooses `size`, so that a slab and its labels take about that many bytes.
    void cut(detail::Ranks& ranks, double slab_bytes);
  };

  /// Makes every pass but the last, which the caller makes through load() and paint().
  Slabs(Backend const& backend, detail::Ranks& ranks, Job job);

  std::int64_t size() const { return job_.size; }
  /// Of the whole image's components.
  std::int64_t count() const { return count_; }
  detail::Interval planes_of(std::int64_t slab) const;
  /// Makes this the present slab, and measures it if the job has statistics.
  TablePart load(std::int64_t slab);
  /// The present slab's labels.
  Array paint(ScalarType type);

 private:
  io::Block planes(io::Variable const& image, std::int64_t slab) const;
  void read(std::int64_t slab);

  Backend const& backend_;
  Job job_;
  detail::Interval own_;
  std::unique_ptr<Components> components_;
  io::Block pixels_;
  Transfers resident_;
  ArrayRef slab_, missing_;
  std::int64_t count_ = 0;
};

}  // namespace kernos::runtime
