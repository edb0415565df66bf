"""Answers as an xarray Dataset with CF coordinates, and as NetCDF or GeoTIFF."""

import json
from pathlib import Path

import numpy as np
import rasterio
import xarray as xr

from landwater.base.files import replacing
from landwater.errors import InputError
from landwater.geo.grid import LAND_WATER, RADIUS_M
from landwater.questions import bands
from landwater.store.answers import Answers

# In the order of a GeoTIFF's bands.
_VARIABLES = {
    "p_land": ("probability of Land against Water", "1"),
    "elevation_m": ("the model's elevation", "m"),
    "log_odds": ("natural log-odds of Land against Water", "1"),
    "logp_land": ("natural log-probability of Land", "1"),
    "logp_water": ("natural log-probability of Water", "1"),
    "mass": ("probability on the candidate answers", "1"),
    "votes": ("answers given for the point", "1"),
    "truth_m": ("the file's own true elevation", "m"),
}


def _crs(task: str) -> rasterio.CRS:
    if task == LAND_WATER:
        return rasterio.CRS.from_epsg(4326)
    name, radius = task.title(), RADIUS_M[task]
    return rasterio.CRS.from_wkt(
        f'GEOGCS["{name}",DATUM["{name}",SPHEROID["{name}",{radius},0]],'
        'PRIMEM["Reference meridian",0],UNIT["degree",0.0174532925199433]]'
    )


def to_dataset(answers: Answers) -> xr.Dataset:
    """On (lat, lon), with NaN where a point was not asked. Points on no grid are on `point`."""
    lattice = answers.lattice
    dims = ("lat", "lon") if lattice else ("point",)

    def variable(values: np.ndarray, long_name: str, units: str, *more: str) -> xr.Variable:
        data = lattice.image(values, **answers.where) if lattice else values
        return xr.Variable((*dims, *more), data, {"long_name": long_name, "units": units})

    data = {
        name: variable(answers[name], *how) for name, how in _VARIABLES.items() if name in answers
    }
    coords = {
        name: xr.Variable(
            name if lattice else "point",
            getattr(lattice, name) if lattice else answers[name],
            {"standard_name": standard, "units": f"degrees_{towards}", "axis": axis},
            {"_FillValue": None},
        )
        for name, standard, towards, axis in (
            ("lat", "latitude", "north", "Y"),
            ("lon", "longitude", "east", "X"),
        )
    }
    if answers.readout == "bands":
        shares, edges_m = answers.distribution()
        low, high = bands.central_range(shares, edges_m)
        data["p10_m"] = variable(low, "10th percentile of the model's elevation", "m")
        data["p90_m"] = variable(high, "90th percentile of the model's elevation", "m")
        data["p_band"] = variable(shares, "probability of the band", "1", "band").transpose(
            "band", ...
        )
        coords["band_low_m"] = xr.Variable("band", edges_m[:-1], {"units": "m"})
        coords["band_high_m"] = xr.Variable("band", edges_m[1:], {"units": "m"})
    if answers.task in RADIUS_M:
        mapping = {
            "grid_mapping_name": "latitude_longitude",
            "crs_wkt": _crs(answers.task).to_wkt(),
        }
        coords["crs"] = xr.Variable((), 0, mapping)
        for each in data.values():
            each.attrs["grid_mapping"] = "crs"
    attrs = {"Conventions": "CF-1.8", "title": answers.name, "task": answers.task}
    attrs["readout"] = answers.readout
    if answers.record:
        attrs["run_json"] = json.dumps(answers.record)
    return xr.Dataset(data, coords, attrs)


def export(answers: Answers, path: Path) -> None:
    """The format follows the suffix."""
    suffix, lattice = path.suffix.lower(), answers.lattice
    if suffix not in (".nc", ".tif", ".tiff"):
        raise InputError(f"cannot tell the format of {path}; end it in .nc or .tif")
    dataset = to_dataset(answers)
    if suffix == ".nc":
        with replacing(path) as temporary:
            dataset.to_netcdf(temporary, engine="h5netcdf")
        return
    if lattice is None:
        raise InputError(f"{answers.name} is on no grid, which a GeoTIFF needs; export to .nc")
    if answers.task not in RADIUS_M:
        raise InputError(f"a GeoTIFF names its body; add --task for {answers.name}")
    layers = {str(name): layer for name, layer in dataset.data_vars.items() if layer.ndim == 2}
    transform = rasterio.transform.from_origin(
        lattice.west - lattice.lon_step / 2,
        lattice.north + lattice.lat_step / 2,
        lattice.lon_step,
        lattice.lat_step,
    )
    shape = {"count": len(layers), "height": len(lattice.lat), "width": len(lattice.lon)}
    place = {"crs": _crs(answers.task), "transform": transform}
    storage = {"driver": "GTiff", "dtype": "float64", "nodata": np.nan, "compress": "deflate"}
    with (
        replacing(path) as temporary,
        rasterio.open(temporary, "w", **shape, **place, **storage) as out,
    ):
        out.write(np.stack(list(layers.values())))
        out.descriptions = tuple(layers)
