"""What a grid's coordinates, dates and units mean to --select, label and measure."""

import csv
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from geo_samples import write_geotiff

xarray = pytest.importorskip("xarray")
cftime = pytest.importorskip("cftime")

LAT, LON = np.arange(90, -91, -2.5), np.arange(0, 360, 2.5)


def days_from(start, count=4):
    return np.datetime64(start, "ns") + np.arange(count) * np.timedelta64(1, "D")


def write(name, values=None, units="K", **axes):
    """By default, each cell has a value of its own."""
    axes = {"lat": LAT, "lon": LON} | axes
    order = [*(axis for axis in axes if axis not in ("lat", "lon")), "lat", "lon"]
    shape = [len(axes[axis][1] if isinstance(axes[axis], tuple) else axes[axis]) for axis in order]
    if values is None:
        values = 1.0 + np.arange(np.prod(shape)).reshape(shape)
    field = (order, np.broadcast_to(values, shape), {"units": units})
    data = xarray.Dataset({"v": field}, axes)
    data.to_netcdf(name)
    return data.v


def taken(kernos, selection, name="a.nc"):
    kernos("label", name, "--keep-values -o taken.npy --force --select", selection)
    return np.load("taken.npy")


def column(kernos, name, *words):
    kernos(*words, "-o t.csv --force")
    return [float(row[name]) for row in csv.DictReader(Path("t.csv").read_text().splitlines())]


def storm_at_the_seam(width):
    storm = np.zeros((len(LAT), width))
    storm[20:23, [-2, -1, 0, 1]] = 9
    return storm


@pytest.mark.parametrize(
    ("lon", "areas"),
    [
        (LON, [12]),
        (LON[::-1] - 180, [12]),
        ((LON + 180) % 360 - 180, [12]),
        (np.arange(0, 360, 0.1, "f8").astype("f4"), [12]),
        (np.arange(0, 361, 2.5), [12]),
        (LON[:-1], [6, 6]),
        (np.delete(LON, 70), [6, 6]),
    ],
)
def test_longitudes_round_the_globe_are_periodic(kernos, lon, areas):
    write("a.nc", storm_at_the_seam(len(lon)), lon=lon)
    assert column(kernos, "area", "label a.nc") == areas
    assert column(kernos, "area", "label a.nc --periodic 0,0") == [6, 6]


def test_the_seam_cuts_no_track_and_no_given_region(kernos):
    write("a.nc", storm_at_the_seam(len(LON)), time=days_from("2020-01-01"))
    assert column(kernos, "track", "label a.nc --track-axis time") == [1] * 4
    assert column(kernos, "area", "label a.nc --slice-axis time") == [12] * 4
    assert column(kernos, "area", "label a.nc --select time=: --slice-axis lon") == [12] * 4
    assert column(kernos, "area", "label a.nc --select time=0,lon=0.0:200.0") == [6]
    for name in "o.nc", "o.h5", "o.tif":
        assert b"longitude is periodic" in kernos("label a.nc --select t=0 -o", name).stderr
        assert_allclose(column(kernos, "world_0", "measure", name), [358.75])


def test_shapes_in_cells_are_not_passed_off_as_metres(kernos):
    write("a.nc", storm_at_the_seam(len(LON)))
    line = "label a.nc --columns equivalent_diameter,axis_length"
    kernos.fails(2, "--no-cell-areas", line, "-o t.csv")
    assert_allclose(
        column(kernos, "equivalent_diameter", line, "--no-cell-areas"), (48 / np.pi) ** 0.5
    )
    for options in "--moments", "--columns all", "--columns usual,perimeter":
        assert b"measured in cells" in kernos("label a.nc -o t.csv --force --quiet", options).stderr
    assert b"in cells" not in kernos("label a.nc -o t.csv --force --columns volume").stderr


@pytest.mark.parametrize(
    ("selection", "place"),
    [
        ("plev=85000.0,lat=30.0:60.0", {"plev": 85000, "lat": slice(60, 30)}),
        (
            "plev=50000.,lat=61:29.5,lon=:10.0",
            {"plev": 5e4, "lat": slice(60, 30), "lon": slice(10)},
        ),
        ("z=0,y=-10.0:,x=-120.0:-60.0", {"plev": 85000, "lat": slice(-10), "lon": slice(240, 300)}),
        ("lat=44.0,lon=-180.0:180.0", {"lat": 45}),
        ("lon=-1.0", {"lon": 0}),
        ("0=0,1=30:60,x=2:-2", {"plev": 85000, "lat": slice(15, -57.5), "lon": slice(5, 352.5)}),
    ],
)
def test_a_decimal_point_selects_by_coordinates(kernos, selection, place):
    field = write("a.nc", plev=[85000.0, 50000])
    assert_array_equal(taken(kernos, selection), field.sel(place))


def test_coordinates_may_be_floats_or_a_rasters(kernos):
    field = write("a.nc", lon=(100 + np.arange(50) / 10).astype("f4"))
    assert_array_equal(taken(kernos, "lon=100.3:100.7"), field[:, 3:8])
    assert_array_equal(taken(kernos, "lon=3:7"), field[:, 3:7])
    assert_array_equal(taken(kernos, "lon=3:"), field[:, 3:])
    cells = np.arange(1, 13, dtype="u1").reshape(3, 4)
    write_geotiff("a.tif", cells, (500_000, 4_000_000), 30)
    assert_array_equal(taken(kernos, "x=500030.0:500090.0,y=3999940.0:", "a.tif"), cells[:2, 1:3])


@pytest.mark.parametrize(
    ("selection", "text"),
    [
        ("lat=30:60", "write lat=30.0:60.0 for degrees, and y=30:60 or 1=30:60 for indices"),
        ("longitude=0:40", "longitude=0.0:40.0 for degrees"),
        ("plev=85000", "a coordinate needs a decimal point"),
        ("plev=70000.0", "plev runs from 85000.0 to 50000.0"),
        ("lat=95.0", "has no lat=95.0"),
        ("1=30.0:60.0", "indices count from 0"),
        ("lon=-10.0:40.0", "lies in separate parts"),
        ("lon=350.0:10.0", "lies in separate parts"),
    ],
)
def test_what_is_ambiguous_or_absent_is_refused(kernos, selection, text):
    write("a.nc", plev=[85000.0, 50000])
    kernos.fails(2, text, "label a.nc -o o.h5 --select", selection)
    kernos.fails(2, text, "interpolate a.nc --resolution 5 -o o.nc --select", selection)


@pytest.mark.parametrize(
    "calendar", ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
)
@pytest.mark.parametrize(
    "units",
    ["hours since 1-1-1 00:00:0.0", "days since 1850-01-01T06:00:00Z", "seconds since 2100-3-1"],
)
def test_dates_are_those_of_cftime(kernos, calendar, units):
    first = cftime.date2num(cftime.datetime(2000, 2, 26, calendar=calendar), units, calendar)
    step = {"hours": 8, "days": 1 / 3, "seconds": 28800}[units.split()[0]]
    numbers = first + step * np.arange(24.0)
    dates = cftime.num2date(numbers + step / 1e4, units, calendar)
    time = ("time", numbers, {"units": units, "calendar": calendar})
    field = write("a.nc", time=time, lat=LAT[:2], lon=LON[:2]).values
    keys = np.array([date.strftime("%m-%dT%H") for date in dates])
    assert_array_equal(taken(kernos, "time=2000-03-01T08"), field[keys == "03-01T08"][0])
    assert_array_equal(
        taken(kernos, "t=2000-02-28:2000-03-01"), field[(keys > "02-28") & (keys < "03-02")]
    )
    assert_array_equal(taken(kernos, "time=:2000-02"), field[keys < "03"])
    kernos.fails(2, "has 3 steps in time=2000-03-01", "label a.nc -o o.h5 --select time=2000-03-01")
    kernos.fails(2, "has no time=2000-02-31", "label a.nc -o o.h5 --select time=2000-02-31")


@pytest.mark.parametrize(
    ("image", "thresholds", "differ"),
    [
        ("K", "degC", True),
        ("Pa", "hPa", True),
        ("kg m-2 s-1", "mm/day", True),
        ("m", "mm", True),
        ("K", "Kelvin", False),
        ("degrees_Celsius", "degC", False),
        ("m s**-1", "m/s", False),
        ("mm", "mm d-1", False),
        ("K", "", False),
    ],
)
def test_thresholds_must_be_in_the_images_unit(kernos, image, thresholds, differ):
    write("a.nc", storm_at_the_seam(len(LON)), image)
    write("b.nc", 5, thresholds)
    if differ:
        text = f"is in {thresholds}, but a.nc:/v is in {image}"
        kernos.fails(1, text, "label a.nc --below-image b.nc -o o.h5")
    else:
        assert column(kernos, "area", "label a.nc --threshold-image b.nc") == [12]


@pytest.mark.parametrize("steps", ["--track-axis time", "--select time=:", "--select time=1"])
def test_a_second_image_must_be_of_the_same_time_of_year(kernos, steps):
    write("a.nc", storm_at_the_seam(len(LON)), time=days_from("2020-03-01"))
    line = f"label a.nc {steps} --threshold-image b.nc"
    for axes in (
        {"time": days_from("2020-03-01T12")},
        {"time": days_from("1991-03-01")},
        {"dayofyear": np.arange(61, 65)},
    ):
        write("b.nc", 5, **axes)
        assert sum(column(kernos, "area", line)) == (12 if steps.endswith("1") else 48)
    for axes in {"dayofyear": np.arange(1, 5)}, {"time": days_from("2020-03-02")}:
        write("b.nc", 5, **axes)
        kernos.fails(1, "in the year than those of a.nc", line, "-o o.h5")
    kernos(line, "--no-match-dates -o o.h5")
    kernos.fails(1, "--no-match-dates", "label a.nc --intensity b.nc -o o.csv", steps)
    kernos("label a.nc --select time=0 --intensity b.nc --intensity-select time=3 -o o.csv")


@pytest.mark.parametrize("name", ["dayofyear", "month", "quantile", "ahead"])
def test_the_axis_of_a_climatology_or_a_forecast_is_not_depth(kernos, name):
    write("a.nc", 1, **{name: (name, [1, 2], {"units": "hours"} if name == "ahead" else {})})
    kernos.fails(1, f"--select {name}=0", "label a.nc -o o.csv")
