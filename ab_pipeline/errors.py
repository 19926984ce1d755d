"""The one error that users are meant to see."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class UserError(Exception):
    """A mistake in a user's files or settings. The message names the place, cause and fix."""

    def __init__(
        self,
        cause: str,
        fix: str = "",
        *,
        key: str = "",
        setting: str = "",
        is_shareable: bool = False,
    ) -> None:
        """`key` is the place in ab.yaml, and `setting` is the one that the fix would change.

        An alert carries the message only if it `is_shareable`: it can quote no row and no secret.
        """
        super().__init__(cause)
        self.cause, self.fix, self.key, self.setting = cause, fix, key, setting
        self.is_shareable = is_shareable

    def __str__(self) -> str:
        place = f"ab.yaml: {self.key}: " if self.key else ""
        return f"{place}{self.cause} {self.fix}".rstrip()

    def without_a_project(self, fixes: Mapping[str, str]) -> "UserError":
        """For callers with no ab.yaml. `fixes` says how each setting is given instead."""
        section, *keys = self.key.split(".")
        option = ".".join(keys[1:] if section == "sources" else keys)
        cause = f"{option}: {self.cause}" if option else self.cause
        return UserError(cause, fixes.get(self.setting, self.fix), setting=self.setting)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, with a space before it; or nothing."""
    spellings = {candidate.casefold(): candidate for candidate in sorted(known)}
    nearest = get_close_matches(name.casefold(), spellings, n=1)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""
