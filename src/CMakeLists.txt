file(READ cmake/config.hpp.in config)
string(CONFIGURE "${config}" config @ONLY)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/include/kernos/config.hpp CONTENT "${config}")

add_library(kernos
  core/arrays/array.cpp core/arrays/packing.cpp core/arrays/transfer.cpp core/arrays/workspace.cpp
  core/calling_thread.cpp core/check.cpp core/floating_point.cpp
  core/options.cpp core/affine.cpp core/parallel/radix_sort.cpp core/value.cpp
  core/ranks/agree.cpp core/ranks/exchange.cpp core/ranks/ranks.cpp core/start.cpp core/version.cpp
  label/adjacency.cpp label/boundaries.cpp label/columns.cpp label/given_labels.cpp label/paint_values.cpp
  label/tabulate.cpp label/thresholds.cpp label/unwrap.cpp label/weighted_sums.cpp
  label/blocks/given_rows.cpp label/blocks/halos.cpp label/blocks/holes.cpp
  label/extents.cpp label/fill_holes.cpp label/find_faults.cpp label/frame.cpp label/intensity.cpp
  label/label.cpp label/link_runs.cpp label/moments.cpp label/number_runs.cpp label/pack.cpp
  label/paint.cpp label/rank_components.cpp label/select_components.cpp
  label/wraps.cpp label/options.cpp
  label/blocks/block_labeller.cpp label/blocks/block_steps.cpp label/blocks/block_tables.cpp
  label/blocks/layout.cpp label/blocks/links.cpp label/blocks/merge_tree.cpp label/blocks/numbering.cpp
  label/blocks/seams.cpp label/blocks/shared_parts.cpp label/tracking/overlaps.cpp label/tracking/tracker.cpp
  interpolate/send_lists.cpp interpolate/kd_partition.cpp interpolate/partitioned_sources.cpp
  interpolate/errors.cpp interpolate/interpolate.cpp interpolate/morton.cpp interpolate/nearest_cells.cpp
  interpolate/fields.cpp interpolate/longer_lists.cpp interpolate/problem.cpp interpolate/walk_in_sub_groups.cpp
  interpolate/search_brute_force.cpp interpolate/search_raster.cpp interpolate/search_stencils.cpp
  interpolate/search_tiles.cpp interpolate/search_walks.cpp interpolate/solve.cpp
  interpolate/targets.cpp interpolate/tree.cpp interpolate/weights.cpp interpolate/grids.cpp
  interpolate/batches.cpp interpolate/linear.cpp interpolate/partitioned_remap.cpp interpolate/within.cpp
  interpolate/search_points.cpp interpolate/weight_table.cpp interpolate/apply_table.cpp
  match/build_bvh.cpp match/clear_lanes.cpp match/measure_all.cpp match/clear_queries.cpp match/duplicates.cpp match/filter.cpp
  match/find_nearest.cpp match/frame.cpp match/match.cpp match/refine.cpp match/rounding.cpp
  match/search_bvh.cpp match/searcher.cpp
  teletext/adaptive/decode.cpp teletext/adaptive/engine.cpp teletext/adaptive/fit.cpp
  teletext/adaptive/lock.cpp teletext/compatible/engine.cpp teletext/compatible/front_end.cpp
  teletext/compatible/plan.cpp teletext/deconvolve.cpp teletext/pages/leaders.cpp teletext/pages/select.cpp
  teletext/pages/squasher.cpp teletext/pages/text_model.cpp teletext/pages/transmission.cpp
  teletext/pages/versions.cpp teletext/pages/vote_compatible.cpp
  teletext/pages/errors.cpp teletext/pages/figures.cpp teletext/pages/piece_index.cpp
  teletext/pages/row_coding.cpp teletext/pages/sent_versions.cpp teletext/pages/short_rows.cpp
  teletext/display/character_sets.cpp teletext/display/recordings.cpp teletext/display/screen.cpp
  teletext/display/stream_clock.cpp teletext/display/subtitles.cpp
  teletext/pages/vote_packet.cpp teletext/pages/vote_page.cpp
  teletext/simulate/recorder.cpp teletext/simulate/service.cpp teletext/training.cpp
  teletext/cards.cpp teletext/find_card.cpp teletext/pages/streams.cpp teletext/simulate/capture.cpp
  forest/bins.cpp forest/collect_trees.cpp forest/evaluate.cpp forest/fit.cpp forest/large_nodes.cpp
  forest/layout.cpp forest/model.cpp forest/options.cpp forest/predict.cpp forest/subtrees.cpp
  forest/on_ranks.cpp forest/scheduling.cpp forest/training.cpp forest/levels.cpp forest/draw_samples.cpp
  forest/shared_nodes.cpp forest/sparse_columns.cpp forest/quantiles.cpp forest/vector_nodes.cpp
  forest/pruning.cpp forest/out_of_bag_importance.cpp forest/constraints.cpp forest/bin_sample.cpp
  forest/sparse_rows.cpp forest/sparse_vote.cpp forest/narrowing.cpp
  commit/gradients.cpp commit/groups.cpp commit/resample.cpp
)
kernos_describe_build(core/version.cpp)
kernos_install(kernos kernos)
kernos_kernel_settings(kernos)
kernos_precompile(kernos <Kokkos_Core.hpp>)
target_link_libraries(kernos PUBLIC Kokkos::kokkos)

if(Kernos_ENABLE_COMMIT)
  target_sources(kernos PRIVATE
    commit/converged.cpp commit/dictionary.cpp commit/directions.cpp commit/fista.cpp commit/fit.cpp
    commit/loss.cpp commit/operator.cpp commit/options.cpp commit/parts.cpp commit/penalty.cpp
    commit/problem.cpp commit/responses.cpp commit/signal.cpp commit/sparse_product.cpp
    commit/sharing.cpp commit/stages.cpp commit/sweep.cpp commit/trace.cpp
    commit/voxel_partition.cpp commit/dense_product.cpp commit/run_product.cpp
    commit/lambda_path.cpp commit/orientation.cpp commit/parcellation.cpp commit/readings.cpp
    commit/local_columns.cpp commit/restricted.cpp commit/working_set.cpp
    commit/held_out.cpp commit/noise.cpp commit/noise_floor.cpp)
  # Vectorised, the loop over a sparse row of one or two entries is twice as slow.
  set_source_files_properties(commit/sparse_product.cpp PROPERTIES
    COMPILE_OPTIONS -fno-tree-vectorize SKIP_PRECOMPILE_HEADERS ON)
  target_link_libraries(kernos PRIVATE Kokkos::kokkoskernels)
endif()

if(Kernos_ENABLE_MPI)
  add_library(kernos_mpi mpi/calls.cpp mpi/mpi_ranks.cpp)
  kernos_install(kernos_mpi mpi)
  kernos_kernel_settings(kernos_mpi)
  target_link_libraries(kernos_mpi PUBLIC kernos MPI::MPI_CXX)
endif()
if(Kernos_ENABLE_IO)
  find_package(fmt 8 REQUIRED)
  add_subdirectory(io)
endif()
if(Kernos_ENABLE_COMMAND OR Kernos_ENABLE_C OR Kernos_ENABLE_PYTHON)
  add_subdirectory(runtime)
endif()
if(Kernos_ENABLE_COMMAND)
  add_subdirectory(cli)
endif()
if(Kernos_ENABLE_C OR Kernos_ENABLE_PYTHON)
  add_subdirectory(bindings)
endif()
