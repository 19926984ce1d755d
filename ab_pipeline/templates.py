"""Jinja, as the SQL models and the report use it."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Beside Python's own compiled files, so that an analysis leaves nothing anywhere else."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def jinja_environment(loader: jinja2.BaseLoader, **options: Any) -> jinja2.Environment:
    """Compiling the templates would take a tenth of a small run, so that is done once."""
    compiled = None
    with suppress(OSError):
        folder = Path(__file__).with_name("__pycache__")
        folder.mkdir(exist_ok=True)
        compiled = _Compiled(str(folder), f"jinja_{version('jinja2')}_%s")
    return jinja2.Environment(
        loader=loader,
        bytecode_cache=compiled,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,
        **options,
    )
