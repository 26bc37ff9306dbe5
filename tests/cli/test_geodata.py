"""Rasters, layers and lidar as GDAL and laspy write them, and results as GDAL reads them."""

import csv
import json
import socket
from pathlib import Path

import h5py
import numpy as np
import pytest

from geo_samples import gdal

rasterio = pytest.importorskip("rasterio")
warp = pytest.importorskip("rasterio.warp")

UTM = rasterio.Affine(1000, 0, 400000, 0, -1000, 5250000)
RANDOM = np.random.default_rng(0)
HEIGHTS = RANDOM.integers(1, 200, (30, 40)).astype("u1")
HOLE = np.pad(np.ones((14, 16), bool), [(16, 0), (16, 8)])
STATIONS = "lon,lat,rain\n7.8,47.2,10\n8.0,47.3,50\n7.9,47.25,90\n"


def raster(name, cells=HEIGHTS, crs="EPSG:32632", place=UTM, driver="GTiff", **options):
    """Returns it open, for more to be written."""
    cells = cells.reshape(-1, *cells.shape[-2:])
    file = rasterio.open(name, "w", driver, *cells.shape[::-1], crs, place, cells.dtype, **options)
    file.write(cells)
    return file


def band(name):
    with rasterio.open(name) as file:
        return file.read(1, masked=True)


def rows(name):
    with open(name) as file:
        return list(csv.DictReader(file))


def centres(place, shape):
    y, x = np.mgrid[: shape[0], : shape[1]] + 0.5
    return place.a * x + place.b * y + place.c, place.d * x + place.e * y + place.f


def write_holed(kind):
    """200s in the hole, which the file marks as missing in that way. Returns its name."""
    cells = np.where(HOLE, 200, HEIGHTS).astype("u1")
    if kind == "code":
        raster("a.tif", cells, nodata=200).close()
    elif kind == "side code":
        raster("a.tif", cells).close()
        notes = '<PAMRasterBand band="1"><NoDataValue>200</NoDataValue></PAMRasterBand>'
        Path("a.tif.aux.xml").write_text(f"<PAMDataset>{notes}</PAMDataset>")
    elif kind in ("inner mask", "side mask"):
        with (
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=kind == "inner mask"),
            raster("a.tif", cells) as file,
        ):
            file.write_mask(~HOLE)
    elif kind == "alpha":
        raster("a.tif", np.stack([cells, np.uint8(255) * ~HOLE]), alpha="YES").close()
    elif kind == "absent tile":
        raster(
            "a.tif", HEIGHTS * ~HOLE, tiled=True, blockxsize=16, blockysize=16, sparse_ok=True
        ).close()
    elif kind == "mosaic":
        for i, (y, x) in enumerate([(0, 0), (16, 0), (16, 32)]):
            part = HEIGHTS[y : y + 16, x : x + (16 if y else 40)]
            raster(f"{i}.tif", part, place=UTM * rasterio.Affine.translation(x, y)).close()
        gdal("gdalbuildvrt", "-q", "a.vrt", "0.tif", "1.tif", "2.tif")
        return "a.vrt"
    else:
        raster(
            kind,
            cells,
            driver={"a.img": "HFA", "a.asc": "AAIGrid", "a.dat": "ENVI"}[kind],
            nodata=200,
        ).close()
        return kind
    return "a.tif"


@pytest.mark.parametrize(
    "kind",
    [
        "code",
        "side code",
        "inner mask",
        "side mask",
        "alpha",
        "absent tile",
        "mosaic",
        "a.img",
        "a.asc",
        "a.dat",
    ],
)
def test_missing_is_missing_however_it_is_marked(kernos, kind):
    name = write_holed(kind)
    result = kernos.result(f"label {name} --threshold -1 --fill-holes --intensity {name}")
    np.testing.assert_array_equal(result["labels"], ~HOLE)
    np.save("all.npy", np.ones(HOLE.shape, "u1"))
    for more in "", "--slab-bytes 3000":
        stats = kernos.result("label all.npy --intensity", name, more)["stats"]
        assert stats["intensity_sum"][0] == HEIGHTS[~HOLE].sum()
        assert stats["intensity_min"][0] == HEIGHTS[~HOLE].min()

    assert kernos.report("interpolate", name, "--fill -o o.tif")["values_missing"] == [HOLE.sum()]
    filled = band("o.tif")
    assert (filled[~HOLE] == HEIGHTS[~HOLE]).all() and filled.min() >= 1 and filled.max() < 200

    Path("t.csv").write_text("h,kind\n" + "".join(f"{h},{h // 100}\n" for h in range(200)))
    kernos("forest fit t.csv --target kind --n-estimators 1 --no-bootstrap -o m.h5")
    kernos("forest predict m.h5", name, "--by-position -o p.tif")
    np.testing.assert_array_equal(band("p.tif").filled(9), np.where(HOLE, 9, HEIGHTS // 100))


def test_each_band_has_its_own_scale_and_unit(kernos):
    with raster("a.tif", np.full((2, 5, 5), 15000, "u2"), nodata=0) as file:
        file.scales, file.offsets, file.units = [0.02, 2], [-273.15, 0], ["degC", "degC"]
    kernos("interpolate a.tif --resolution 2000 --k 1 -o o.tif")
    with rasterio.open("o.tif") as file:
        assert file.scales == (1, 1) and file.units == ("degC", "degC") and np.isnan(file.nodata)
        assert file.read()[:, 0, 0].tolist() == [15000 * 0.02 - 273.15, 30000]
    assert kernos.report("label a.tif --select band=0 --threshold 27 -o o.h5")["count"] == 0


def test_an_outputs_code_discards_no_value(kernos):
    Path("s.csv").write_text("x,y,rain\n0.5,0.5,0\n1.5,0.5,4\n")
    line = "interpolate s.csv --origin 0,1 --step=1,-1 --size 3,1 --radius 0.1 --force"
    kernos(line, "--output-nodata 0 -o o.tif")
    assert band("o.tif").mask.tolist() == [[False, False, True]]
    assert band("o.tif").filled(9)[0] == pytest.approx([0, 4, 9], abs=1e-300)
    kernos(line, "--nodata 4 --output-nodata -1 -o o.csv")
    assert [row["rain"] for row in rows("o.csv")] == ["0", "-1", "-1"]
    kernos.fails(2, "is one of the classes", line, "--method majority --output-nodata 4 -o o.csv")


def test_classes_with_a_palette_are_voted_on(kernos):
    with raster("a.tif", np.where(HOLE, 11, 42).astype("u1")) as file:
        file.write_colormap(1, {11: (0, 0, 255), 42: (0, 99, 0)})
    assert (
        kernos.report("interpolate a.tif --resolution 700 -o o.tif")["options"]["method"]
        == "majority"
    )
    with rasterio.open("o.tif") as file:
        assert set(np.unique(file.read())) == {11, 42} and file.colormap(1)[42][:3] == (0, 99, 0)


@pytest.mark.parametrize(
    ("crs", "place"),
    [
        ("EPSG:32632", rasterio.Affine(731, 0, 401010, 0, -731, 5249020)),
        ("EPSG:32632", rasterio.Affine(500, 100, 403010, 100, -500, 5245020)),
        ("EPSG:4326", rasterio.Affine(0.007, 0, 7.72, 0, -0.007, 47.37)),
        (
            "+proj=laea +lat_0=47 +lon_0=8 +datum=WGS84",
            rasterio.Affine(600, 0, -19000, 0, -600, 40000),
        ),
    ],
)
def test_the_nearest_cell_is_copied_onto_any_grid(kernos, crs, place):
    raster("a.tif").close()
    raster("like.tif", np.zeros((25, 35), "u1"), crs, place).close()
    kernos("interpolate a.tif --like like.tif --k 1 --strip-bytes 9000 -o o.tif")
    x, y = np.array(warp.transform(crs, "EPSG:32632", *map(np.ravel, centres(place, (25, 35)))))
    expected = HEIGHTS[((5250000 - y) // 1000).astype(int), ((x - 400000) // 1000).astype(int)]
    with rasterio.open("o.tif") as ours, rasterio.open("like.tif") as like:
        assert (ours.crs, ours.transform, ours.dtypes) == (like.crs, like.transform, ("uint8",))
        np.testing.assert_array_equal(ours.read(1).ravel(), expected)


def test_a_rotated_raster_and_a_world_file_place_their_cells(kernos):
    place = rasterio.Affine(500, 100, 403000, 100, -500, 5245000)
    raster("a.tif", place=place).close()
    raster("a.png", crs=None, place=place, driver="PNG", worldfile="YES").close()
    x, y = centres(place, HEIGHTS.shape)
    np.savetxt("t.csv", np.c_[x.ravel() + 9, y.ravel()], delimiter=",", header="x,y", comments="")
    for name in "a.tif", "a.png":
        found = kernos.result("interpolate", name, "--targets t.csv --k 1")["values"]
        np.testing.assert_array_equal(found[0], HEIGHTS.ravel())
    kernos("label a.tif -o o.tif")
    with rasterio.open("o.tif") as file:
        assert file.transform == place and file.crs.to_epsg() == 32632


def test_stations_in_degrees_reach_a_grid_in_metres(kernos):
    Path("s.csv").write_text(STATIONS)
    raster("like.tif").close()
    kernos("interpolate s.csv --like like.tif --k 1 -o o.tif")
    x, y = warp.transform("EPSG:4326", "EPSG:32632", [7.8, 8.0, 7.9], [47.2, 47.3, 47.25])
    with rasterio.open("o.tif") as file:
        assert [cell[0] for cell in file.sample(zip(x, y, strict=True))] == [10, 50, 90]
    Path("s.csv").write_text(STATIONS.replace("lon,lat", "x,y"))
    kernos.fails(1, "give the source's --crs", "interpolate s.csv --like like.tif --k 1 -o p.tif")
    kernos.fails(1, "name the columns lon and lat", "interpolate like.tif --targets s.csv -o p.csv")
    kernos("interpolate s.csv --crs WGS84 --like like.tif --k 1 -o p.tif")
    np.testing.assert_array_equal(band("p.tif"), band("o.tif"))


def test_rasters_with_no_place_in_common_are_refused(kernos):
    raster("a.tif").close()
    raster("b.tif", crs="EPSG:32633").close()
    for line in "interpolate a.tif --like b.tif", "label a.tif --intensity b.tif":
        kernos.fails(1, "UTM zone 33N (EPSG:32633), but", line, "-o o.h5")
    raster("b.tif", place=UTM * rasterio.Affine.translation(1, 0)).close()
    kernos.fails(1, "resample one onto the other", "label a.tif --intensity b.tif -o o.h5")


def test_geographic_coordinates_are_measured_on_the_sphere(kernos):
    Path("s.csv").write_text("Longitude,Latitude,v\n11.5,70,1\n10,71,2\n")
    Path("t.csv").write_text("x,y\n10,70\n")
    line = "interpolate s.csv --k 1 --targets t.csv"
    assert kernos.result(line)["values"][0, 0] == 1
    assert kernos.result(line, "--plane")["values"][0, 0] == 2
    kernos.fails(2, "give --plane", line, "--max-per-quadrant 1 -o o.h5")
    kernos.fails(2, "the longitude first", line, "--coords latitude,longitude -o o.h5")
    Path("s.csv").write_text("lon,lat,v\n179,-17,1\n-179,-18,2\n178,-16,3\n")
    assert kernos.result("interpolate s.csv --resolution 0.1")["values"].shape == (1, 20, 30)
    Path("s.csv").write_text("lon,lat,v\n81,10,1\n-999,10,500\n")
    kernos.fails(1, "-999", line, "-o o.h5")


@pytest.mark.parametrize("unit", [1e-12, 1e-7, 1e9])
def test_no_result_depends_on_the_unit(kernos, unit):
    Path("s.csv").write_text(f"x,y,v\n0,0,0\n{4 * unit},0,10\n")
    Path("t.csv").write_text(f"x,y\n{unit},0\n")
    assert kernos.result("interpolate s.csv --targets t.csv")["values"][0, 0] == pytest.approx(1)


def test_one_neighbour_gives_its_value_exactly(kernos):
    table = np.c_[1000 * RANDOM.random((200, 2)), RANDOM.integers(1, 100, (200, 2)) / 10]
    np.savetxt("s.csv", table, delimiter=",", header="x,y,v,w", comments="")
    for options in "--k 1", "--k 1 --power 3 --smoothing 5", "--radius 30":
        result = kernos.result("interpolate s.csv --resolution 10", options)
        assert np.isin(result["values"][...][result["count"][...] == 1], table[:, 2:]).all()


@pytest.mark.parametrize("name", ["p.gpkg", "p.shp", "p.geojson"])
def test_points_come_from_a_layer_with_their_own_columns(kernos, name):
    Path("s.csv").write_text("lon,lat,rain,town\n7.8,47.2,10,=Olten\n8.0,47.3,50,Aarau\n")
    options = "-oo X_POSSIBLE_NAMES=lon -oo Y_POSSIBLE_NAMES=lat -oo KEEP_GEOM_COLUMNS=NO"
    options += " -oo AUTODETECT_TYPE=YES -s_srs EPSG:4326 -t_srs EPSG:3857"
    gdal("ogr2ogr", name, "s.csv", *options.split())
    assert b"layer of 2 points" in kernos("info", name).stdout
    kernos("interpolate", name, "--targets s.csv --k 1 -o o.csv")
    assert [(row["lon"], row["rain"], row["rain_target"]) for row in rows("o.csv")] == [
        ("7.8", "10", "10"),
        ("8", "50", "50"),
    ]
    kernos("interpolate s.csv --targets", name, "--k 1 -o p.csv")
    assert [(row["rain"], row["town"]) for row in rows("p.csv")] == [
        ("10", "'=Olten"),
        ("50", "Aarau"),
    ]


def test_targets_keep_their_columns_as_they_were_typed(kernos):
    Path("s.csv").write_text("E,N,v\n0,0,1\n5,5,2\n")
    Path("t.csv").write_text(
        'id;x;y;depth;note\n007;0;0;-1,5;"a;b"\n12345678901234567890;5;5;2,25;\n'
    )
    kernos("interpolate s.csv --coords E,N --targets t.csv -o o.csv")
    assert Path("o.csv").read_text().splitlines() == [
        "x,y,v,id,depth,note",
        '0,0,1,007,-1.5,"a;b"',
        "5,5,2,12345678901234567890,2.25,",
    ]
    result = kernos.result("interpolate s.csv --coords E,N --targets t.csv")
    assert result["targets/id"].asstr()[0] == "007"


def test_a_layer_of_polygons_is_refused(kernos):
    shape = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [0, 1], [0, 0]]]}
    Path("a.geojson").write_text(
        json.dumps({"type": "Feature", "geometry": shape, "properties": {}})
    )
    kernos.fails(
        1, "has a polygon; expected points", "interpolate a.geojson --resolution 1 -o o.h5"
    )


@pytest.mark.parametrize(
    "source", ["/vsicurl/{0}/a.tif", "{0}/a.tif", 'NETCDF:"{0}/a.nc":v', "service.xml"]
)
def test_no_file_makes_it_reach_the_network(kernos, source):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        window = "<DataWindow><UpperLeftX>0</UpperLeftX><UpperLeftY>1</UpperLeftY><LowerRightX>1"
        window += "</LowerRightX><LowerRightY>0</LowerRightY><TileLevel>0</TileLevel></DataWindow>"
        service = f'<Service name="TMS"><ServerUrl>{address}/${{z}}</ServerUrl></Service>'
        Path("service.xml").write_text(
            f"<GDAL_WMS>{service}{window}<Timeout>2</Timeout></GDAL_WMS>"
        )
        name = source.format(address)
        inner = f"<SimpleSource><SourceFilename>{name}</SourceFilename></SimpleSource>"
        text = f'<VRTRasterBand dataType="Byte">{inner}</VRTRasterBand>'
        Path("a.vrt").write_text(f'<VRTDataset rasterXSize="4" rasterYSize="4">{text}</VRTDataset>')
        kernos.fails(1, "a.vrt", "label a.vrt -o o.h5")
        Path("s.csv").write_text(STATIONS)
        kernos.fails(2, "--crs", f"interpolate s.csv --resolution 1 -o o.h5 --crs {address}/crs")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_mosaics_tiles_are_not_overwritten(kernos):
    kernos.fails(
        1, "1.tif: is an input", "interpolate", write_holed("mosaic"), "--fill -o 1.tif --force"
    )


def test_a_plain_tiff_loads_no_gdal(kernos):
    pytest.importorskip("tifffile").imwrite("a.tif", HEIGHTS)
    Path("s.csv").write_text("x,y,v\n0,0,1\n5,5,2\n")
    for line in "label a.tif -o o.tif", "interpolate s.csv --resolution 1 -o p.tif":
        loaded = kernos(line, env={"LD_DEBUG": "files"}).stderr
        assert b"libhdf5" in loaded or b"libc.so" in loaded
        assert b"libgdal" not in loaded and b"libnetcdf" not in loaded


def test_a_rasters_codes_and_band_names_are_the_models(kernos):
    soil, red, nir = RANDOM.choice([2, 10, 31], 300), RANDOM.random(300), RANDOM.random(300)
    table = np.c_[red, nir, soil, soil * (nir > 0.5)]
    np.savetxt("t.csv", table, "%g", ",", header="red,nir,soil,y", comments="")
    kernos(
        "forest fit t.csv --target y --categorical soil --max-features 3 --n-estimators 9 -o m.h5"
    )
    for i, name in enumerate(["a.tif", "b.tif"]):
        cells = np.array([[[2, 10, 31]], [[0.9, 0.9, 0.1 + 0.8 * i]], [[0.1, 0.1, 0.9]]], "f4")
        with raster(name, cells) as file:
            file.descriptions = ["soil", "NIR", None]
    kernos("forest predict m.h5 a.tif b.tif -o {}_y.cog.tif")
    assert [band(f"{name}_y.cog.tif")[0].tolist() for name in "ab"] == [[2, 10, 0], [2, 10, 31]]
    with h5py.File("m.h5") as model:
        assert model["level_text"].asstr()[...].tolist() == ["10", "2", "31"]


def write_tile(name, west, point_format=6, crs="EPSG:26910+5703"):
    """A slope, with noise far above and below it. Returns the ground."""
    laspy = pytest.importorskip("laspy")
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.scales, header.offsets = [0.01] * 3, [5e5, 5e6, 0]
    header.vlrs.append(
        laspy.vlrs.known.WktCoordinateSystemVlr(rasterio.CRS.from_string(crs).to_wkt())
    )
    header.global_encoding.wkt = True
    header.add_extra_dim(laspy.ExtraBytesParams("wet", "i2", scales=[0.5], offsets=[1]))
    cloud, count = laspy.LasData(header), 120_000
    cloud.x, cloud.y = (
        5e5 + west + RANDOM.uniform(0.3, 19.8, count),
        5e6 + RANDOM.uniform(0.3, 19.8, count),
    )
    cloud.z = np.r_[900, -300, 700, (np.array(cloud.x)[3:] - 5e5) / 4]
    cloud.classification = np.r_[18, 7, np.full(count - 2, 2)]
    cloud.withheld, cloud.wet = np.arange(count) == 2, np.full(count, west + 1.5)
    cloud.intensity, cloud.return_number = np.arange(count) % 999, np.arange(count) % 7
    if "red" in cloud.point_format.dimension_names:
        cloud.green, cloud.gps_time = np.arange(count) % 77, np.arange(count) / 8
    cloud.write(name)


@pytest.mark.parametrize("point_format", [0, 3, 6, 8, 10])
def test_laz_holds_what_las_does(kernos, point_format):
    write_tile("a.las", 0, point_format)
    pytest.importorskip("laspy").read("a.las").write("a.laz")
    fields = "z,intensity,return_number,index,wet" + ",green,gps_time" * (
        point_format in (3, 8, 10)
    )
    for chosen in "z", fields:
        plain, packed = (
            kernos.result(
                f"interpolate {name} --resolution 0.5 --k 1 --threads 2 --fields", chosen
            )["values"]
            for name in ("a.las", "a.laz")
        )
        np.testing.assert_array_equal(packed, plain)
    assert np.all(packed[4] == 1.5) and packed[1].max() > 900
    Path("a.laz").write_bytes(Path("a.laz").read_bytes()[:200_000])
    kernos.fails(1, "is cut off or damaged", "interpolate a.laz --resolution 1 -o o.h5")


def test_tiles_give_one_cog_without_their_noise(kernos):
    for west in 0, 20:
        write_tile(f"{west}.laz", west)
    report = kernos.report("interpolate 0.laz 20.laz --resolution 0.5 --type float32 -o o.cog.tif")
    assert (report["sources"], report["sources_filtered"]) == (240_000, 6)
    info = json.loads(gdal("gdalinfo", "-json", "o.cog.tif"))
    assert info["metadata"]["IMAGE_STRUCTURE"]["LAYOUT"] == "COG"
    assert (
        "NAVD88" in info["coordinateSystem"]["wkt"] and "26910" in info["coordinateSystem"]["wkt"]
    )
    assert info["geoTransform"] == [5e5, 0.5, 0, 5e6 + 20, 0, -0.5]
    np.testing.assert_allclose(
        band("o.cog.tif"), np.tile(np.arange(80) / 8 + 1 / 16, (40, 1)), atol=0.05
    )
    assert kernos.result("interpolate 20.laz --resolution 4").attrs["origin"].tolist() == [
        500020,
        5000020,
    ]
    assert (
        kernos.result("interpolate 0.laz --resolution 4 --point-classes 18")["values"][0, 0, 0]
        == 900
    )
    raster(
        "like.tif", HEIGHTS, "EPSG:4326", rasterio.Affine(1e-5, 0, -123, 0, -1e-5, 45.1537)
    ).close()
    kernos("interpolate 0.laz --like like.tif -o p.tif")
    assert "NAVD88" in gdal("gdalinfo", "p.tif")
    write_tile("20.laz", 20, crs="EPSG:26911")
    kernos.fails(1, "but 0.laz is in", "interpolate 0.laz 20.laz --resolution 1 -o o.h5")
