"""The one error that users are meant to see."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

_PLACE_IN_A_PROJECT = re.compile(r"ab\.yaml[:,] (sources(\.\w+)?(\.|: ))?")
_NAMED_SETTING = re.compile(r"`(\w+)[`:]")


class UserError(Exception):
    """A mistake in a user's files or settings. The message names the place, cause and fix.

    A place in the settings comes first, as in "ab.yaml: sources.events: ". The fix is the last
    sentence, and has the setting to change in backticks.
    """

    def without_a_project(self, fixes: Mapping[str, str]) -> "UserError":
        """For callers with no ab.yaml. `fixes` says how each setting is given instead."""
        message = str(self)
        place = _PLACE_IN_A_PROJECT.match(message)
        message = message[place.end() :] if place else message
        cause, _, fix = message.rpartition(". ")
        known = [fixes[name] for name in _NAMED_SETTING.findall(fix) if name in fixes]
        return UserError(f"{cause}. {known[0]}" if cause and known else message)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, with a space before it; or nothing."""
    spellings = {candidate.casefold(): candidate for candidate in sorted(known)}
    nearest = get_close_matches(name.casefold(), spellings, n=1)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""
