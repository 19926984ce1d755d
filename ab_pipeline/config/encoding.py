"""Which encoding a user's file is in."""

from charset_normalizer import from_bytes


def encoding_of(content: bytes) -> str | None:
    """UTF-8, UTF-16 or Windows-1252, by its name in Python. None for what is not text."""
    match = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        # Logs are not prose, so no reading is ruled out for looking unlike a language.
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    return match.encoding if match else None
