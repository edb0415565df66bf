"""The page's data as one string, which script/data.js unpacks."""

import base64
import gzip
import json

import numpy as np

from landwater.geo.grid import DECIMALS


def millionths(degrees: np.ndarray) -> np.ndarray:
    """Coordinates as whole numbers, so that the script can match them exactly."""
    return np.rint(degrees * 10**DECIMALS).astype(np.int32)


def pack(data: object) -> str:
    """JSON, in which a NumPy array becomes a typed array, then gzip, then base64."""
    text = json.dumps(data, default=_typed, allow_nan=False, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _typed(values: np.ndarray) -> dict[str, str]:
    """Floats are only drawn and read out, never scored, so single precision is enough."""
    if values.dtype.kind == "f":
        name, dtype = "Float32Array", "<f4"
    elif ((values >= 0) & (values <= 255)).all():
        name, dtype = "Uint8Array", "u1"
    else:
        name, dtype = "Int32Array", "<i4"
    return {"typed": name, "bytes": base64.b64encode(values.astype(dtype).tobytes()).decode()}
