! usage: predict MODEL.h5, for a model of classes from two features
program predict
  use kernos
  use iso_c_binding, only: c_ptr
  implicit none
  character(4096) :: file
  type(c_ptr) :: forest
  real, target :: table(2, 2)  ! rows, features
  integer, target :: classes(2)
  integer :: row

  call get_command_argument(1, file)
  call check(kernos_initialize())
  call check(kernos_forest_load(file, forest))
  if (kernos_forest_features(forest) /= 2) error stop "expected a model of two features"

  table(1, :) = [0, 0]
  table(2, :) = [0, 1]
  call check(kernos_forest_predict(forest, kernos_view(table), kernos_view(classes)))
  do row = 1, 2
    print "(a, i0, a, i0, 1x, a)", "row ", row, " has class ", classes(row), &
      kernos_forest_class_name(forest, classes(row))
  end do

  call kernos_forest_free(forest)
  call check(kernos_finalize())
contains
  subroutine check(status)
    integer, intent(in) :: status
    if (status /= kernos_ok) error stop kernos_last_error()
  end subroutine
end program
