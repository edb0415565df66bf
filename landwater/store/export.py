"""Answers as an xarray Dataset with CF coordinates, and as NetCDF or GeoTIFF."""

import io
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import rasterio
import xarray as xr

from landwater.errors import InputError
from landwater.geo.worlds import EARTH, RADIUS_M
from landwater.store.answers import Answers
from landwater.store.variables import Variable


def _crs(world: str) -> rasterio.CRS:
    if world == EARTH:
        return rasterio.CRS.from_epsg(4326)
    name, radius = world.title(), RADIUS_M[world]
    return rasterio.CRS.from_wkt(
        f'GEOGCS["{name}",DATUM["{name}",SPHEROID["{name}",{radius},0]],'
        'PRIMEM["Reference meridian",0],UNIT["degree",0.0174532925199433]]'
    )


def _grid_mapping(world: str) -> dict[str, object]:
    figure = (
        {"semi_major_axis": 6_378_137.0, "inverse_flattening": 298.257223563}  # WGS 84.
        if world == EARTH
        else {"earth_radius": float(RADIUS_M[world])}  # CF's name for any sphere's.
    )
    return {"grid_mapping_name": "latitude_longitude", "crs_wkt": _crs(world).to_wkt(), **figure}


def placed(answers: Answers, variable: Variable) -> xr.Variable:
    lattice, along = answers.lattice, variable.along
    values = variable.values.astype(float)
    values = lattice.image(values, **answers.centres) if lattice else values
    dims = ("lat", "lon") if lattice else ("point",)
    return xr.Variable((*dims, *along), values, variable.attrs).transpose(*along, ...)


def to_dataset(
    answers: Answers, variables: Mapping[str, Variable], world: str | None
) -> xr.Dataset:
    """On (lat, lon), with NaN where a point was not asked. Points on no grid are on `point`."""
    lattice = answers.lattice
    asked = {
        "lat_asked": Variable.of(answers["lat"], "latitude asked within the cell", "degree"),
        "lon_asked": Variable.of(answers["lon"], "longitude asked within the cell", "degree"),
    }
    variables = {**variables, **(asked if answers.is_jittered else {})}
    data = {name: placed(answers, variable) for name, variable in variables.items()}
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
    for variable in variables.values():
        coords |= {
            name: xr.Variable(variable.along[0], *coord) for name, coord in variable.coords.items()
        }
    if world:
        coords["crs"] = xr.Variable((), np.int32(0), _grid_mapping(world))  # CF-1.8 has no int64.
        for each in data.values():
            each.attrs["grid_mapping"] = "crs"
    attrs = {"Conventions": "CF-1.8", "title": answers.name, "task": answers.task}
    attrs["readout"] = answers.readout
    if answers.notes:
        attrs["comment"] = " ".join(answers.notes)
    if answers.record:
        attrs["run_json"] = json.dumps(answers.record.model_dump(mode="json"))
    return xr.Dataset(data, coords, attrs)


def encode(
    answers: Answers, variables: Mapping[str, Variable], world: str | None, path: Path
) -> bytes:
    """The content of a NetCDF or GeoTIFF file, by the suffix of `path`."""
    suffix, lattice = path.suffix.lower(), answers.lattice
    if suffix not in (".nc", ".tif", ".tiff"):
        raise InputError(f"cannot tell the format of {path}; end it in .nc or .tif")
    dataset = to_dataset(answers, variables, world)
    if suffix == ".nc":
        dataset.to_netcdf(buffer := io.BytesIO(), engine="h5netcdf")
        return buffer.getvalue()
    if lattice is None:
        raise InputError(f"{answers.name} is on no grid, which a GeoTIFF needs; export to .nc")
    if world is None:
        raise InputError(f"a GeoTIFF names its body; add --task for {answers.name}")
    layers = {str(name): layer for name, layer in dataset.data_vars.items() if layer.ndim == 2}
    transform = rasterio.transform.from_origin(
        lattice.lon[0] - lattice.lon_step / 2,
        lattice.lat[0] + lattice.lat_step / 2,
        lattice.lon_step,
        lattice.lat_step,
    )
    shape = {"count": len(layers), "height": len(lattice.lat), "width": len(lattice.lon)}
    place = {"crs": _crs(world), "transform": transform}
    storage = {"driver": "GTiff", "dtype": "float64", "nodata": np.nan, "compress": "deflate"}
    with rasterio.MemoryFile() as memory:
        with memory.open(**shape, **place, **storage) as out:
            out.write(np.stack(list(layers.values())))
            out.descriptions = tuple(layers)
            out.units = tuple(layer.attrs.get("units", "") for layer in layers.values())
            out.update_tags(**{k: v for k, v in dataset.attrs.items() if k != "Conventions"})
            for band, layer in enumerate(layers.values(), 1):
                out.update_tags(band, **_band_tags(layer.attrs))
        return memory.read()


def _band_tags(attrs: Mapping[str, object]) -> dict[str, str]:
    """What says how to read a band, such as the classes that its numbers stand for."""
    return {
        name: " ".join(map(str, np.atleast_1d(np.asarray(value)).tolist()))
        for name, value in attrs.items()
        if name not in ("units", "grid_mapping")
    }
