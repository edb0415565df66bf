"""The answers of the built-in tasks about places, and the other names that they go by.

A test holds the answers equal to the truth's. countries.csv has each country's codes, its other
names and its named parts, from Natural Earth and ISO 3166-1, with a few everyday ones added.
"""

import csv
from functools import cache
from pathlib import Path

from landwater.questions.words import folded

CONTINENTS = (
    "Africa",
    "Antarctica",
    "Asia",
    "Europe",
    "North America",
    "Oceania",
    "South America",
    "Ocean",
)

# Countries, territories that go by their own names, and Antarctica.
# fmt: off
COUNTRIES = (
    "Afghanistan", "Albania", "Algeria", "American Samoa", "Andorra", "Angola", "Anguilla",
    "Antarctica", "Antigua and Barbuda", "Argentina", "Armenia", "Aruba", "Australia", "Austria",
    "Azerbaijan", "Bahamas", "Bahrain", "Bangladesh", "Barbados", "Belarus", "Belgium", "Belize",
    "Benin", "Bermuda", "Bhutan", "Bolivia", "Bosnia and Herzegovina", "Botswana", "Brazil",
    "British Indian Ocean Territory", "British Virgin Islands", "Brunei", "Bulgaria",
    "Burkina Faso", "Burundi", "Cambodia", "Cameroon", "Canada", "Cape Verde",
    "Caribbean Netherlands", "Cayman Islands", "Central African Republic", "Chad", "Chile", "China",
    "Christmas Island", "Cocos Islands", "Colombia", "Comoros", "Cook Islands", "Costa Rica",
    "Croatia", "Cuba", "Curaçao", "Cyprus", "Czech Republic", "Democratic Republic of the Congo",
    "Denmark", "Djibouti", "Dominica", "Dominican Republic", "East Timor", "Ecuador", "Egypt",
    "El Salvador", "Equatorial Guinea", "Eritrea", "Estonia", "Eswatini", "Ethiopia",
    "Falkland Islands", "Faroe Islands", "Fiji", "Finland", "France", "French Guiana",
    "French Polynesia", "French Southern and Antarctic Lands", "Gabon", "Gambia", "Georgia",
    "Germany", "Ghana", "Greece", "Greenland", "Grenada", "Guadeloupe", "Guam", "Guatemala",
    "Guernsey", "Guinea", "Guinea-Bissau", "Guyana", "Haiti", "Heard Island and McDonald Islands",
    "Honduras", "Hungary", "Iceland", "India", "Indonesia", "Iran", "Iraq", "Ireland",
    "Isle of Man", "Israel", "Italy", "Ivory Coast", "Jamaica", "Japan", "Jersey", "Jordan",
    "Kazakhstan", "Kenya", "Kiribati", "Kosovo", "Kuwait", "Kyrgyzstan", "Laos", "Latvia",
    "Lebanon", "Lesotho", "Liberia", "Libya", "Liechtenstein", "Lithuania", "Luxembourg",
    "Madagascar", "Malawi", "Malaysia", "Maldives", "Mali", "Malta", "Marshall Islands",
    "Martinique", "Mauritania", "Mauritius", "Mayotte", "Mexico", "Micronesia", "Moldova", "Monaco",
    "Mongolia", "Montenegro", "Montserrat", "Morocco", "Mozambique", "Myanmar", "Namibia", "Nauru",
    "Nepal", "Netherlands", "New Caledonia", "New Zealand", "Nicaragua", "Niger", "Nigeria", "Niue",
    "Norfolk Island", "North Korea", "North Macedonia", "Northern Mariana Islands", "Norway",
    "Oman", "Pakistan", "Palau", "Palestine", "Panama", "Papua New Guinea", "Paraguay", "Peru",
    "Philippines", "Pitcairn Islands", "Poland", "Portugal", "Puerto Rico", "Qatar",
    "Republic of the Congo", "Reunion", "Romania", "Russia", "Rwanda", "Saint Barthelemy",
    "Saint Helena", "Saint Kitts and Nevis", "Saint Lucia", "Saint Martin",
    "Saint Pierre and Miquelon", "Saint Vincent and the Grenadines", "Samoa", "San Marino",
    "Sao Tome and Principe", "Saudi Arabia", "Senegal", "Serbia", "Seychelles", "Sierra Leone",
    "Singapore", "Sint Maarten", "Slovakia", "Slovenia", "Solomon Islands", "Somalia",
    "South Africa", "South Georgia", "South Korea", "South Sudan", "Spain", "Sri Lanka", "Sudan",
    "Suriname", "Sweden", "Switzerland", "Syria", "Taiwan", "Tajikistan", "Tanzania", "Thailand",
    "Togo", "Tonga", "Trinidad and Tobago", "Tunisia", "Turkey", "Turkmenistan",
    "Turks and Caicos Islands", "Uganda", "Ukraine", "United Arab Emirates", "United Kingdom",
    "United States", "United States Virgin Islands", "Uruguay", "Uzbekistan", "Vanuatu",
    "Venezuela", "Vietnam", "Wallis and Futuna", "Western Sahara", "Yemen", "Zambia", "Zimbabwe",
)
# fmt: on

_OCEANS = [half + name for half in ("", "North ", "South ") for name in ("Pacific", "Atlantic")]
_SEAS = ["Ocean", "Sea", "Water", "Open ocean", "Open sea", "International waters", *_OCEANS]
_SEAS += [f"{name} Ocean" for name in (*_OCEANS, "Indian", "Arctic", "Southern")]
_SEAS += [f"{name} Sea" for name in ("Mediterranean", "Caribbean", "Arabian", "Red", "Black")]


@cache
def _country_names(*columns: str) -> dict[str, str]:
    """The country of each name in these columns of countries.csv."""
    text = Path(__file__).with_name("countries.csv").read_text(encoding="utf-8")
    return {
        name: row["country"]
        for row in csv.DictReader(text.splitlines())
        for column in columns
        for name in filter(None, row[column].split("|"))
    }


def find_country(name: str) -> str | None:
    """The entry of COUNTRIES that a usual name, a formal name or an ISO code stands for."""
    known = _country_names("country", "codes", "names")
    return next((known[each] for each in known if folded(each) == folded(name)), None)


def other_names(task: str) -> dict[str, str | None]:
    """More names that a reply may use, each with its class, or None for a place in no class."""
    if task == "continents":
        return dict.fromkeys((name for name in _SEAS if name != "Water"), "Ocean")
    if task == "countries":
        elsewhere = [name for name in (*_SEAS, *CONTINENTS, "No country") if name not in COUNTRIES]
        return dict.fromkeys(elsewhere) | _country_names("names", "parts")
    return {}


def codes(task: str) -> dict[str, str]:
    """Abbreviations that stand for a class only in capitals. NA is left out: it marks a gap."""
    known = _country_names("codes") if task == "countries" else {}
    return {code: country for code, country in known.items() if code != "NA"}
