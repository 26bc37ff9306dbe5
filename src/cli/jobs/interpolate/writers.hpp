#pragma once

#include "cli/jobs/interpolate/job.hpp"

namespace kernos::cli::interpolate {

/// Throws if the output cannot take the job's result.
void check_output(Output const& output, Job const& job);

/// Computes the result, and writes it in the format that the output's extension names.
void write_result(Run& run, Output const& output, Job const& job, Strips& strips);

/// `errors` is [field, k, power].
void write_sweep(Run& run, Output const& output, Job const& job, IdwSweep const& sweep,
                 std::vector<PredictionErrors> const& errors);

/// rmse, mae and bias, each as a list.
std::map<std::string, std::vector<double>> by_figure(std::vector<PredictionErrors> const& errors);

/// Joined by commas.
std::string field_names(Job const& job);

}  // namespace kernos::cli::interpolate
