"""The `syntheses:` block."""

from pydantic import Field

from ab_pipeline.config.base import Fraction, Name, Names, Section


class Synthesis(Section):
    """A set of experiments whose effects on one metric are pooled."""

    metric: Name
    tags: dict[Name, Names] = Field(default_factory=dict)
    """Only experiments that have, for each of these tags, the value or one of the values."""
    experiments: Names = ()
    """Only these experiments. Default: all."""
    exclude: Names = ()
    """Experiments to leave out. Leaving out losers biases the result."""
    moderators: Names = ()
    """Tags to compare the experiments by, alone and together. Default: each tag alone."""
    order_by: Name | None = None
    """A tag with a date or a number, for the cumulative synthesis. Default: the last day."""
    shipped: dict[Name, Name] | None = None
    """For each experiment, the variant that was shipped. Default: the one in its `decision`."""
    alpha: Fraction | None = Field(None, gt=0, lt=0.5)
    """Default: the one in `defaults`."""
