from pathlib import Path

import pytest

from landwater.errors import InputError
from landwater.importers.table import column_name, coordinates, read_table


def points(text, name="points.csv"):
    Path(name).write_text(text)
    where = coordinates(read_table(Path(name), answers=False))
    return list(zip(where["lat"].tolist(), where["lon"].tolist(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        'name\tlat\tlon\n"A\t10.5\t-20.25\nB"\t-3\t4\n',
        'name,lat,lon\n"A, ""B""",10.5,-20.25\n"C\n1, 2, 3\nD",-3,4\n',
        '"lat","lon"\n"10.5", "-20.25"\n"-3","4"\n',
        "Towns by lat and lon\n  Lat     Lon  Name\n 10.5  -20.25  A\n   -3       4  B \n",
        "lat,lon\n10°30'00\"N,20°15\u2032 W\n3° S,E4\n",
        "lat;lon\n10,5 n;-20:15\n-3°;4 0 0 E\n",
        "decimalLatitude\tdecimalLongitude\n10.5\t-20.25\n-3\t4\n",
        "name;X;Y\nA;-20.25;10.5\nB;4;-3\n",
        "x,y,lat,lon\n0,0,10.5,-20.25\n1,0,-3,4\n",
        "name,lat,lon\nA,10.5,-20.25\nB,-3,4\nTotal,7.5,-16.25\nAverage,3.75,-8.125\n",
        "lat,lon\n10.5,-20.25\n-3,4\nTotal,-16.25\n",
    ],
)
def test_each_form_gives_the_same_points(text):
    assert points(text) == [(10.5, -20.25), (-3, 4)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('lat,lon,name\n1,2,"A\n3,4,B\n5,6,C"\n7,8,"D, E"\n', "line 2.*stray quote"),
        ('lat,lon,name\n7,8,"D, E"\n1,2,"A\n3,4,B\n', "line 3.*stray quote"),
        ("name,lat,lon\nA,1,2\nB,3,4\nTotal,50,60\n", "line 4.*summary"),
        ("lat,lon\n73° W,41° N\n", "line 2.*73° W"),
        ("lat,lon\n-41° S,5\n", "line 2"),
        ("lat,lon\n41°75'N,5\n", "line 2"),
        ("lat,lon\n41 30,5\n", "line 2"),
        ("x,y\n500000,4649776\n", "metres"),
        ("x,y\n0,0\n1,0\n0,1\n", "pixels"),
    ],
)
def test_what_could_be_misread_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        points(text)


def test_a_workbook_is_named_as_the_cause():
    with pytest.raises(InputError, match=r"workbook.*CSV"):
        points("PK", "points.xlsx")


def test_column_names_keep_their_vowels_and_minus_signs():
    titles = ["logp_पानी", "P(Land)", "logp_-2000_to_0", "Guinea-Bissau", "Latitude (º)"]
    wanted = ["logp_पानी", "p_land", "logp_-2000_to_0", "guinea_bissau", "lat"]
    assert list(map(column_name, titles)) == wanted
