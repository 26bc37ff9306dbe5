// The errors of leave-one-out, for one setting or for a sweep.

#include "cli/jobs/interpolate/writers.hpp"
#include "io/table/csv_writer.hpp"

namespace kernos::cli::interpolate {

using detail::row_major_ref;

std::map<std::string, std::vector<double>> by_figure(std::vector<PredictionErrors> const& errors) {
  std::map<std::string, std::vector<double>> figures;
  for (auto const& one : errors) {
    figures["rmse"].push_back(one.rmse);
    figures["mae"].push_back(one.mae);
    figures["bias"].push_back(one.bias);
  }
  return figures;
}

void write_sweep(Run& run, Output const& output, Job const& job, IdwSweep const& sweep,
                 std::vector<PredictionErrors> const& errors) {
  auto figures = by_figure(errors);
  std::int64_t const n = std::ssize(errors), powers = std::ssize(sweep.power);
  Shape const shape{job.fields(), std::ssize(sweep.k), powers};
  std::vector<std::int64_t> field, k, count;
  std::vector<double> power;
  for (std::int64_t i = 0; i < n; ++i) {
    field.push_back(i / powers / shape[1]);
    k.push_back(sweep.k[i / powers % shape[1]]);
    power.push_back(sweep.power[i % powers]);
    count.push_back(errors[i].count);
  }
  if (output.is_hdf5()) {
    return run.write_hdf5(output, [&](io::Hdf5 const& group) {
      group.write("sweep/k", sweep.k);
      group.write("sweep/power", sweep.power);
      group.write("sweep/count", row_major_ref(count.data(), shape));
      for (auto const& [name, values] : figures)
        group.write("sweep/" + name, row_major_ref(values.data(), shape));
      group.at("sweep").set("names", field_names(job));
    });
  }

  auto const column = [&](auto const& values) { return row_major_ref(values.data(), {n}); };
  run.timed(Phase::write, [&] {
    io::CsvWriter writer(output.file(), {"field", "k", "power", "rmse", "mae", "bias", "count"}, 1);
    writer.append({{column(field), job.sources.fields},
                   {column(k)},
                   {column(power)},
                   {column(figures["rmse"])},
                   {column(figures["mae"])},
                   {column(figures["bias"])},
                   {column(count)}});
    writer.finish();
  });
}

}  // namespace kernos::cli::interpolate
