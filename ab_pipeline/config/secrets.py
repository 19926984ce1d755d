"""`${NAME}` in ab.yaml reads the environment, and what it reads stays out of every message."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote

from ab_pipeline.errors import UserError

TYPED_PASSWORD = "${DATABASE_PASSWORD}"
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
# A password runs to the last @, since people paste it unescaped. `host:5432/db?user=a@b` has none.
_PASSWORD = re.compile(r"(://[^:/?]*:)(?!\d+/\w*\?\w+=)(.*)(?=@)", re.DOTALL)
_SECRET_OPTION = re.compile(r"(?i)((?:pass|pwd|secret|token|key|sig|credential)[\w.]*=)([^&]+)")


def expanded(text: str, key: str = "") -> str:
    """With the environment's values. One that stands for a URL's password is escaped."""
    password = _PASSWORD.search(text)

    def value(found: re.Match[str]) -> str:
        if not (given := os.environ.get(found[1], "").strip("\r\n")):
            raise UserError(
                f"the environment variable {found[1]} is not set.",
                f"Set it where ab-pipeline runs, as in `export {found[1]}=...`.",
                key=key,
                is_shareable=True,
            )
        is_password = password and password.start(2) <= found.start() < password.end(2)
        return quote(given, safe="") if is_password else given

    return VARIABLE.sub(value, text)


def with_password_escaped(url: str) -> str:
    """Else a driver takes the end of `p@ssword` for the host, and prints it."""
    return _PASSWORD.sub(lambda found: found[1] + quote(unquote(found[2]), safe=""), url)


def without_passwords(url: str) -> str:
    def masked(found: re.Match[str]) -> str:
        return found[0] if VARIABLE.fullmatch(found[2]) else f"{found[1]}***"

    return _SECRET_OPTION.sub(masked, _PASSWORD.sub(masked, url))


def as_variable(url: str) -> str:
    """For a file that will be shared: the variable that holds this URL, or one for its password."""
    if without_passwords(url) == url:
        return url
    holder = next((name for name, value in os.environ.items() if value == url), None)
    return f"${{{holder}}}" if holder else without_passwords(url).replace("***", TYPED_PASSWORD)


def holds_keys(address: str) -> bool:
    """Whether a bucket's address has keys before its name, or a signature after it."""
    return bool(re.search(r"://([^/:]*:[^@]*@|.*\?[\w-]+=)", address))


def hidden(message: str, setting: str) -> str:
    """Another program's message, without the secrets of a setting or of the cloud's variables."""
    values = {
        os.environ.get(name, "").strip(): f"${{{name}}}" for name in VARIABLE.findall(setting)
    }
    whole = VARIABLE.sub(lambda found: os.environ.get(found[1], ""), setting)
    secrets = [found[2] for form in (_PASSWORD, _SECRET_OPTION) for found in form.finditer(whole)]
    secrets += [
        value
        for name, value in os.environ.items()
        if re.fullmatch(r"(AWS|AZURE|GOOGLE)_\w*(KEY|KEY_ID|TOKEN|SECRET)|PGPASSWORD", name)
    ]
    masks = {
        spelling: mask
        for secret, mask in (values | dict.fromkeys(secrets, "***")).items()
        for spelling in (secret, unquote(secret), quote(secret, safe=""))
        if spelling
    }
    if masks:
        longest_first = sorted(masks, key=len, reverse=True)
        message = re.sub("|".join(map(re.escape, longest_first)), lambda m: masks[m[0]], message)
    return _PASSWORD.sub(r"\1***", message)


@contextmanager
def failures_explained(setting: str, cause: str, fix: str, key: str = "") -> Iterator[None]:
    """Turns a driver's failure into one message. Nothing is chained to it: Dagster records that."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as failure:
        said = " ".join(hidden(str(failure), setting).split("Query was:")[0].split())
        error = UserError(f"{cause}: {said[:600].rstrip('.')}.", fix, key=key)
        try:
            raise error from None
        finally:
            error.__context__ = None
