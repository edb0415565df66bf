"""Write the packaged list of places from Natural Earth's populated places (public domain)."""

import argparse
from pathlib import Path

import pandas as pd

from landwater.base.files import write_text
from landwater.probes.places import BUILTIN
from landwater.truth.layers import read_layer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="ne_10m_populated_places_simple, as .zip or .shp")
    parser.add_argument("--out", type=Path, default=BUILTIN)
    options = parser.parse_args()
    features = read_layer(options.source, ("Point",)).features
    table = pd.DataFrame(
        {
            "name": features["name"].str.split().str.join(" "),
            "country": features["adm0name"],
            "lat": features.geometry.y,
            "lon": features.geometry.x,
        }
    ).sort_values(["country", "name", "lat"])
    write_text(options.out, table.to_csv(index=False, float_format="%.3f", lineterminator="\n"))


if __name__ == "__main__":
    main()
