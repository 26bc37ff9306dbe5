/// \file
/// The C interface, for C99 and later. Link `Kernos::c`. Shapes and options are those of the C++
/// calls. Every call blocks, and none prints or exits.
///
/// A call that makes an object leaves a null pointer if it fails. An object serves one call at a
/// time, on the device of the arrays that it was made from. Freeing a null pointer does nothing.

#ifndef KERNOS_KERNOS_H
#define KERNOS_KERNOS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */

/// The status that a call returns.
enum {
  KERNOS_OK,            ///< The call succeeded.
  KERNOS_OPTION_ERROR,  ///< An option is unknown, is out of range, or contradicts another.
  KERNOS_DATA_ERROR,    ///< An array has the wrong shape or unusable values.
  KERNOS_FAILURE,       ///< Anything else, such as a call out of order.
  KERNOS_FILE_ERROR,    ///< A file cannot be read or written, or breaks its format.
  KERNOS_MEMORY_ERROR   ///< The host or the GPU has too little memory.
};
/// The type of an array's elements.
enum {
  KERNOS_UINT8,
  KERNOS_INT8,
  KERNOS_UINT16,
  KERNOS_INT16,
  KERNOS_UINT32,
  KERNOS_INT32,
  KERNOS_UINT64,
  KERNOS_INT64,
  KERNOS_FLOAT32,
  KERNOS_FLOAT64
};
/// The device that holds an array. A call runs where its arrays are, and they must all be in one
/// place.
enum { KERNOS_HOST, KERNOS_CUDA, KERNOS_HIP };

/// Describes the caller's memory.
typedef struct kernos_array {
  void* data;         ///< The first element.
  int type,           ///< The elements' type, such as `KERNOS_FLOAT32`.
      device,         ///< Where they lie, such as `KERNOS_HOST`.
      rank;           ///< The number of axes, up to 4.
  int64_t extent[4];  ///< The length of each axis.
  /// The step along each axis, in elements. All zeros mean adjacent elements, with the last index
  /// fastest.
  int64_t stride[4];
} kernos_array;

/// Starts Kokkos, unless the program has.
int kernos_initialize(void);
/// Ends Kokkos, if kernos_initialize() started it. It fails while an object of Kernos's lives.
int kernos_finalize(void);
/// Returns the message of this thread's last failure, which is valid until its next.
char const* kernos_last_error(void);
/// Returns the version of the linked library.
char const* kernos_version(void);

/// Options by name. They begin as `{0}`, and a null pointer stands for the defaults. The call that
/// is given them checks their names and values. A copy of the struct shares the list with its
/// original.
typedef struct kernos_options {
  void* list;  ///< For the library's own use.
} kernos_options;

/// Sets an integer, or a flag as 0 or 1.
int kernos_set_integer(kernos_options* options, char const* name, int64_t value);
/// Sets a real number.
int kernos_set_real(kernos_options* options, char const* name, double value);
/// Sets a choice such as "binary", or any value as the command takes it.
int kernos_set_text(kernos_options* options, char const* name, char const* value);
/// Sets a list of `count` numbers.
int kernos_set_list(kernos_options* options, char const* name, double const* values, int64_t count);
/// Frees the list, and leaves the options as they began.
void kernos_options_free(kernos_options* options);

/// Labels an image, as kernos::label() does, with kernos::LabelOptions. `count` may be null.
int kernos_label(kernos_array const* image, kernos_array const* labels, int64_t* count,
                 kernos_options const* options);

/// The regions of an image, and the memory to find them in, as in kernos::Components.
typedef struct kernos_components kernos_components;

/// Makes an object without regions.
int kernos_components_create(kernos_components** components);
/// Finds the components of an image on any device, with kernos::LabelOptions. The object keeps its
/// memory for the next image there.
int kernos_components_find(kernos_components* components, kernos_array const* image, int64_t* count,
                           kernos_options const* options);
/// Finds the components, where a pixel is missing if it is not 0 in `missing`.
int kernos_components_find_masked(kernos_components* components, kernos_array const* image,
                                  kernos_array const* missing, int64_t* count,
                                  kernos_options const* options);
/// Finds the components, with thresholds for each pixel. Either `above` or `below` may be null, and
/// their axes of length 1 are repeated.
int kernos_components_find_within(kernos_components* components, kernos_array const* image,
                                  kernos_array const* above, kernos_array const* below,
                                  int64_t* count, kernos_options const* options);
/// Gives the threshold that the option `otsu` chose in the last find, or else NaN.
int kernos_components_otsu_threshold(kernos_components const* components, double* threshold);
/// Takes each number above 0 in `labels` for a region, in place of a find. It takes
/// kernos::RegionOptions.
int kernos_components_assign(kernos_components* components, kernos_array const* labels,
                             int64_t* count, kernos_options const* options);
/// Writes each pixel's label.
int kernos_components_paint(kernos_components* components, kernos_array const* labels);
/// Measures the regions, with kernos::MeasureOptions. `image` adds the column `value`, and
/// `intensity` adds its own columns; either may be null. `intensity` may have a last axis of
/// channels.
int kernos_components_measure(kernos_components* components, kernos_array const* image,
                              kernos_array const* intensity, kernos_options const* options);
/// Measures the regions, where `weight` has each pixel's own area or volume.
int kernos_components_measure_weighted(kernos_components* components, kernos_array const* image,
                                       kernos_array const* intensity, kernos_array const* weight,
                                       kernos_options const* options);
/// Measures the pairs of regions that touch. The columns are then `label` [count, 2], `faces` and
/// `area`.
int kernos_components_contacts(kernos_components* components, int64_t* count,
                               kernos_options const* options);
/// Copies a column of the last measurement, such as `area` [count] or `centroid` [count, axes].
int kernos_components_column(kernos_components* components, char const* name,
                             kernos_array const* values);
/// Frees the object.
void kernos_components_free(kernos_components* components);

/// Follows regions from step to step, as kernos::Tracker does. It serves any device.
typedef struct kernos_tracker kernos_tracker;

/// Makes a tracker, with kernos::TrackOptions.
int kernos_tracker_create(kernos_tracker** tracker, kernos_options const* options);
/// Takes the labels of the last step, or null before the first, and those of the next.
int kernos_tracker_advance(kernos_tracker* tracker, kernos_array const* before,
                           kernos_array const* after);
/// Writes each cell's track, for any part of the last step's labels. The tracks may replace them.
int kernos_tracker_paint(kernos_tracker const* tracker, kernos_array const* labels,
                         kernos_array const* tracks);
/// Gives the number of rows in one of the tables of kernos_tracker_table().
int kernos_tracker_rows(kernos_tracker const* tracker, char const* name, int64_t* rows);
/// Copies one of the last step's tables, as int64 on the host. "regions" [rows, 2] has the label
/// and the track. "events" [rows, 3] has the kind, the track and the other track. "overlaps"
/// [rows, 3] has the label before, the label after and the number of cells.
int kernos_tracker_table(kernos_tracker const* tracker, char const* name,
                         kernos_array const* values);
/// Frees the tracker.
void kernos_tracker_free(kernos_tracker* tracker);
/// The kind of an event, as in kernos::TrackEventKind.
enum { KERNOS_BIRTH, KERNOS_DEATH, KERNOS_SPLIT, KERNOS_MERGE };

/// Interpolates from points to targets, in the shapes of kernos::interpolate_idw(). It takes
/// kernos::InterpolateOptions, `method` (idw, linear or majority), and `sphere_radius` or
/// `boxsize`.
int kernos_interpolate(kernos_array const* points, kernos_array const* values,
                       kernos_array const* targets, kernos_array const* result,
                       kernos_options const* options);
/// Interpolates onto a grid, with the options of kernos_interpolate(). `origin` and `step` have x,
/// y and in 3D z, in host memory. `result` is [ny, nx] or [nz, ny, nx], with a first axis of fields
/// if there are several.
int kernos_interpolate_grid(kernos_array const* points, kernos_array const* values,
                            double const* origin, double const* step, kernos_array const* result,
                            kernos_options const* options);

/// Sources prepared for many searches, as in kernos::NeighborIndex.
typedef struct kernos_index kernos_index;

/// Indexes points [n, 2 or 3]. It takes the option `sphere_radius` or `boxsize`.
int kernos_index_create(kernos_array const* points, kernos_index** index,
                        kernos_options const* options);
/// Indexes the cells of a grid of 2 or 3 axes. `origin`, `step` and `size` have x, y and in 3D z,
/// in host memory.
int kernos_index_create_grid(int axes, double const* origin, double const* step,
                             int64_t const* size, int device, kernos_index** index,
                             kernos_options const* options);
/// Lists each target's neighbours, with kernos::NeighborOptions. `neighbors` and `dist2` are
/// [targets, k].
int kernos_index_query(kernos_index const* index, kernos_array const* targets,
                       kernos_array const* neighbors, kernos_array const* dist2,
                       kernos_options const* options);
/// Counts the sources within a radius of each target. It fills `offsets` [targets + 1] and `total`,
/// for kernos_index_list_within().
int kernos_index_count_within(kernos_index const* index, kernos_array const* targets, double radius,
                              kernos_array const* offsets, int64_t* total);
/// Lists the sources that were counted. `neighbors` and `dist2`, which may be null, are [total].
/// Target t has the entries from `offsets[t]` up to `offsets[t + 1]`, in the order of their
/// indices.
int kernos_index_list_within(kernos_index const* index, kernos_array const* targets, double radius,
                             kernos_array const* offsets, kernos_array const* neighbors,
                             kernos_array const* dist2);
/// Interpolates at targets, with kernos::InterpolateOptions and `method`.
int kernos_index_interpolate(kernos_index const* index, kernos_array const* values,
                             kernos_array const* targets, kernos_array const* result,
                             kernos_options const* options);
/// Interpolates onto a grid, as kernos_interpolate_grid() does.
int kernos_index_interpolate_grid(kernos_index const* index, kernos_array const* values,
                                  double const* origin, double const* step,
                                  kernos_array const* result, kernos_options const* options);
/// Frees the index.
void kernos_index_free(kernos_index* index);

/// Each target's neighbours and weights, as in kernos::Remap. It is made with
/// kernos::InterpolateOptions and `method` (idw or linear), and needs neither the points nor the
/// index afterwards.
typedef struct kernos_remap kernos_remap;

/// Makes a map from points to targets. It also takes `sphere_radius` or `boxsize`.
int kernos_remap_create(kernos_array const* points, kernos_array const* targets,
                        kernos_remap** remap, kernos_options const* options);
/// Makes a map from the sources of an index to targets.
int kernos_index_remap(kernos_index const* index, kernos_array const* targets, kernos_remap** remap,
                       kernos_options const* options);
/// Makes a map from the sources of an index to the cells of a grid.
int kernos_index_remap_grid(kernos_index const* index, double const* origin, double const* step,
                            int64_t const* size, kernos_remap** remap,
                            kernos_options const* options);
/// Maps `values` [sources] to `result` [targets], or [sources, fields] to [fields, targets].
int kernos_remap_apply(kernos_remap* remap, kernos_array const* values, kernos_array const* result);
/// Frees the map.
void kernos_remap_free(kernos_remap* remap);

/// Finds the best patterns for each query, as kernos::match() does, with kernos::MatchOptions.
int kernos_match(kernos_array const* patterns, kernos_array const* queries,
                 kernos_array const* index, kernos_array const* distance,
                 kernos_options const* options);

/// Patterns prepared for many calls, as in kernos::Matcher.
typedef struct kernos_matcher kernos_matcher;

/// Prepares `patterns` [n, width], with kernos::MatchOptions.
int kernos_matcher_create(kernos_array const* patterns, kernos_matcher** matcher,
                          kernos_options const* options);
/// Finds the best patterns for each query.
int kernos_matcher_match(kernos_matcher const* matcher, kernos_array const* queries,
                         kernos_array const* index, kernos_array const* distance);
/// Frees the matcher.
void kernos_matcher_free(kernos_matcher* matcher);

/// A random forest. It predicts on any device, and keeps its layout for each.
typedef struct kernos_forest kernos_forest;

/// Grows a forest, with kernos::ForestOptions. Where an option is a count or a share, an integer is
/// a count and a real number is a share. `sample_weight` may be null. In regression, `targets` may
/// be [rows, outputs].
int kernos_forest_fit(kernos_array const* table, kernos_array const* targets,
                      kernos_array const* sample_weight, kernos_forest** forest,
                      kernos_options const* options);
/// Reads a model file, which any interface may have written.
int kernos_forest_load(char const* file, kernos_forest** forest);
/// Writes a model file, which every interface reads.
int kernos_forest_save(kernos_forest const* forest, char const* file);
/// Writes a model for other programs, by the file's extension: .onnx, or .tl for Treelite.
int kernos_forest_export(kernos_forest const* forest, char const* file);
/// Predicts each row. `probability` may be null, and its columns are the classes in rising order.
int kernos_forest_predict(kernos_forest* forest, kernos_array const* table,
                          kernos_array const* prediction, kernos_array const* probability);
/// Writes the standard deviation over the trees as [rows], or that of each probability as
/// [rows, classes].
int kernos_forest_spread(kernos_forest* forest, kernos_array const* table,
                         kernos_array const* spread);
/// Writes quantiles of the targets. `quantiles` has `count` numbers from 0 to 1, on the host.
/// `result` is [rows, count], or with several outputs [rows, outputs, count].
int kernos_forest_predict_quantiles(kernos_forest* forest, kernos_array const* table,
                                    double const* quantiles, int64_t count,
                                    kernos_array const* result);
/// Returns the columns of a prediction: 1, unless a regression has several.
int64_t kernos_forest_outputs(kernos_forest const* forest);
/// Returns the columns that a table must have.
int64_t kernos_forest_features(kernos_forest const* forest);
/// Returns the number of classes, which is 0 in regression.
int64_t kernos_forest_classes(kernos_forest const* forest);
/// Returns the name of a column, counted from 0, or "" if it has none.
char const* kernos_forest_feature_name(kernos_forest const* forest, int64_t feature);
/// Returns the name of a class as it is predicted, or "" if it has none.
char const* kernos_forest_class_name(kernos_forest const* forest, int64_t predicted);
/// Returns the number that stands for a text in that column. If the fit never saw the text, that is
/// NaN, which means missing.
double kernos_forest_level(kernos_forest const* forest, int64_t feature, char const* text);
/// Frees the forest.
void kernos_forest_free(kernos_forest* forest);

/// COMMIT's matrix A, as in kernos::commit::Operator.
typedef struct kernos_operator kernos_operator;

/// The members of kernos::commit::OperatorArrays, with null for an array that is left out.
typedef struct kernos_operator_arrays {
  int64_t streamlines,                ///< The number of streamlines.
      voxels;                         ///< The number of voxels.
  kernos_array const *ic_streamline,  ///< [segments]
      *ic_voxel,                      ///< [segments]
      *ic_direction,                  ///< [segments]
      *ic_length,                     ///< [segments]
      *ic_tables;                     ///< [tables, directions, samples]
  kernos_array const *ec_voxel,       ///< [entries]
      *ec_direction,                  ///< [entries]
      *ec_tables,                     ///< [tables, directions, samples]
      *iso_voxel,                     ///< [entries]
      *iso_tables,                    ///< [tables, samples]
      *position;                      ///< [voxels, 3]
} kernos_operator_arrays;

/// Builds the matrix.
int kernos_operator_create(kernos_operator_arrays const* arrays, kernos_operator** a);
/// Returns the number of rows.
int64_t kernos_operator_rows(kernos_operator const* a);
/// Returns the number of columns.
int64_t kernos_operator_columns(kernos_operator const* a);
/// Computes y = A x.
int kernos_operator_apply(kernos_operator const* a, kernos_array const* x, kernos_array const* y);
/// Computes x = A' y.
int kernos_operator_apply_transpose(kernos_operator const* a, kernos_array const* y,
                                    kernos_array const* x);
/// Fits x to y, with kernos::commit::SolverOptions. `confidence` may be null.
int kernos_operator_solve(kernos_operator const* a, kernos_array const* y,
                          kernos_array const* confidence, kernos_array const* x,
                          kernos_options const* options);
/// Frees the matrix.
void kernos_operator_free(kernos_operator* a);

/* NOLINTEND(modernize-use-using) */

#ifdef __cplusplus
}
#endif

#endif
