#include "cli/jobs/label/files.hpp"

#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/image/image_formats.hpp"
#include "io/plot/picture.hpp"
#include "io/table/csv_writer.hpp"

namespace kernos::cli::label {
namespace {

/// An array with more axes becomes a column for each entry of a row, such as bbox_min_0.
std::vector<std::string> headings_of(Table const& table) {
  std::vector<std::string> names{"label"};
  for (auto const& [name, array] : table) {
    auto const whole = array.ref();
    for (std::int64_t entry = 0; entry < whole.stride[0]; ++entry) {
      auto& heading = names.emplace_back(name);
      for (int axis = 1; axis < whole.rank; ++axis)
        heading += concat("_", entry / whole.stride[axis] % whole.extent[axis]);
    }
  }
  return names;
}

/// `all` has a number for each part, and the arrays of one part after another.
void append_parts(io::CsvWriter& writer, Parcel<io::ArrayRef> const& all) {
  std::size_t const width = all.arrays.size() / all.numbers.size();
  for (std::size_t part = 0; part < all.numbers.size(); ++part) {
    auto const arrays = std::span(all.arrays).subspan(part * width, width);
    std::vector<std::int64_t> labels(arrays[0].extent[0]);
    std::iota(labels.begin(), labels.end(), all.numbers[part] + 1);
    std::vector<io::CsvColumn> columns{
        {detail::row_major_ref(labels.data(), {std::ssize(labels)})}};
    for (auto const& whole : arrays) {
      for (std::int64_t entry = 0; entry < whole.stride[0]; ++entry) {
        auto column = whole;
        column.rank = 1;
        column.data = static_cast<std::byte*>(whole.data) + entry * size_of(whole.type);
        columns.push_back({column});
      }
    }
    writer.append(columns);
  }
}

}  // namespace

io::StoredImage read_labels(std::string const& name) {
  auto const location = io::Location::parse(name);
  if (!location.is_hdf5()) return io::read_image(name);
  auto const named = io::Hdf5::open(location);
  bool const is_result = !named.is_dataset() && named.has("labels");
  return io::read_image(is_result ? named.at("labels").name() : name);
}

io::StoredImage labels_for(Output const& output, io::StoredImage const& image,
                           io::ScalarType type) {
  auto const extension = io::extension_of(output.location().file);
  bool const reversed = io::is_nifti(extension) || (extension == ".npy" && image.reversed);
  auto shape = image.shape();
  if (reversed) std::ranges::reverse(shape);
  return {io::Array(type, shape), reversed, image.geometry};
}

void write_labels(Run& run, Output const& output, io::StoredImage const& labels, std::int64_t count,
                  Table const& table) {
  if (output.is_hdf5()) {
    run.write_hdf5(output, [&](io::Hdf5 const& group) {
      io::write_image(group, "labels", labels).set("count", count);
      if (table.empty()) return;
      auto const stats = group.create_group("stats");
      for (auto const& [name, array] : table) stats.write(name, array.ref());
    });
    return;
  }
  run.timed(Phase::write, [&] {
    if (io::extension_of(output.location().file) == ".png")
      return io::write_label_picture(output.file(), labels.ref());
    io::write_image(output.file(), labels, run.file_threads());
  });
}

void write_csv(Run& run, Output const& output, std::vector<TablePart> const& parts) {
  Parcel<io::ArrayRef> own;
  for (auto const& [labels_before, table] : parts) {
    own.numbers.push_back(labels_before);
    for (auto const& column : table) own.arrays.push_back(column.second.ref());
  }
  run.timed(Phase::write, [&] {
    if (!run.leads()) return receive_in_turn(run.ranks(), own, {});
    io::CsvWriter writer(output.file(), headings_of(parts.front().table), run.file_threads());
    append_parts(writer, own);
    receive_in_turn(run.ranks(), own, [&](Parcel<io::Array>& parcel) {
      Parcel<io::ArrayRef> theirs{parcel.numbers, {}};
      for (auto const& array : parcel.arrays) theirs.arrays.push_back(array.ref());
      append_parts(writer, theirs);
    });
    writer.finish();
  });
}

void write_slabs(Run& run, runtime::Slabs& slabs, io::ImageDataset const& image,
                 Output const* labels, io::ScalarType type, Output const* csv) {
  auto const load = [&](std::int64_t slab) {
    return run.timed(Phase::compute, [&] { return slabs.load(slab); });
  };
  auto const write = [](Blocks const& blocks, std::string const& name, std::int64_t first,
                        io::Array const& array) {
    io::Shape start(array.shape().size());
    start[0] = first;
    blocks.write(name, start, array.ref());
  };
  std::vector<TablePart> parts;  // kept only for a CSV file
  parts.push_back(load(0));
  auto const each_slab = [&](Blocks const* blocks) {
    for (std::int64_t slab = 0; slab < slabs.size(); ++slab) {
      if (csv == nullptr && slab > 0) parts.clear();
      if (slab > 0) parts.push_back(load(slab));
      if (blocks == nullptr) continue;
      write(*blocks, "labels", slabs.planes_of(slab).begin,
            run.timed(Phase::compute, [&] { return slabs.paint(type); }));
      for (auto const& [name, array] : parts.back().table)
        write(*blocks, "stats/" + name, parts.back().labels_before, array);
    }
  };
  auto const lay_out = [&](io::Hdf5 const& group) {
    auto const dataset = group.create_dataset("labels", type, image.shape);
    io::write_geometry(dataset, image.geometry);
    dataset.set("count", slabs.count());
    for (auto const& [name, array] : parts.front().table) {
      io::Shape shape = array.shape();
      shape[0] = slabs.count();
      group.create_dataset("stats/" + name, array.type(), shape);
    }
  };
  if (labels != nullptr) {
    run.write_hdf5(*labels, lay_out, [&](Blocks const& blocks) { each_slab(&blocks); });
  } else {
    each_slab(nullptr);
  }
  if (csv != nullptr) write_csv(run, *csv, parts);
}

std::string describe_faults(LabelFaults const& faults, io::Shape const& shape) {
  io::Shape place(shape.size());
  auto rest = faults.first_wrong;
  for (auto axis = shape.size(); axis-- > 0; rest /= shape[axis]) place[axis] = rest % shape[axis];
  std::vector<std::string> kinds;
  for (auto const& [kind, count] :
       {std::pair("neighbours that belong together but differ, from both sides",
                  faults.split_pairs),
        {"labels on several components", faults.merged_labels},
        {"pixels with the wrong background", faults.wrong_background},
        {"labels out of order or after a gap", faults.misnumbered_labels}}) {
    if (count > 0) kinds.push_back(concat(kind, ": ", count));
  }
  return fmt::format("the labels are wrong, first at ({}); {}", fmt::join(place, ", "),
                     fmt::join(kinds, "; "));
}

}  // namespace kernos::cli::label
