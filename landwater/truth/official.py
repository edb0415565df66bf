"""The pinned elevation products, downloaded once. The pins are MoonMapBench's."""

import logging
from dataclasses import dataclass
from pathlib import Path

from landwater.base.files import NO_ROOM, cache_folder, write_text
from landwater.base.hashing import file_sha256
from landwater.errors import LandwaterError, brief

log = logging.getLogger(__name__)
_TIMEOUT_S = 10


@dataclass(frozen=True)
class Product:
    """Pixel-registered 16-bit counts, north first, from 0° east. A raw file has a `byte_order`."""

    name: str
    url: str
    sha256: str
    rows: int
    scale: float
    byte_order: str | None = None


PRODUCTS = {
    "moon": Product(
        "LRO LOLA LDEM_16",
        "https://imbrium.mit.edu/DATA/LOLA_GDR/CYLINDRICAL/IMG/LDEM_16.IMG",
        "a511e40d7a3ea3275945b4da2a1df377133264fab0be94b7434b1cf8907254cb",
        rows=2880,
        scale=0.5,
        byte_order="LSB",
    ),
    "mars": Product(
        "MGS MOLA MEGDR, 16 px/deg",
        "https://pds-geosciences.wustl.edu/mgs/mgs-m-mola-5-megdr-l3-v1/mgsl_300x/meg016/"
        "megt90n000eb.img",
        "d18d9b9ab8c5516d02e157dd2cde0f1d0d160c21940e953ba22391269a545e7b",
        rows=2880,
        scale=1,
        byte_order="MSB",
    ),
    "mercury": Product(
        "MESSENGER global DEM v2",
        "https://planetarymaps.usgs.gov/mosaic/Mercury_Messenger_USGS_DEM_Global_665m_v2.tif",
        "defce776241dcaf44cb0f081ee508c17dbea28aa5a22880bf7a5e8c25f96cbea",
        rows=11520,
        scale=0.5,
    ),
}


class TruthUnavailableError(LandwaterError):
    retry_with = "--truth builtin"


def _path(product: Product) -> Path:
    return cache_folder("truth") / product.url.rpartition("/")[2]


def is_absent(world: str | None) -> bool:
    """Whether its official truth would have to be downloaded."""
    return world is not None and world in PRODUCTS and not _path(PRODUCTS[world]).is_file()


def fetch(body: str) -> Path:
    """A GDAL virtual raster that describes the verified download beside it."""
    product = PRODUCTS[body]
    path = _path(product)
    if not path.is_file() or file_sha256(path) != product.sha256:
        _download(product, path)
    label, text = path.with_suffix(".vrt"), _describe(product, path.name)
    if not label.is_file() or label.read_text() != text:
        write_text(label, text)
    return label


def _download(product: Product, path: Path) -> None:
    import pooch

    log.info("Downloading %s (%.0f MB) to %s", product.name, 4 * product.rows**2 / 1e6, path.parent)
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_S, chunk_size=2**20)
    try:
        pooch.retrieve(product.url, product.sha256, path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise OSError(error.errno, error.strerror, str(path)) from error
        cause = "its sha256 is not the pinned one" if "SHA256" in str(error) else brief(error, 90)
        raise TruthUnavailableError(
            f"cannot download {product.name} ({cause}); to work offline, use --truth builtin"
        ) from error


def _describe(product: Product, file_name: str) -> str:
    source = f'<SourceFilename relativeToVRT="1">{file_name}</SourceFilename>'
    if product.byte_order:
        band = f'subClass="VRTRawRasterBand">{source}<ByteOrder>{product.byte_order}</ByteOrder>'
    else:
        band = f"><SimpleSource>{source}<SourceBand>1</SourceBand></SimpleSource>"
    step = 180 / product.rows
    return (
        f'<VRTDataset rasterXSize="{2 * product.rows}" rasterYSize="{product.rows}">'
        f"<GeoTransform>0, {step}, 0, 90, 0, {-step}</GeoTransform>"
        f'<VRTRasterBand dataType="Int16" band="1" {band}'
        f"<NoDataValue>-32768</NoDataValue><Scale>{product.scale}</Scale>"
        "</VRTRasterBand></VRTDataset>\n"
    )
