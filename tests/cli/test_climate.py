"""netCDF and Zarr by the CF conventions, with xarray as the other reader and writer."""

import csv
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree
from skimage.measure import label

from geo_samples import gdal, read_with_gdal

xarray = pytest.importorskip("xarray")
netcdf = pytest.importorskip("netCDF4")

RANDOM = np.random.default_rng(0)
TIMES = np.array(["2020-01-01", "2020-01-02", "2020-01-05"], "datetime64[ns]")
LAT, LON = np.arange(50, 60.0), np.arange(0, 24, 2.0)
SST = RANDOM.normal(15, 3, (3, 10, 12)).round(1)
SST[:, 6:, :3] = np.nan


def gridded(**more):
    sst = (("time", "lat", "lon"), SST, {"units": "degC"})
    return xarray.Dataset({"sst": sst, **more}, {"time": TIMES, "lat": LAT, "lon": LON})


def nearest(lon, lat, to_lon, to_lat):
    def vectors(east, north):
        east, north = np.radians(np.ravel(east)), np.radians(np.ravel(north))
        return np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]

    return KDTree(vectors(lon, lat)).query(vectors(to_lon, to_lat))[1].reshape(np.shape(to_lon))


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF4", "zarr"])
@pytest.mark.parametrize(
    "encoding",
    [
        {},
        {"dtype": "f4", "_FillValue": 1e20},
        {
            "dtype": "i2",
            "_FillValue": -9,
            "scale_factor": np.float32(0.1),
            "add_offset": np.float32(1),
        },
        {"dtype": "i2", "_FillValue": -9, "scale_factor": 0.1},
    ],
)
def test_labels_are_those_of_the_values_that_xarray_gives(kernos, form, encoding):
    name = "a.zarr" if form == "zarr" else "a.nc"
    data = gridded(time_bnds=(("time", "nv"), np.zeros((3, 2))))
    data.time.attrs["bounds"] = "time_bnds"
    data.time.encoding["units"] = "days since 2020-01-01"
    if form == "zarr":
        pytest.importorskip("zarr")
        data.to_zarr(
            name,
            encoding={"sst": {k: getattr(v, "item", lambda v=v: v)() for k, v in encoding.items()}},
        )
    else:
        data.to_netcdf(name, format=form, encoding={"sst": encoding})
    values = data.sst.values if form == "zarr" else xarray.load_dataset(name).sst.values
    kernos.fails(1, "--select time=0", "label -o o.nc", name)
    kernos("label", name, "--select t=: --threshold 15.05 -o o.nc")
    with xarray.open_dataset("o.nc") as result:
        np.testing.assert_array_equal(result.labels, label(values > 15.05))
        xarray.testing.assert_equal(result.coords.to_dataset(), gridded().coords.to_dataset())
    kernos("label", name, "--select time=2,x=3: -o o.zarr --threshold 15.05")
    if pytest.importorskip("zarr"):
        result = xarray.open_zarr("o.zarr", consolidated=False, chunks=None)
        np.testing.assert_array_equal(result.labels, label(values[2, :, 3:] > 15.05))
        np.testing.assert_array_equal(result.lon, LON[3:])


@pytest.mark.parametrize(
    ("attributes", "kept"),
    [
        ({}, [-5, 0, 10, 30, 99]),
        ({"missing_value": np.int16([99, -5])}, [0, 10, 30]),
        ({"valid_range": np.int16([0, 30])}, [0, 10, 30]),
        ({"valid_max": np.int16(10), "scale_factor": 0.5}, [-2.5, 0, 5]),
        (
            {"valid_range": np.float32([100, 103]), "scale_factor": 0.125, "add_offset": 100.0},
            [100, 101.25],
        ),
        ({"scale_factor": np.float32(0.1)}, np.float32([-5, 0, 10, 30, 99]) * np.float32(0.1)),
    ],
)
def test_the_attributes_say_which_values_there_are(kernos, attributes, kept):
    """The last cell was never written."""
    with netcdf.Dataset("a.nc", "w") as file:
        file.createDimension("y", 1), file.createDimension("x", 6)
        file.createVariable("v", "i2", ("y", "x"))[0, :5] = [-5, 0, 10, 30, 99]
        file["v"].setncatts(attributes)
    values = kernos.result("label a.nc --background 0.25 --stats")["stats/value"]
    np.testing.assert_array_equal(values, kept)


def test_a_swath_with_time_becomes_a_grid(kernos):
    y, x = np.mgrid[:10, :12]
    lon, lat = 170 + 1.7 * x + 0.3 * y, 50 + y + 0.11 * x
    data = xarray.Dataset(
        {
            "sst": (("time", "scan", "pixel"), np.nan_to_num(SST), {"units": "degC"}),
            "ice": (("scan", "pixel"), SST[0] > 15, {"flag_values": [0, 1]}),
            "depth": (("pixel", "scan"), x.T * 1.0),
        },
        {
            "time": TIMES,
            "nav_lon": (("scan", "pixel"), (lon + 180) % 360 - 180, {"units": "degrees_east"}),
            "nav_lat": (("scan", "pixel"), lat, {"units": "degrees_north"}),
        },
    )
    data.to_netcdf("a.nc")
    kernos.fails(1, "lie on different cells", "interpolate a.nc --resolution 1 -o o.nc")
    kernos("interpolate a.nc --fields sst --resolution 0.9 --k 1 --strip-bytes 4000 -o o.nc")
    with xarray.open_dataset("o.nc") as result:
        assert result.sst.dims == ("time", "lat", "lon") and result.sst.units == "degC"
        assert result.lon.size == 24 and (result.time == TIMES).all()
        cells = nearest(lon, lat, *np.meshgrid(result.lon, result.lat))
        np.testing.assert_array_equal(result.sst, np.nan_to_num(SST).reshape(3, -1)[:, cells])
    kernos("interpolate a.nc --fields ice --like o.nc -o ice.nc")
    with xarray.open_dataset("ice.nc", mask_and_scale=False) as result:
        assert result.ice.dtype == "i4" and set(np.unique(result.ice)) == {0, 1}

    kernos("interpolate o.nc --like a.nc:/sst --select time=1 --extras distance -o back.nc")
    with xarray.open_dataset("back.nc") as result:
        assert result.sst.dims == ("scan", "pixel") and 0 < result.sst_distance.max() < 9e4
        np.testing.assert_array_equal(result.sst.nav_lat, lat)
    kernos.fails(2, "uneven cells", "interpolate o.nc --like a.nc:/sst -o back.tif")


def test_a_grid_is_sampled_at_stations_and_back(kernos):
    gridded(height=(("lat", "lon"), SST[0] * 2)).to_netcdf("a.nc")
    Path("t.csv").write_text("name,lon,lat\nOslo,10.1,58.9\nKiel,10,54.2\n")
    kernos("interpolate a.nc --targets t.csv --k 1 -o o.csv")
    with open("o.csv") as file:
        table = list(csv.DictReader(file))
    assert list(table[0]) == ["lon", "lat", "sst_time0", "sst_time1", "sst_time2", "height", "name"]
    assert [float(row["sst_time2"]) for row in table] == [SST[2, 9, 5], SST[2, 4, 5]]

    kernos("interpolate a.nc --fields sst --targets t.csv --k 1 -o stations.nc")
    with xarray.open_dataset("stations.nc") as result:
        assert result["name"].values.tolist() == ["Oslo", "Kiel"]
        np.testing.assert_array_equal(result.sst, SST[:, [9, 4], 5])
    kernos("interpolate a.nc --fields height --targets stations.nc --k 1 -o p.csv")
    assert Path("p.csv").read_text().splitlines()[2] == f"10,54.2,{2 * SST[0, 4, 5]:g},Kiel"
    kernos("interpolate stations.nc --like a.nc --k 1 -o grid.nc")
    with xarray.open_dataset("grid.nc") as result:
        np.testing.assert_array_equal(result.sst[:, 0, 0], SST[:, 4, 5])


def test_a_time_axis_keeps_its_bounds_and_gains_no_names(kernos):
    ends = np.stack([TIMES, TIMES + np.timedelta64(1, "D")], 1)
    data = gridded(time_bnds=(("time", "nv"), ends)).assign_coords(expver=("time", ["0001"] * 3))
    data.time.attrs["bounds"], data.sst.attrs["cell_methods"] = "time_bnds", "time: mean"
    data.time.encoding["units"] = "days since 2020-01-01"
    data.to_netcdf("a.nc")
    kernos("interpolate a.nc --select time=1: --resolution 3 -o o.nc")
    with xarray.open_dataset("o.nc") as result:
        assert set(result.data_vars) == {"sst", "time_bnds"}
        assert result.sst.cell_methods == "time: mean"
        np.testing.assert_array_equal(result.time_bnds, ends[1:])
    fields = kernos.report("interpolate a.nc --resolution 3 -o o.csv")["fields"]
    assert fields == "sst_time0,sst_time1,sst_time2"


def test_a_mesh_in_radians_reaches_an_uneven_grid(kernos):
    lon, lat = RANDOM.uniform(-180, 180, 300), RANDOM.uniform(-80, 80, 300)
    places = {
        name: ("cell", np.radians(at), {"units": "radian", "standard_name": standard})
        for name, at, standard in (("clon", lon, "longitude"), ("clat", lat, "latitude"))
    }
    xarray.Dataset({"t": (("cell", "lev"), np.arange(600.0).reshape(300, 2)), **places}).to_netcdf(
        "a.nc"
    )
    grid = xarray.Dataset(coords={"lat": [-70, -20, 5, 60.0], "lon": np.arange(0, 360, 45.0)})
    grid.to_netcdf("grid.nc")
    kernos("interpolate a.nc --like grid.nc --k 1 -o o.nc")
    with xarray.open_dataset("o.nc") as result:
        np.testing.assert_array_equal(
            result.t[1], 2 * nearest(lon, lat, *np.meshgrid(grid.lon, grid.lat)) + 1
        )


def test_axes_may_come_in_any_order_and_direction(kernos):
    gridded().to_netcdf("a.nc")
    gridded().transpose("lon", "time", "lat").isel(lat=slice(None, None, -1)).to_netcdf("b.nc")
    line = "label a.nc --select time=1 --threshold 15 --intensity"
    straight, turned = (
        kernos.result(line, name)["stats/intensity_sum"] for name in ("a.nc", "b.nc")
    )
    np.testing.assert_array_equal(turned, straight)
    kernos("interpolate b.nc --like a.nc --select time=2 -o o.tif")
    info, cells = read_with_gdal("o.tif")
    assert (
        info["geoTransform"] == [-1, 2, 0, 59.5, 0, -1]
        and "4326" in info["coordinateSystem"]["wkt"]
    )
    np.testing.assert_array_equal(cells[0, ::-1][:6], SST[2, :6])
    gridded().assign_coords(lon=LON + 1).to_netcdf("b.nc")
    kernos.fails(1, "resample one onto the other", line, "b.nc -o o.h5")


@pytest.mark.parametrize("unit", ["m", "km"])
def test_a_projection_is_read_from_its_parameters_and_kept(kernos, unit):
    mapping = {"grid_mapping_name": "lambert_azimuthal_equal_area", "earth_radius": 6371000.0}
    mapping |= {"longitude_of_projection_origin": 10.0, "latitude_of_projection_origin": 52.0}
    axes = {
        name: (
            name,
            np.arange(-4, n - 4) * (1e4 if unit == "m" else 10),
            {"units": unit, "standard_name": f"projection_{name}_coordinate"},
        )
        for name, n in (("y", 10), ("x", 12))
    }
    field = (("y", "x"), SST[0], {"grid_mapping": "laea"})
    xarray.Dataset({"v": field, "laea": ((), 0, mapping)}, axes).to_netcdf("a.nc")
    Path("t.csv").write_text("lon,lat\n10,52\n10.29,52.09\n")
    found = kernos.result("interpolate a.nc --targets t.csv --k 1")["values"]
    np.testing.assert_array_equal(found[0], SST[0, [4, 5], [4, 6]])
    kernos("label a.nc --threshold 15 -o o.nc")
    assert "Lambert Azimuthal Equal Area" in gdal("gdalinfo", "o.nc")
    kernos("label a.nc --threshold 15 --check o.nc")


def test_variables_in_groups_find_their_coordinates(kernos):
    with netcdf.Dataset("a.nc", "w") as file:
        file.createDimension("line", 10), file.createDimension("pixel", 12)
        lat, lon = np.meshgrid(LAT, LON, indexing="ij")
        arrays = {
            "navigation/latitude": lat,
            "navigation/longitude": lon,
            "data/sst": SST[0],
            "data/chl": SST[1],
        }
        for name, values in arrays.items():
            file.createVariable(name, "f8", ("line", "pixel"))[:] = values
    kernos.fails(1, "name one of: a.nc:/data/sst (10 x 12), a.nc:/data/chl", "label a.nc -o o.h5")
    kernos.fails(1, "there is no /data/ice", "label a.nc:/data/ice -o o.h5")
    filled = kernos.result("interpolate a.nc:/data/chl --fill")["values"][0]
    assert np.isfinite(filled).all() and (filled[:6] == SST[1, :6]).all()


def test_a_forest_takes_variables_as_bands(kernos):
    gridded(height=(("lat", "lon"), SST[0])).to_netcdf("a.nc")
    Path("t.csv").write_text(
        "height,sst,warm\n" + "".join(f"0,{t / 10},{int(t > 150)}\n" for t in range(140, 160))
    )
    kernos(
        "forest fit t.csv --target warm --n-estimators 1 --no-bootstrap --max-features 2 -o m.h5"
    )
    found = kernos.result("forest predict m.h5 a.nc --select time=2")["prediction"]
    np.testing.assert_array_equal(found, np.where(np.isnan(SST[2]), -1, SST[2] > 15))


@pytest.mark.parametrize("kind", ["CLASSIC", "64BIT", "64BIT_DATA"])
def test_a_classic_file_that_is_cut_off_is_refused(kernos, kind):
    gridded().to_netcdf("a.nc", format=f"NETCDF3_{kind}", engine="netcdf4")
    kernos("label a.nc --select time=0 -o whole.h5")
    whole = Path("a.nc").read_bytes()
    for size in len(whole) // 2, len(whole) - 8:
        Path("a.nc").write_bytes(whole[:size])
        kernos.fails(1, "is cut off", "label a.nc --select time=0 -o o.h5")
