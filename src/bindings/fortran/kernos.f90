! The C interface of kernos.h, for Fortran 2018: link Kernos::fortran, and see docs/c-and-fortran.md.
module kernos
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_f_pointer, c_int, c_int64_t, &
                                         c_null_ptr, c_ptr, c_size_t
  implicit none
  private :: c_char, c_double, c_f_pointer, c_int, c_int64_t, c_null_ptr, c_ptr, c_size_t

  enum, bind(c)
    enumerator :: kernos_ok = 0, kernos_option_error, kernos_data_error, kernos_failure
    enumerator :: kernos_host = 0, kernos_cuda, kernos_hip
  end enum

  type, bind(c) :: kernos_array
    type(c_ptr) :: data
    integer(c_int) :: type, device, rank
    integer(c_int64_t) :: extent(4), stride(4)
  end type

  type, bind(c) :: kernos_label_options
    integer(c_int) :: connectivity, binary
    real(c_double) :: background, threshold, tolerance
    integer(c_int) :: periodic(3), storage_order, fill_holes, clear_border
    integer(c_int64_t) :: min_size, keep_largest
  end type

  type, bind(c) :: kernos_interpolate_options
    integer(c_int) :: majority, k, min_count, max_per_quadrant, min_per_quadrant
    real(c_double) :: radius, power, smoothing, nodata, sphere_radius
  end type

  type, bind(c) :: kernos_match_options
    integer(c_int) :: start, end
    integer(c_int64_t) :: stride
  end type

  type, bind(c) :: kernos_forest_options
    integer(c_int) :: regression, entropy, exact, n_estimators, max_bins, max_depth, max_features
    integer(c_int) :: min_samples_split, min_samples_leaf, bootstrap
    integer(c_int64_t) :: max_samples, seed
  end type

  interface
    ! Describes an array or a section of one, which must have the attribute `target`. It copies
    ! nothing, so a call that is given the view may write to the array.
    type(kernos_array) function kernos_view(array, device) bind(c, name="kernos_fortran_view")
      import
      type(*), target :: array(..)
      integer(c_int), intent(in), optional :: device
    end function

    integer(c_int) function kernos_initialize() bind(c)
      import
    end function

    integer(c_int) function kernos_finalize() bind(c)
      import
    end function

    type(kernos_label_options) function kernos_label_defaults() bind(c)
      import
    end function

    integer(c_int) function kernos_label(image, labels, count, options) bind(c)
      import
      type(kernos_array), intent(in) :: image, labels
      integer(c_int64_t), intent(out), optional :: count
      type(kernos_label_options), intent(in), optional :: options
    end function

    type(kernos_interpolate_options) function kernos_interpolate_defaults() bind(c)
      import
    end function

    integer(c_int) function kernos_interpolate(points, values, targets, result, options) bind(c)
      import
      type(kernos_array), intent(in) :: points, values, targets, result
      type(kernos_interpolate_options), intent(in), optional :: options
    end function

    integer(c_int) function kernos_interpolate_grid(points, values, origin, step, result, options) &
        bind(c)
      import
      type(kernos_array), intent(in) :: points, values, result
      real(c_double), intent(in) :: origin(*), step(*)
      type(kernos_interpolate_options), intent(in), optional :: options
    end function

    type(kernos_match_options) function kernos_match_defaults() bind(c)
      import
    end function

    integer(c_int) function kernos_match(patterns, queries, index, distance, options) bind(c)
      import
      type(kernos_array), intent(in) :: patterns, queries, index, distance
      type(kernos_match_options), intent(in), optional :: options
    end function

    type(kernos_forest_options) function kernos_forest_defaults() bind(c)
      import
    end function

    integer(c_int) function kernos_forest_fit(table, targets, sample_weight, forest, options) bind(c)
      import
      type(kernos_array), intent(in) :: table, targets
      type(kernos_array), intent(in), optional :: sample_weight
      type(c_ptr), intent(out) :: forest
      type(kernos_forest_options), intent(in), optional :: options
    end function

    integer(c_int) function kernos_forest_predict(forest, table, prediction, probability) bind(c)
      import
      type(c_ptr), value :: forest
      type(kernos_array), intent(in) :: table, prediction
      type(kernos_array), intent(in), optional :: probability
    end function

    integer(c_int64_t) function kernos_forest_classes(forest) bind(c)
      import
      type(c_ptr), value :: forest
    end function

    subroutine kernos_forest_free(forest) bind(c)
      import
      type(c_ptr), value :: forest
    end subroutine

    integer(c_int64_t) function kernos_operator_rows(a) bind(c)
      import
      type(c_ptr), value :: a
    end function

    integer(c_int64_t) function kernos_operator_columns(a) bind(c)
      import
      type(c_ptr), value :: a
    end function

    integer(c_int) function kernos_operator_apply(a, x, y) bind(c)
      import
      type(c_ptr), value :: a
      type(kernos_array), intent(in) :: x, y
    end function

    integer(c_int) function kernos_operator_apply_transpose(a, y, x) bind(c)
      import
      type(c_ptr), value :: a
      type(kernos_array), intent(in) :: y, x
    end function

    subroutine kernos_operator_free(a) bind(c)
      import
      type(c_ptr), value :: a
    end subroutine
  end interface

contains

  function kernos_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    interface
      type(c_ptr) function last_error() bind(c, name="kernos_last_error")
        import
      end function
      integer(c_size_t) function strlen(text) bind(c)
        import
        type(c_ptr), value :: text
      end function
    end interface

    call c_f_pointer(last_error(), letters, [strlen(last_error())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function

  integer(c_int) function kernos_operator_create(a, streamlines, voxels, ic_streamline, ic_voxel, &
      ic_direction, ic_length, ic_tables, ec_voxel, ec_direction, ec_tables, iso_voxel, &
      iso_tables, position)
    use, intrinsic :: iso_c_binding, only: c_loc
    type(c_ptr), intent(out) :: a
    integer, intent(in) :: streamlines, voxels
    type(kernos_array), intent(in), optional, target :: ic_streamline, ic_voxel, ic_direction, &
      ic_length, ic_tables, ec_voxel, ec_direction, ec_tables, iso_voxel, iso_tables, position

    type, bind(c) :: operator_arrays
      integer(c_int64_t) :: streamlines, voxels
      type(c_ptr) :: lists(11)
    end type
    interface
      integer(c_int) function create(arrays, a) bind(c, name="kernos_operator_create")
        import
        type(operator_arrays), intent(in) :: arrays
        type(c_ptr), intent(out) :: a
      end function
    end interface

    kernos_operator_create = create(operator_arrays(streamlines, voxels, [at(ic_streamline), &
      at(ic_voxel), at(ic_direction), at(ic_length), at(ic_tables), at(ec_voxel), &
      at(ec_direction), at(ec_tables), at(iso_voxel), at(iso_tables), at(position)]), a)
  contains
    type(c_ptr) function at(array)
      type(kernos_array), intent(in), optional, target :: array
      at = c_null_ptr
      if (present(array)) at = c_loc(array)
    end function
  end function

end module
