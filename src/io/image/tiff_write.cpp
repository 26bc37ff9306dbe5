#include "io/base/parallel.hpp"
#include "io/image/image_writers.hpp"
#include "io/image/tiff_description.hpp"

namespace kernos::io {
namespace {

class StackWriter {
 public:
  StackWriter(PendingFile const& file, Description about, ScalarType type)
      : about_(std::move(about)),
        type_(type),
        shape_(shape_of(about_)),
        height_(shape_[shape_.size() - 2]),
        tiff_(file, bytes_of(type, shape_), shape_.size() == 3 ? shape_[0] : 1) {
    bool const is_ome = extension_of(file.target().stem()) == ".ome";
    tiff_.set(TIFFTAG_IMAGEDESCRIPTION,
              (is_ome ? ome_xml_for(about_, type) : description_for(about_)).c_str());
  }

  void append(Array const& values) {
    std::int64_t const row_bytes = shape_.back() * static_cast<std::int64_t>(size_of(type_));
    for (std::int64_t row = 0, rows = values.size() / shape_.back(); row < rows;) {
      if (!page_) page_.emplace(tiff_, type_, Shape{1, height_, shape_.back()}, host_threads());
      std::int64_t const taken = std::min(rows - row, height_ - done_ % height_);
      page_->append(values.data() + row * row_bytes, taken);
      row += taken;
      if ((done_ += taken) % height_ != 0) continue;
      set_resolution();
      page_->finish();
      page_.reset();
    }
  }

 private:
  void set_resolution() const {
    auto const size = voxel_size_of(about_);
    auto const& given = about_.place.resolution;
    if (size.empty() && !given) return;
    Resolution const dots = size.empty() ? given.value_or(Resolution{})
                                         : Resolution{1 / size.back(), 1 / size[size.size() - 2]};
    tiff_.set(TIFFTAG_XRESOLUTION, dots.x);
    tiff_.set(TIFFTAG_YRESOLUTION, dots.y);
    tiff_.set(TIFFTAG_RESOLUTIONUNIT, !size.empty() ? RESUNIT_NONE
                                      : dots.metric ? RESUNIT_CENTIMETER
                                                    : RESUNIT_INCH);
  }

  Description about_;
  ScalarType type_;
  Shape shape_;
  std::int64_t height_, done_ = 0;  // rows
  TiffFile tiff_;
  std::optional<PageWriter> page_;
};

}  // namespace

ImageWriter tiff_writer(PendingFile const& file, Description const& about, ScalarType type) {
  auto const writer = std::make_shared<StackWriter>(file, about, type);
  return {[writer](Array const& values) { writer->append(values); }};
}

}  // namespace kernos::io
