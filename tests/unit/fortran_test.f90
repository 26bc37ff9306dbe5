! Every call of the module, on column-major arrays.
 
program fortran_test
  use kernos
  use iso_c_binding, only: c_int64_t
  implicit none

  call ok(kernos_initialize())
  call test_label()
  call test_components()
  call test_interpolate()
  call test_index()
  call test_match()
  call test_forest()
  call test_forest_outputs()
#include <kernos/config.hpp>
#if KERNOS_ENABLE_COMMIT
  call test_operator()
#endif
  call ok(kernos_finalize())

contains
  subroutine ok(status)
    integer, intent(in) :: status
    if (status /= kernos_ok) error stop kernos_last_error()
  end subroutine

  subroutine expect(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine test_label()
    integer(2), target :: image(3, 3), labels(3, 3)
    complex, target :: waves(3, 3)
    logical, target :: mask(3, 3)
    type(kernos_options) :: options

    image = 0
    image(3, 1) = 1
    image(1, 3) = 1
    call ok(kernos_set(options, "order", "storage"))
    call ok(kernos_label(kernos_view(image), kernos_view(labels), options=options))
    call expect(labels(3, 1) == 1 .and. labels(1, 3) == 2, "storage order")
    mask = image == 0
    call ok(kernos_label(kernos_view(mask), kernos_view(labels)))
    call expect(all(labels == 1 - image), "a default logical")
    call ok(kernos_set(options, "keep_largest", 1))
    call ok(kernos_label(kernos_view(image), kernos_view(labels), options=options))
    call expect(sum(labels) == 1, "keep_largest")
    call expect(kernos_label(kernos_view(waves), kernos_view(labels)) == kernos_data_error, "complex")
    call expect(index(kernos_last_error(), "image has the type") > 0, "the message")
    call expect(kernos_label(kernos_view(image), kernos_view(labels(:, 3:1:-1))) /= 0, "reversed")
    call ok(kernos_set(options, "min_size", 2.5))
    call expect(kernos_label(kernos_view(image), kernos_view(labels), options=options) == &
                kernos_option_error, "a fraction")
    call ok(kernos_set(options, "min_size", (1, 1)))
    call expect(kernos_label(kernos_view(image), kernos_view(labels), options=options) == &
                kernos_option_error, "a complex size")
    call kernos_options_free(options)
    call expect(len(kernos_version()) > 0, "the version")
  end subroutine

  subroutine test_components()
    integer, target :: image(4, 3), labels(4, 3)
    real(8), target :: heat(4, 3), sums(1), volume(1), weights(2)
    integer(c_int64_t), target :: numbers(2)
    integer(c_int64_t) :: count
    double precision :: threshold
    type(kernos_options) :: options, measures
    type(c_ptr) :: regions

    image = 0
    image([1, 4], 2) = 1
    heat = 1.5
    call ok(kernos_set(options, "periodic", [.true., .false.]))
    call ok(kernos_set(measures, "voxel_size", [2., 3.]))
    call ok(kernos_components_create(regions))
    call ok(kernos_components_find(regions, kernos_view(image), count, options))
    call ok(kernos_components_paint(regions, kernos_view(labels)))
    call expect(count == 1 .and. all(labels == image), "one region round the axis")
    call ok(kernos_components_measure(regions, intensity=kernos_view(heat), options=measures))
    call ok(kernos_components_column(regions, "intensity_sum", kernos_view(sums)))
    call ok(kernos_components_column(regions, "volume", kernos_view(volume)))
    call expect(nint(sums(1)) == 3 .and. nint(volume(1)) == 12, "its measures")

    labels(2, 2) = 70
    call ok(kernos_components_assign(regions, kernos_view(labels), count, options))
    call expect(count == 2, "two given labels")
    call ok(kernos_set(measures, "columns", "volume"))
    call ok(kernos_components_measure_weighted(regions, weight=kernos_view(heat), options=measures))
    call ok(kernos_components_column(regions, "label", kernos_view(numbers)))
    call ok(kernos_components_column(regions, "volume", kernos_view(weights)))
    call expect(all(numbers == [1, 70]) .and. all(nint(2*weights) == [6, 3]), "their weights")
    call ok(kernos_components_contacts(regions, count, measures))
    call ok(kernos_components_column(regions, "area", kernos_view(volume)))
    call expect(count == 1 .and. nint(volume(1)) == 3, "their contact")
    call ok(kernos_components_find_within(regions, kernos_view(labels), kernos_view(heat), &
                                          count=count))
    call ok(kernos_components_paint(regions, kernos_view(image)))
    call expect(count == 1 .and. sum(image) == 1 .and. image(2, 2) == 1, "a threshold for each")
    call ok(kernos_set(options, "otsu", "above"))
    call ok(kernos_components_find(regions, kernos_view(labels), count, options))
    call ok(kernos_components_otsu_threshold(regions, threshold))
    call expect(count == 1 .and. nint(threshold) == 1, "Otsu's threshold")
    call kernos_components_free(regions)
    call kernos_options_free(options)
    call kernos_options_free(measures)
  end subroutine

  subroutine test_index()
    real(8), target :: points(2, 2), values(2), targets(1, 2), result(1), map(1, 3), dist2(1, 2)
    integer, target :: nearest(1, 2)
    type(kernos_options) :: options
    type(c_ptr) :: index, cells, weights

    points = reshape([0, 2, 0, 0], [2, 2])
    values = [10, 20]
    targets(1, :) = [2, 1]
    call ok(kernos_set(options, "k", 2))
    call ok(kernos_index_create(kernos_view(points), index))
    call ok(kernos_index_query(index, kernos_view(targets), kernos_view(nearest), &
                               kernos_view(dist2), options))
    call expect(all(nearest(1, :) == [1, 0]) .and. all(nint(dist2(1, :)) == [1, 5]), "neighbours")
    call ok(kernos_index_interpolate_grid(index, kernos_view(values), [-0.5d0, -0.5d0], &
                                          [1d0, 1d0], kernos_view(map)))
    call expect(all(nint(map(1, :)) == [10, 15, 20]), "on a grid")
    map = 0
    call ok(kernos_index_remap_grid(index, [-0.5d0, -0.5d0], [1d0, 1d0], [3_8, 1_8], weights))
    call kernos_index_free(index)
    call ok(kernos_remap_apply(weights, kernos_view(values), kernos_view(map)))
    call expect(all(nint(map(1, :)) == [10, 15, 20]), "by kept weights")
    call kernos_remap_free(weights)

    call test_periodic_lists(kernos_view(points), kernos_view(values))

    ! That map's cells are now the sources.
    call ok(kernos_set(options, "k", 1))
    call ok(kernos_index_create_grid(2, [-0.5d0, -0.5d0], [1d0, 1d0], [3_8, 1_8], kernos_host, cells))
    call ok(kernos_index_interpolate(cells, kernos_view(map), kernos_view(targets), &
                                     kernos_view(result), options))
    call expect(nint(result(1)) == 20, "from a grid")
    result = 0
    call ok(kernos_index_remap(cells, kernos_view(targets), weights, options))
    call ok(kernos_remap_apply(weights, kernos_view(map), kernos_view(result)))
    call expect(nint(result(1)) == 20, "by its weights")
    call kernos_remap_free(weights)
    call kernos_index_free(cells)
    call kernos_options_free(options)
  end subroutine

  ! The points lie at x = 0 and 2, and x repeats after 5.
  subroutine test_periodic_lists(points, values)
    type(kernos_array), intent(in) :: points, values
    real(8), target :: targets(1, 2), result(1), dist2(1)
    integer(8), target :: offsets(2), near(1)
    integer(8) :: total
    type(c_ptr) :: index, remap
    type(kernos_options) :: options

    targets(1, :) = [4, 0]
    call ok(kernos_set(options, "boxsize", [5, 0]))
    call ok(kernos_index_create(points, index, options))
    call ok(kernos_index_count_within(index, kernos_view(targets), 1.5d0, kernos_view(offsets), total))
    call ok(kernos_index_list_within(index, kernos_view(targets), 1.5d0, kernos_view(offsets), &
                                     kernos_view(near), kernos_view(dist2)))
    call expect(total == 1 .and. near(1) == 0 .and. nint(dist2(1)) == 1, "within a radius")
    call expect(kernos_index_list_within(index, kernos_view(targets), 9d0, kernos_view(offsets), &
                                         kernos_view(near)) == kernos_data_error, "other offsets")
    call kernos_index_free(index)
    call ok(kernos_set(options, "method", "linear"))
    call ok(kernos_remap_create(points, kernos_view(targets), remap, options))
    call ok(kernos_remap_apply(remap, values, kernos_view(result)))
    call expect(nint(result(1)) == 12, "a map in a periodic box")
    call kernos_remap_free(remap)
    call kernos_options_free(options)
  end subroutine

  subroutine test_interpolate()
    real(8), target :: points(2, 2), values(2), targets(1, 2), result(1), map(1, 3)
    type(kernos_options) :: options

    points = reshape([0, 2, 0, 0], [2, 2])
    values = [10, 20]
    targets(1, :) = [1, 5]
    call ok(kernos_interpolate(kernos_view(points), kernos_view(values), kernos_view(targets), &
                               kernos_view(result), options))
    call ok(kernos_interpolate_grid(kernos_view(points), kernos_view(values), [-0.5d0, -0.5d0], &
                                    [1d0, 1d0], kernos_view(map)))
    call expect(abs(result(1) - 15) + sum(abs(map(1, :) - [10, 15, 20])) < 1e-9, "values")
  end subroutine

  subroutine test_match()
    real, target :: patterns(3, 2), signal(4), distance(2)
    integer, target :: nearest(2)
    type(c_ptr) :: matcher
    type(kernos_options) :: options

    patterns = reshape([1, 2, 3, 4, 5, 6], [3, 2])
    signal = [3, 6, 1, 5]
    call ok(kernos_set(options, "stride", 2))
    call ok(kernos_match(kernos_view(patterns), kernos_view(signal), kernos_view(nearest), &
                         kernos_view(distance), options))
    call expect(all(nearest == [2, 0]) .and. all(nint(distance) == [0, 1]), "matches")
    nearest = 9
    call ok(kernos_matcher_create(kernos_view(patterns), matcher, options))
    call ok(kernos_matcher_match(matcher, kernos_view(signal), kernos_view(nearest), &
                                 kernos_view(distance)))
    call expect(all(nearest == [2, 0]), "by a kept matcher")
    call kernos_matcher_free(matcher)
    call kernos_options_free(options)
  end subroutine

  subroutine test_forest_outputs()
    real, target :: table(4, 1), targets(4, 2), found(4, 2), bounds(4, 2, 2)
    type(kernos_options) :: options
    type(c_ptr) :: forest

    table(:, 1) = [0, 0, 1, 1]
    targets = reshape([1, 3, 5, 5, 0, 0, 2, 6], [4, 2])
    call ok(kernos_set(options, "task", "regression"))
    call ok(kernos_set(options, "bootstrap", .false.))
    call ok(kernos_forest_fit(kernos_view(table), kernos_view(targets), forest=forest, options=options))
    call expect(kernos_forest_outputs(forest) == 2, "two outputs")
    call ok(kernos_forest_predict(forest, kernos_view(table), kernos_view(found)))
    call expect(all(nint(found) == reshape([2, 2, 5, 5, 0, 0, 4, 4], [4, 2])), "their means")
    call ok(kernos_forest_predict_quantiles(forest, kernos_view(table), [0d0, 1d0], 2_c_int64_t, kernos_view(bounds)))
    call expect(all(nint(bounds(1, 1, :)) == [1, 3]) .and. all(nint(bounds(4, 2, :)) == [2, 6]), "their ranges")
    call kernos_forest_free(forest)
    call kernos_options_free(options)
  end subroutine

  subroutine test_forest()
    real, target :: table(4, 2), shares(4, 2)
    integer, target :: classes(4), found(4)
    type(kernos_options) :: options
    type(c_ptr) :: forest

    table = reshape([0, 0, 1, 1, 0, 1, 0, 1], [4, 2])
    classes = [3, 7, 7, 3]
    call ok(kernos_set(options, "bootstrap", .false.))
    call ok(kernos_forest_fit(kernos_view(table), kernos_view(classes), forest=forest, options=options))
    call ok(kernos_forest_predict(forest, kernos_view(table), kernos_view(found), kernos_view(shares)))
    call expect(all(found == classes) .and. shares(2, 2) > 0.99, "classes")
    call expect(kernos_forest_classes(forest) == 2, "their number")
    call ok(kernos_forest_spread(forest, kernos_view(table), kernos_view(shares)))
    call expect(maxval(shares) < 1e-6, "the trees agree")
#if KERNOS_ENABLE_IO
    call ok(kernos_forest_save(forest, "fortran_test.h5  "))
    call ok(kernos_forest_export(forest, "fortran_test.tl"))
    call kernos_forest_free(forest)
    call ok(kernos_forest_load("fortran_test.h5", forest))
    found = 0
    call ok(kernos_forest_predict(forest, kernos_view(table), kernos_view(found)))
    call expect(all(found == classes), "after saving")
    call expect(kernos_forest_feature_name(forest, 0) == "", "no names")
    call expect(.not. kernos_forest_level(forest, 0, "red") >= 0, "no levels")
#endif
    call kernos_forest_free(forest)
    call kernos_options_free(options)
  end subroutine

  subroutine test_operator()
    integer, target :: streamline(3), voxel(3)
    real, target :: length(3), tables(1, 1, 1), x(2), y(2)
    type(c_ptr) :: a
    type(kernos_options) :: options

    streamline = [0, 0, 1]
    voxel = [0, 1, 1]
    length = [1, 2, 3]
    tables = 1
    x = [1, 10]
    call ok(kernos_operator_create(a, 2, 2, kernos_view(streamline), kernos_view(voxel), &
                                   ic_length=kernos_view(length), ic_tables=kernos_view(tables)))
    call expect(kernos_operator_rows(a) == 2, "rows")
    call expect(kernos_operator_columns(a) == 2, "columns")
    call ok(kernos_operator_apply(a, kernos_view(x), kernos_view(y)))
    call expect(all(nint(y) == [1, 32]), "A x")
    call ok(kernos_operator_apply_transpose(a, kernos_view(y), kernos_view(x)))
    call expect(all(nint(x) == [65, 96]), "A' y")
    call ok(kernos_set(options, "solver", "converged"))
    call ok(kernos_operator_solve(a, kernos_view(y), x=kernos_view(x), options=options))
    call expect(all(nint(x) == [1, 10]), "the solution")
    call kernos_options_free(options)
    call kernos_operator_free(a)
  end subroutine
end program
