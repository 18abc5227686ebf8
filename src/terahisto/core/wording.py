"""Small pieces of the sentences that users read."""


def counted(count: int, noun: str) -> str:
    """Such as "1 scan" or "1,200 pulses"."""
    return f"{count:,} {noun if count == 1 else noun + 's'}"
