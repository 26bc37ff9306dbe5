/* The C interface, for C99 and later: link Kernos::c, and see docs/c-and-fortran.md. Shapes and
 * options are those of the C++ calls. Every call blocks, and none prints or exits. */
#ifndef KERNOS_KERNOS_H
#define KERNOS_KERNOS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */

/* Statuses. */
enum { KERNOS_OK, KERNOS_OPTION_ERROR, KERNOS_DATA_ERROR, KERNOS_FAILURE };

/* Types. */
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

/* Devices. A call runs where its arrays are, and they must all be in one place. */
enum { KERNOS_HOST, KERNOS_CUDA, KERNOS_HIP };

typedef struct kernos_array {
  void* data;
  int type, device, rank;
  int64_t extent[4];
  /* In elements. All zeros mean adjacent elements with the last index fastest. */
  int64_t stride[4];
} kernos_array;

/* Starts Kokkos, unless the program has. */
int kernos_initialize(void);
/* Ends Kokkos, if kernos_initialize started it. Fails while a forest or an operator lives. */
int kernos_finalize(void);
/* Of this thread's last failure, until its next. */
char const* kernos_last_error(void);
char const* kernos_version(void);

/* Options begin as a copy of their defaults, since later versions may add members. A null pointer
 * stands for the defaults. */

typedef struct kernos_label_options {
  int connectivity;
  int binary;                   /* join all neighbours that are not background */
  double background, threshold; /* NaN: not given */
  double tolerance;
  int periodic[3];
  int storage_order; /* number the components with the smallest stride fastest */
  int fill_holes, clear_border;
  int64_t min_size, keep_largest;
} kernos_label_options;

kernos_label_options kernos_label_defaults(void);

/* `count` may be null. */
int kernos_label(kernos_array const* image, kernos_array const* labels, int64_t* count,
                 kernos_label_options const* options);

typedef struct kernos_interpolate_options {
  int majority; /* the values are classes, and vote */
  int k, min_count, max_per_quadrant, min_per_quadrant;
  double radius, power, smoothing, nodata;
  double sphere_radius; /* 0: a plane or a volume */
} kernos_interpolate_options;

kernos_interpolate_options kernos_interpolate_defaults(void);

int kernos_interpolate(kernos_array const* points, kernos_array const* values,
                       kernos_array const* targets, kernos_array const* result,
                       kernos_interpolate_options const* options);

/* `origin` and `step` have x, y and in 3D z, in host memory. `result` is [[fields,] [nz,] ny, nx].
 */
int kernos_interpolate_grid(kernos_array const* points, kernos_array const* values,
                            double const* origin, double const* step, kernos_array const* result,
                            kernos_interpolate_options const* options);

typedef struct kernos_match_options {
  int start, end;
  int64_t stride;
} kernos_match_options;

kernos_match_options kernos_match_defaults(void);

int kernos_match(kernos_array const* patterns, kernos_array const* queries,
                 kernos_array const* index, kernos_array const* distance,
                 kernos_match_options const* options);

typedef struct kernos_forest kernos_forest;

typedef struct kernos_forest_options {
  int regression, entropy, exact; /* not classification, gini and binned splits */
  int n_estimators, max_bins, max_depth, max_features, min_samples_split, min_samples_leaf;
  int bootstrap;
  int64_t max_samples, seed;
} kernos_forest_options;

kernos_forest_options kernos_forest_defaults(void);

/* `sample_weight` may be null. On failure, *forest becomes null. */
int kernos_forest_fit(kernos_array const* table, kernos_array const* targets,
                      kernos_array const* sample_weight, kernos_forest** forest,
                      kernos_forest_options const* options);
/* `probability` may be null; its columns are the classes in rising order. A forest serves one call
 * at a time, on any device. */
int kernos_forest_predict(kernos_forest* forest, kernos_array const* table,
                          kernos_array const* prediction, kernos_array const* probability);
/* 0 in regression. */
int64_t kernos_forest_classes(kernos_forest const* forest);
void kernos_forest_free(kernos_forest* forest);

typedef struct kernos_operator kernos_operator;

/* As commit::OperatorArrays, with null for what is left out. */
typedef struct kernos_operator_arrays {
  int64_t streamlines, voxels;
  kernos_array const *ic_streamline, *ic_voxel, *ic_direction, *ic_length, *ic_tables;
  kernos_array const *ec_voxel, *ec_direction, *ec_tables, *iso_voxel, *iso_tables, *position;
} kernos_operator_arrays;

/* On failure, *a becomes null. */
int kernos_operator_create(kernos_operator_arrays const* arrays, kernos_operator** a);
int64_t kernos_operator_rows(kernos_operator const* a);
int64_t kernos_operator_columns(kernos_operator const* a);
int kernos_operator_apply(kernos_operator const* a, kernos_array const* x, kernos_array const* y);
int kernos_operator_apply_transpose(kernos_operator const* a, kernos_array const* y,
                                    kernos_array const* x);
void kernos_operator_free(kernos_operator* a);

/* NOLINTEND(modernize-use-using) */

#ifdef __cplusplus
}
#endif

#endif
