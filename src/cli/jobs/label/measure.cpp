#include "cli/jobs/label/measuring.hpp"

namespace kernos::cli {

namespace label {
namespace {

class Measure : public Command {
 public:
  About about() const override {
    return {
        "measure", "Measure the regions of a 2D or 3D label image, under their own numbers",
        "kernos measure nuclei.tif --intensity dapi.tif --columns usual,perimeter -o nuclei.csv"};
  }

  void declare(Options& options) override {
    options
        .input("labels", labels_name_,
               "In any format that kernos label reads or writes; several need {} in the output")
        .positional()
        .taking(Option::Many::each)
        .required();
    options.output(output_, "The table, as .csv or .h5");
    options.add("contacts", contacts_name_, "Write the pairs of regions that touch, as .csv or .h5")
        .written();
    options.table(reading_);
    options.at("select").shown_as("AXIS=I,...");
    options.table(options_);
    options.rebind("periodic", periodic_).help = periodic_help;
    measuring_.declare(options);
  }

  std::string obstacle_to_ranks() const override {
    return io::is_read_whole(labels_name_) || measuring_.reads_whole()
               ? "PNG and .nii.gz are read whole"
               : "";
  }

  void execute(Run& run) override {
    require<OptionError>(!output_.empty() || !contacts_name_.empty(),
                         "--output is required; see kernos measure --help");
    measuring_.check();
    require<OptionError>(!output_.empty() || !measuring_.is_asked_for(),
                         "there are columns to measure, but no --output for them");
    auto const* const table = output_.empty() ? nullptr : &run.output(output_, {".csv", ".h5"});
    auto const* const contacts = contacts_name_.empty()
                                     ? nullptr
                                     : &run.output(contacts_name_, {".csv", ".h5"}, "--contacts");
    auto const labels = run.timed(Phase::read, [&] { return open_inputs(run); });
    auto const regions = runtime::make_components(run.backend());
    bool const is_alone = run.ranks().size() == 1;
    std::int64_t const count =
        is_alone ? assign(run, labels, *regions) : assign_slab(run, labels, *regions);
    if (table != nullptr) {
      write_table(run, *table, "stats", run.timed(Phase::compute, [&] {
        return is_alone ? measuring_.table_of(run, *regions, {})
                        : table_of_slabs(run, labels.shape()[0], *regions);
      }));
    }
    if (contacts != nullptr) write_contacts(run, *contacts, *regions);

    run.count("pixels", io::product(labels.shape()));
    run.count("count", count);
    run.summarise(
        concat(counted(count, "region"), " in ", counted(labels.shape(), "pixel"), notes_,
               measuring_.notes(),
               count == 1 ? "; if this is a mask, kernos label finds its separate regions" : ""));
  }

 private:
  io::Variable open_inputs(Run& run) {
    auto labels = io::as_image(open_labels(labels_name_, reading_));
    run.also_reads(labels.files);
    notes_ = complete_periodic(periodic_, labels.about, {});
    options_.periodic = flags_of("--periodic", periodic_, labels.shape().size());
    measuring_.open(run, labels, measuring_.opener_like(labels_name_, reading_), {});
    return labels;
  }

  /// The image is let go afterwards, since the regions hold all that is needed of it.
  std::int64_t assign(Run& run, io::Variable const& labels, runtime::Components& regions) const {
    require_memory(concat("measuring ", io::to_string(labels.shape()), " pixels"),
                   io::bytes_of(labels.type, labels.shape()));
    auto const image = run.timed(Phase::read, [&] { return io::read_image(labels); });
    return run.timed(Phase::compute, [&] {
      auto inputs = run.backend().transfers();
      return regions.assign(inputs.in(image.ref()), options_,
                            inputs.in(image.ref_of(image.missing)));
    });
  }

  std::int64_t assign_slab(Run& run, io::Variable const& labels,
                           runtime::Components& regions) const {
    Interval const planes = run.ranks().share().of(labels.shape()[0]);
    io::Shape shape = labels.shape();
    shape[0] = planes.size();
    require_memory(concat("a slab of ", io::to_string(shape), " pixels"),
                   io::bytes_of(labels.type, shape));
    auto const slab = run.timed(Phase::read, [&] { return runtime::read_planes(labels, planes); });
    return run.timed(Phase::compute, [&] {
      auto inputs = run.backend().transfers();
      runtime::BlockArrays missing;
      if (slab.missing.given()) missing = {inputs.in(slab.missing.ref())};
      return regions.assign_blocks(detail::BlockLayout::of_slabs(run.ranks(), shape),
                                   {inputs.in(slab.values.ref())}, options_, missing);
    });
  }

  Table table_of_slabs(Run& run, std::int64_t planes, runtime::Components& regions) const {
    std::vector<io::Array> held;
    auto inputs = run.backend().transfers();
    auto const own = run.timed(Phase::read, [&] {
      return measuring_.images.load(
          runtime::plane_loader(inputs, held, run.ranks().share().of(planes), planes));
    });
    runtime::BlockImages images{.weight = {own.weight}};
    for (auto const& one : own.intensities) images.intensities.push_back({one});
    return gathered_by_label(
        run.ranks(), to_host(run.backend(), regions.measure_blocks(measuring_.request, images)));
  }

  void write_contacts(Run& run, Output const& output, runtime::Components& regions) const {
    Table const table = run.timed(Phase::compute, [&] {
      return to_host(run.backend(), regions.contacts(measuring_.request.options));
    });
    run.count("contacts", table.front().second.shape()[0]);
    write_table(run, output, "contacts", table);
  }

  std::string labels_name_, output_, contacts_name_, notes_;
  io::ReadOptions reading_;
  std::vector<std::int64_t> periodic_;
  RegionOptions options_;
  Measuring measuring_;
};

}  // namespace
}  // namespace label

std::unique_ptr<Command> measure_command() { return std::make_unique<label::Measure>(); }

}  // namespace kernos::cli
