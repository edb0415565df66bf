"""Made-up vector files."""

import warnings
import zipfile
from pathlib import Path

import geopandas


def vector(path, shapes, crs=4326, to=None, layer=None, **columns):
    frame = geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=crs)
    with warnings.catch_warnings(action="ignore"):
        (frame.to_crs(to) if to else frame).to_file(path, layer=layer)
    return Path(path)


def zipped(path, *stems, folder="", without=()):
    with zipfile.ZipFile(path, "w") as archive:
        for file in (file for stem in stems for file in Path().glob(f"{stem}.*")):
            if file.suffix not in (".zip", *without):
                archive.write(file, folder + file.name)
                archive.writestr(f"__MACOSX/{folder}._{file.name}", "left by the Finder")
    return Path(path)
