from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from landwater import open_run, score
from tests.support.maps import earth, noisy, saved

FORMS = {
    "shuffled": lambda t: saved(t.sample(frac=1, random_state=0)),
    "east of 0": lambda t: saved(t.assign(lon=t["lon"] % 360)),
    "semicolons": lambda t: saved(t, sep=";", decimal=","),
    "tabs, CRLF and a BOM": lambda t: saved(
        t, sep="\t", lineterminator="\r\n", encoding="utf-8-sig"
    ),
    "long names": lambda t: saved(t.rename(columns={"lat": " Latitude", "lon": "LONGITUDE"})),
    "a title and empty rows": lambda t: written("My map\n\n" + t.to_csv(index=False) + ",,,\n\n"),
    "log-probabilities": lambda t: saved(
        t[["lat", "lon"]].assign(logp_land=t["log_odds"] - 20, logp_water=-20)
    ),
    "a probability": lambda t: saved(
        t[["lat", "lon"]].assign(p_land=1 / (1 + np.exp(-t["log_odds"])))
    ),
}


def written(text):
    Path("map.csv").write_text(text)
    return "map.csv"


@pytest.mark.parametrize("form", FORMS)
def test_a_file_scores_the_same_however_it_is_saved(form):
    clean, found = score(saved(noisy(30), "clean.csv")), score(FORMS[form](noisy(30)))
    for key in ("points", "auc_weighted", "accuracy", "brier"):
        assert found[key] == pytest.approx(clean[key])


def test_the_reproductions_p_land_is_not_taken_as_two_way(data):
    path = data / "published/land-or-water-all-columns.csv"
    table = pd.read_csv(path)
    assert (
        score(path, weights="cos-lat")["says_land"]
        == (table["logp_land"] > table["logp_water"]).mean()
    )


def test_votes_give_a_share_and_a_tie_counts_half(cli):
    table = earth(30)
    truthful = table.assign(answer=np.where(table["is_land"], "Land.", " water"))
    path = saved(pd.concat([truthful, table.assign(answer="WATER")]).drop(columns="is_land"))
    found = score(path)
    assert (found["points"], found["recall_land"], found["recall_water"]) == (72, 0.5, 1)
    assert "votes" in cli("compare", path).out


def test_a_corner_grid_with_both_ends():
    lat, lon = np.meshgrid(np.arange(-90, 91, 30), np.arange(-180, 181, 30))
    path = saved(
        pd.DataFrame({"lat": lat.ravel(), "lon": lon.ravel(), "p_land": 1.0 * (lat.ravel() == -90)})
    )
    found = score(path)
    assert (found["points"], found["partial"]) == (7 * 12, False)
    assert found["recall_water"] == 1, "the South Pole is land"
    assert open_run(path).sizes == {"lat": 7, "lon": 12}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("lat,lon,p_land\n5,5,0.1\n\n5,15,high", "line 4"),
        ("lat,lon,p_land\n5,5,0.1\n5,15,1.2", "line 3"),
        ("lat,lon,p_land\n5,5,0.1\n95,15,0.2", "line 3"),
        ("lat,lon,p_land\n5,5,0.1\n5,5,0.2", "twice"),
        ("lat,lon,answer\n5,5,Land\n5,15,Maybe", "line 3"),
        ("lat,lon,colour\n5,5,red", "no answers"),
        ("a,b\n1,2", "lat"),
        ("", "map.csv"),
    ],
)
def test_bad_rows_are_named(cli, text, named):
    cli("score", written(text)).refused(named)
