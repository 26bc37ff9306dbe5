! The C interface of kernos.h, for Fortran 2018: link Kernos::fortran, and see docs/c-and-fortran.md.
module kernos
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_f_pointer, c_float, c_int, &
    c_int64_t, c_null_char, c_null_ptr, c_ptr, c_size_t
  use kernos_c
  implicit none
  private :: c_char, c_double, c_f_pointer, c_float, c_int, c_int64_t, c_null_char, c_size_t
  private :: c_last_error, c_version, c_set_integer, c_set_real, c_set_text, c_set_list, &
    c_components_column, c_forest_load, c_forest_save, c_forest_export, c_forest_feature_name, &
    c_forest_class_name, c_forest_level, set_one, set_list, c_text, text_at
  private :: c_tracker_rows, c_tracker_table

  ! kernos_set(options, name, value) takes an integer, a real, a logical, a text, or a list of
  ! numbers or logicals.
  interface kernos_set
    module procedure set_one, set_list
  end interface

contains

  ! Without its trailing blanks.
  function c_text(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, kind=c_char) :: c_text

    c_text = trim(text)//c_null_char
  end function

  function text_at(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    interface
      integer(c_size_t) function strlen(address) bind(c)
        import
        type(c_ptr), value :: address
      end function
    end interface

    call c_f_pointer(address, letters, [strlen(address)])
    allocate (character(size(letters)) :: text)
    if (size(letters) > 0) text = transfer(letters, text)
  end function

  function kernos_last_error() result(message)
    character(:), allocatable :: message

    message = text_at(c_last_error())
  end function

  function kernos_version() result(version)
    character(:), allocatable :: version

    version = text_at(c_version())
  end function

  ! A value of another type is passed on as a text, which the call that reads it refuses by name.
  integer(c_int) function set_one(options, name, value) result(status)
    type(kernos_options), intent(inout) :: options
    character(*), intent(in) :: name
    class(*), intent(in) :: value

    select type (value)
    type is (integer(c_int))
      status = c_set_integer(options, c_text(name), int(value, c_int64_t))
    type is (integer(c_int64_t))
      status = c_set_integer(options, c_text(name), value)
    type is (real(c_float))
      status = c_set_real(options, c_text(name), real(value, c_double))
    type is (real(c_double))
      status = c_set_real(options, c_text(name), value)
    type is (logical)
      status = c_set_integer(options, c_text(name), merge(1_c_int64_t, 0_c_int64_t, value))
    type is (character(*))
      status = c_set_text(options, c_text(name), c_text(value))
    class default
      status = c_set_text(options, c_text(name), c_text("of a kind that kernos_set does not take"))
    end select
  end function

  integer(c_int) function set_list(options, name, values) result(status)
    type(kernos_options), intent(inout) :: options
    character(*), intent(in) :: name
    class(*), intent(in) :: values(:)
    real(c_double), allocatable :: numbers(:)

    select type (values)
    type is (integer(c_int))
      numbers = real(values, c_double)
    type is (integer(c_int64_t))
      numbers = real(values, c_double)
    type is (real(c_float))
      numbers = real(values, c_double)
    type is (real(c_double))
      numbers = values
    type is (logical)
      numbers = merge(1.0_c_double, 0.0_c_double, values)
    class default
      status = set_one(options, name, "of a kind that kernos_set does not take")
      return
    end select
    status = c_set_list(options, c_text(name), numbers, size(numbers, kind=c_int64_t))
  end function

  integer(c_int) function kernos_components_column(components, name, values)
    type(c_ptr), intent(in) :: components
    character(*), intent(in) :: name
    type(kernos_array), intent(in) :: values

    kernos_components_column = c_components_column(components, c_text(name), values)
  end function

  integer(c_int) function kernos_tracker_rows(tracker, name, rows)
    type(c_ptr), intent(in) :: tracker
    character(*), intent(in) :: name
    integer(c_int64_t), intent(out) :: rows

    kernos_tracker_rows = c_tracker_rows(tracker, c_text(name), rows)
  end function

  integer(c_int) function kernos_tracker_table(tracker, name, values)
    type(c_ptr), intent(in) :: tracker
    character(*), intent(in) :: name
    type(kernos_array), intent(in) :: values

    kernos_tracker_table = c_tracker_table(tracker, c_text(name), values)
  end function

  integer(c_int) function kernos_forest_load(file, forest)
    character(*), intent(in) :: file
    type(c_ptr), intent(out) :: forest

    kernos_forest_load = c_forest_load(c_text(file), forest)
  end function

  integer(c_int) function kernos_forest_save(forest, file)
    type(c_ptr), intent(in) :: forest
    character(*), intent(in) :: file

    kernos_forest_save = c_forest_save(forest, c_text(file))
  end function

  integer(c_int) function kernos_forest_export(forest, file)
    type(c_ptr), intent(in) :: forest
    character(*), intent(in) :: file

    kernos_forest_export = c_forest_export(forest, c_text(file))
  end function

  function kernos_forest_feature_name(forest, feature) result(name)
    type(c_ptr), intent(in) :: forest
    integer, intent(in) :: feature
    character(:), allocatable :: name

    name = text_at(c_forest_feature_name(forest, int(feature, c_int64_t)))
  end function

  function kernos_forest_class_name(forest, predicted) result(name)
    type(c_ptr), intent(in) :: forest
    integer, intent(in) :: predicted
    character(:), allocatable :: name

    name = text_at(c_forest_class_name(forest, int(predicted, c_int64_t)))
  end function

  real(c_double) function kernos_forest_level(forest, feature, text)
    type(c_ptr), intent(in) :: forest
    integer, intent(in) :: feature
    character(*), intent(in) :: text

    kernos_forest_level = c_forest_level(forest, int(feature, c_int64_t), c_text(text))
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
