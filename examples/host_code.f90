program host_code
  use kernos
  use iso_c_binding, only: c_int64_t, c_ptr
  implicit none
  real, target :: field(0:101, 0:51)  ! with a halo
  real, allocatable, target :: centres(:, :)
  type(kernos_options) :: options
  type(c_ptr) :: storms
  integer(c_int64_t) :: count

  field = 15
  field(10:20, 5:9) = 30
  field(60:70, 30:40) = 35

  call check(kernos_initialize())
  call check(kernos_set(options, "threshold", 25))
  call check(kernos_components_create(storms))  ! keep it from step to step

  call check(kernos_components_find(storms, kernos_view(field(1:100, 1:50)), count, options))
  call check(kernos_components_measure(storms))
  allocate (centres(count, 2))
  call check(kernos_components_column(storms, "centroid", kernos_view(centres)))
  print *, count, "storms"
  if (count /= 2 .or. any(nint(centres(2, :)) /= [64, 34])) error stop

  call kernos_components_free(storms)
  call kernos_options_free(options)
  call check(kernos_finalize())
contains
  subroutine check(status)
    integer, intent(in) :: status
    if (status /= kernos_ok) error stop kernos_last_error()
  end subroutine
end program
