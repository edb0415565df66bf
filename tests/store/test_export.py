import pandas as pd
import pytest
import rasterio
import xarray as xr

from landwater import open_run
from tests.support.maps import noisy, saved


@pytest.mark.parametrize(("options", "name"), [({}, "p_land"), ({"task": "mars"}, "elevation_m")])
def test_exports_put_each_answer_at_its_point(cli, stored, options, name):
    run = stored(**options)
    row = pd.read_csv(run / "answers.csv").iloc[17]
    cli("export", run).ok()
    cli("export", run, "--out", "run.tif").ok()
    with xr.open_dataset("run.nc") as dataset, rasterio.open("run.tif") as image:
        assert float(dataset[name].sel(lat=row["lat"], lon=row["lon"])) == pytest.approx(row[name])
        assert dataset[name].variable.equals(open_run(run)[name].variable)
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


def test_a_region_across_180_stays_in_one_piece(cli, stored):
    run = stored(region="150,-30,-150,30")
    row = pd.read_csv(run / "answers.csv").query("lon == -165").iloc[0]
    with rasterio.open(cli("export", run, "--out", "run.tif").ok().out.strip()) as image:
        assert tuple(image.bounds) == (150, -30, 210, 30)
        assert next(image.sample([(195, row["lat"])]))[0] == pytest.approx(row["p_land"])


def test_moved_points_fill_their_cells_and_say_where_they_were_asked():
    table = noisy(30)
    dataset = open_run(saved(moved := table.assign(lat=table["lat"] + table.index % 7 / 10)))
    assert dataset["lat"].values.tolist() == [75, 45, 15, -15, -45, -75]
    assert dataset["lat_asked"].values.ravel() == pytest.approx(moved["lat"])
    assert dataset["log_odds"].values.ravel() == pytest.approx(table["log_odds"])
    assert "off a 30° grid" in dataset.attrs["comment"]


def test_points_on_no_grid_are_a_list(cli):
    table = pd.DataFrame({"lat": [59.91, -12.046], "lon": [10.75, -77.043]})
    path = saved(table.assign(votes_land=[3, 0], votes_water=1))
    cli("export", path, "--out", "map.tif").refused("no grid", ".nc")
    with xr.open_dataset(cli("export", path).ok().out.strip()) as dataset:
        found = dataset.to_dataframe()[["lat", "p_land", "votes"]].to_numpy().ravel()
    assert found == pytest.approx([59.91, 0.75, 4, -12.046, 0, 1])
