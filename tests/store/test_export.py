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
