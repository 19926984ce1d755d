"""The `spark:` block."""

import re
from typing import Annotated

from pydantic import Field, SecretStr, WithJsonSchema, field_serializer, field_validator

from ab_pipeline.config.base import Section

_MASTER = re.compile(r"local(\[.+\]|-cluster\[.+\])?|yarn|(spark|sc|k8s)://\S+")

Setting = Annotated[SecretStr, WithJsonSchema({"type": ["string", "number", "boolean"]})]
"""Secret, because settings hold keys and passwords, and the table `runs` records the config."""


def is_address(path: str) -> bool:
    """Whether a path starts with a scheme, as s3a://logs does. Spark knows no az://."""
    return bool(re.match(r"(?!az:)[A-Za-z][\w+.-]+://|(file|hdfs|dbfs):/", path))


class Spark(Section):
    """Where `engine: spark` runs."""

    master: str | None = None
    """spark://host:7077, yarn, k8s://..., or sc://host:15002 for Connect. Default: this machine."""
    folder: str | None = None
    """Where Spark writes `user_metrics` and its work. Default on this machine: output/spark."""
    settings: dict[str, Setting] = Field(default_factory=dict)
    """Spark's own settings, such as `spark.executor.memory: 8g`."""

    @property
    def is_local(self) -> bool:
        return self.master is None or self.master.startswith("local")

    @field_validator("master")
    @classmethod
    def _master_is_known(cls, master: str | None) -> str | None:
        if master is not None and not _MASTER.fullmatch(master):
            raise ValueError(
                "write spark://host:7077, yarn, k8s://https://host:443, sc://host:15002 or local[4]"
            )
        return master

    @field_serializer("master")
    def _without_token(self, master: str | None) -> str | None:
        return master and master.partition(";")[0]
