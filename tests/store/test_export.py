import pandas as pd
import pytest
import rasterio
import xarray as xr

from landwater import open_run


@pytest.mark.parametrize(("options", "name"), [({}, "p_land"), ({"task": "mars"}, "elevation_m")])
def test_exports_put_each_answer_at_its_point(cli, stored, options, name):
    run = stored(**options)
    row = pd.read_csv(run / "answers.csv").iloc[17]
    cli("export", run).ok()
    cli("export", run, "--out", "run.tif").ok()
    with xr.open_dataset("run.nc") as dataset, rasterio.open("run.tif") as image:
        assert float(dataset[name].sel(lat=row["lat"], lon=row["lon"])) == pytest.approx(row[name])
        assert dataset[name].equals(open_run(run)[name])
        [values] = image.sample([(row["lon"], row["lat"])])
        assert values[image.descriptions.index(name)] == pytest.approx(row[name])


def test_an_unknown_format(cli, run):
    cli("export", run, "--out", "run.xlsx").refused(".nc")


@pytest.mark.parametrize(
    ("options", "unit", "figure"),
    [
        ({}, "1", {"semi_major_axis": 6_378_137}),
        ({"task": "mars"}, "m", {"earth_radius": 3_396_190}),
    ],
)
def test_exports_declare_their_units_and_body(cli, stored, options, unit, figure):
    for name in ("run.nc", "run.tif"):
        cli("export", stored(**options), "--out", name).ok()
    with xr.open_dataset("run.nc") as dataset, rasterio.open("run.tif") as image:
        assert image.units[0] == unit and all(image.units)
        assert figure.items() <= dataset["crs"].attrs.items()
        assert dataset["crs"].dtype == "int32"
