/// \file
/// The C interface across the ranks of a communicator. Link `Kernos::c_mpi`. Every call is
/// collective. If one fails on any rank, it gives the same status and message on all; only a null
/// object cannot be told to the others.
///
/// The calls take the options of their counterparts in kernos.h. Where they work on an image, each
/// array argument points to an array for each of this rank's blocks, and a count is that of the
/// whole image.

#ifndef KERNOS_KERNOS_MPI_H
#define KERNOS_KERNOS_MPI_H

#include <mpi.h>

#include <kernos/kernos.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */

/// A duplicate of a communicator. What is made from it keeps it alive.
typedef struct kernos_communicator kernos_communicator;

/// Duplicates `comm`. With the option `device_buffers`, MPI is given a GPU's memory.
int kernos_communicator_create(MPI_Comm comm, kernos_communicator** communicator,
                               kernos_options const* options);
/// Lets go of the communicator.
void kernos_communicator_free(kernos_communicator* communicator);

/// How a grid of 2 or 3 axes is cut into blocks, as in kernos::mpi::Decomposition.
typedef struct kernos_decomposition kernos_decomposition;

/// Describes the cut. This rank has `blocks` blocks, or none. Their first cells and their shapes
/// are the rows of `offsets` and `shapes`, which are [blocks, axes].
int kernos_decomposition_create(kernos_communicator const* communicator, int axes,
                                int64_t const* shape, int blocks, int64_t const* offsets,
                                int64_t const* shapes, kernos_decomposition** decomposition);
/// Frees the decomposition.
void kernos_decomposition_free(kernos_decomposition* decomposition);

/// Labels an image that is cut into blocks, as kernos_label() does.
int kernos_mpi_label(kernos_decomposition const* decomposition, kernos_array const* images,
                     kernos_array const* labels, int64_t* count, kernos_options const* options);
/// Finds the components, as kernos_components_find() does.
int kernos_mpi_components_find(kernos_components* components,
                               kernos_decomposition const* decomposition,
                               kernos_array const* images, int64_t* count,
                               kernos_options const* options);
/// Finds the components, as kernos_components_find_within() does.
int kernos_mpi_components_find_within(kernos_components* components,
                                      kernos_decomposition const* decomposition,
                                      kernos_array const* images, kernos_array const* above,
                                      kernos_array const* below, int64_t* count,
                                      kernos_options const* options);
/// Takes each number above 0 for a region, whose row is in the first block that holds any of it.
/// Such labels cannot be painted.
int kernos_mpi_components_assign(kernos_components* components,
                                 kernos_decomposition const* decomposition,
                                 kernos_array const* labels, int64_t* count,
                                 kernos_options const* options);
/// Writes the label of each pixel of this rank's blocks.
int kernos_mpi_components_paint(kernos_components* components, kernos_array const* labels);
/// Measures the regions. kernos_components_column() then gives `rows` rows, for the regions whose
/// first pixel this rank holds. The column `label` names them.
int kernos_mpi_components_measure(kernos_components* components, kernos_array const* images,
                                  kernos_array const* intensities, int64_t* rows,
                                  kernos_options const* options);
/// Measures the regions, where `weights` have each pixel's own area or volume.
int kernos_mpi_components_measure_weighted(kernos_components* components,
                                           kernos_array const* images,
                                           kernos_array const* intensities,
                                           kernos_array const* weights, int64_t* rows,
                                           kernos_options const* options);
/// Measures the pairs of regions that touch. Rank 0 gets a row for each pair, and the others none.
int kernos_mpi_components_contacts(kernos_components* components, int64_t* rows,
                                   kernos_options const* options);
/// Takes the next step. Every rank's tracker gets the tables of the whole image.
int kernos_mpi_tracker_advance(kernos_tracker* tracker, kernos_decomposition const* decomposition,
                               kernos_array const* before, kernos_array const* after);

/// Makes a map from the points [n, 2 or 3] of all ranks to this rank's targets. A rank may have
/// none of either. `numbers` [n] may be null, or else are the host code's own, which then break
/// ties in place of the rank order. kernos_remap_apply() takes the values of this rank's points,
/// and is then collective.
int kernos_mpi_remap_create(kernos_communicator const* communicator, kernos_array const* points,
                            kernos_array const* numbers, kernos_array const* targets,
                            kernos_remap** remap, kernos_options const* options);

/// Grows a forest. Every rank gives the whole table, grows some of the trees, and gets them all.
int kernos_mpi_forest_fit(kernos_communicator const* communicator, kernos_array const* table,
                          kernos_array const* targets, kernos_array const* sample_weight,
                          kernos_forest** forest, kernos_options const* options);

/* NOLINTEND(modernize-use-using) */

#ifdef __cplusplus
}
#endif

#endif
