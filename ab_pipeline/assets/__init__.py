"""The pipeline as Dagster assets. docs/how-to/embedding.md shows `build_definitions` in use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ab_pipeline.assets.definitions import build_definitions

__all__ = ["build_definitions"]


def __getattr__(name: str) -> Any:
    """Dagster takes a second to import, and `explain` and `synthesize` need only the steps."""
    if name not in __all__:
        raise AttributeError(name)
    from ab_pipeline.assets.definitions import build_definitions

    return build_definitions
