! The module kernos_mpi, with both kinds of communicator. Each rank has two columns of a ring.
program fortran_test
  use mpi_f08
  use kernos_mpi
  use iso_c_binding, only: c_int64_t, c_ptr
  implicit none
  integer :: rank, ranks, status
  integer(c_int64_t) :: count, rows, offsets(2, 2), shapes(2, 2)
  integer(c_int64_t), target :: events(2, 3)
  integer, target :: field(0:6, 0:3), labels(0:6, 0:3), given(0:6, 0:3)
  double precision, target :: measures(2, 2) = 0
  integer, allocatable, target :: area(:)
  type(kernos_options) :: options
  type(c_ptr) :: comm, blocks, regions, tracker

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call check(kernos_initialize())
  call check(kernos_communicator_create(MPI_COMM_WORLD%MPI_VAL, comm))
  call kernos_communicator_free(comm)
  status = kernos_communicator_create(MPI_COMM_NULL, comm)
  call expect(status == kernos_option_error, "MPI_COMM_NULL")
  call check(kernos_communicator_create(MPI_COMM_WORLD, comm))

  offsets = reshape([0, 2*rank, 0, 2*rank + 1], [2, 2])
  shapes = reshape([5, 1, 5, 1], [2, 2])
  status = kernos_decomposition_create(comm, 2, [5_c_int64_t, 2_c_int64_t*ranks], &
    merge(1, 2, rank == ranks - 1), offsets, shapes, blocks)
  call expect(status == kernos_data_error, "gap")
  call check(kernos_decomposition_create(comm, 2, [5_c_int64_t, 2_c_int64_t*ranks], 2, offsets, &
    shapes, blocks))
  call test_remap()
  call kernos_communicator_free(comm)

  field = 0
  field(2:4:2, :) = 1
  labels = 0
  if (rank == ranks - 1) call check(kernos_set(options, "no_such", 1))
  status = kernos_mpi_label(blocks, columns(field), columns(labels), count, options)
  call expect(status == kernos_option_error, "no_such")
  call kernos_options_free(options)
  call check(kernos_mpi_label(blocks, columns(field), columns(labels), count))
  if (count /= 2 .or. any(labels(4, 1:2) /= 2) .or. sum(labels) /= 6) error stop "labels"

  call check(kernos_components_create(regions))
  call check(kernos_mpi_components_find(regions, blocks, columns(field)))
  call check(kernos_mpi_components_measure(regions, rows=rows))
  allocate (area(rows))
  call check(kernos_components_column(regions, "area", kernos_view(area)))
  if (any(area /= 2 * ranks)) error stop "areas in default integers"
  if (rows /= merge(2, 0, rank == 0)) error stop "rows"
  call check(kernos_mpi_components_find_within(regions, blocks, columns(labels), columns(field), &
    count=count))
  if (count /= 1) error stop "within"

  ! Labels 7 and 9 lie side by side in every block.
  given = 7
  given(4:, :) = 9
  call check(kernos_mpi_components_assign(regions, blocks, columns(given), count))
  call check(kernos_mpi_components_measure_weighted(regions, intensities=columns(labels), &
    weights=columns(field), rows=rows))
  if (count /= 2 .or. rows /= merge(2, 0, rank == 0)) error stop "given"
  call check(kernos_components_column(regions, "volume", kernos_view(measures(:rows, 1))))
  call check(kernos_components_column(regions, "intensity_mean", kernos_view(measures(:rows, 2))))
  if (any(measures(:rows, 1) /= 2*ranks) .or. (rank == 0 .and. measures(2, 2) /= 2)) error stop "weights"
  call check(kernos_mpi_components_contacts(regions, rows))
  call check(kernos_components_column(regions, "faces", kernos_view(measures(:rows, 1))))
  if (rows /= merge(1, 0, rank == 0) .or. any(measures(:rows, 1) /= 2*ranks)) error stop "contacts"

  call check(kernos_tracker_create(tracker))
  call check(kernos_mpi_tracker_advance(tracker, blocks, after=columns(labels)))
  call check(kernos_tracker_table(tracker, "events", kernos_view(events)))
  if (any(events(:, 1) /= kernos_birth) .or. any(events(:, 2) /= [1, 2])) error stop "events"

  call kernos_tracker_free(tracker)
  call kernos_decomposition_free(blocks)
  call kernos_components_free(regions)
  call check(kernos_finalize())
  call MPI_Finalize()
contains
  ! Each rank has a point of a ring, and a target half way to the next.
  subroutine test_remap()
    real(8), target :: points(1, 2), targets(1, 2), values(1), result(1)
    integer, target :: numbers(1)
    type(c_ptr) :: remap

    points(1, :) = [rank, 0]
    targets(1, :) = [rank + 0.5d0, 0d0]
    numbers = ranks - rank
    values = 10*rank
    call check(kernos_set(options, "boxsize", [ranks, 0]))
    call check(kernos_set(options, "k", merge(0, 1, rank == 1)))
    status = kernos_mpi_remap_create(comm, kernos_view(points), targets=kernos_view(targets), &
      remap=remap, options=options)
    call expect(status == kernos_option_error, "must agree")
    call check(kernos_set(options, "k", 1))
    call check(kernos_mpi_remap_create(comm, kernos_view(points), kernos_view(numbers), &
      kernos_view(targets), remap, options))
    call kernos_options_free(options)

    if (rank == 1) status = kernos_remap_apply(remap, kernos_view(values), kernos_view(values))
    if (rank /= 1) status = kernos_remap_apply(remap, kernos_view(values), kernos_view(result))
    call expect(status == kernos_data_error, "shares its memory")
    call check(kernos_remap_apply(remap, kernos_view(values), kernos_view(result)))
    if (nint(result(1)) /= 10*min(rank + 1, ranks - 1)) error stop "the lower number wins a tie"
    call kernos_remap_free(remap)
  end subroutine

  function columns(array)
    integer, target :: array(0:, 0:)
    type(kernos_array) :: columns(2)
    columns = [kernos_view(array(1:5, 1:1)), kernos_view(array(1:5, 2:2))]
  end function

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= kernos_ok) error stop kernos_last_error()
  end subroutine

  subroutine expect(has_failed, words)
    logical, intent(in) :: has_failed
    character(*), intent(in) :: words
    if (.not. has_failed .or. index(kernos_last_error(), words) == 0) error stop words
  end subroutine
end program
