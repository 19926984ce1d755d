"""The one time-zone database, for rows and dates alike."""

from functools import cache
from importlib.resources import files
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator


@cache
def zone_names() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text().split()) - {"Factory"}


@cache
def zone_named(name: str) -> ZoneInfo:
    """From the `tzdata` package, because the machine's own rules may be years old."""
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as rules:
        return ZoneInfo.from_file(rules, key=name)


def _existing_zone(name: str) -> str:
    if name not in zone_names():
        raise ValueError("write a time zone's name, such as UTC or Europe/Paris")
    return name


TimeZone = Annotated[str, AfterValidator(_existing_zone)]
