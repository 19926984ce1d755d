"""`type: sum`."""

from typing import ClassVar, Literal

from ab_pipeline.metrics.types.mean import Mean


class Sum(Mean):
    """A `mean` that also shows its total over all users, since arms differ in size."""

    shows_total: ClassVar[bool] = True

    type: Literal["sum"]  # type: ignore[assignment]
