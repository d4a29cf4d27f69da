"""The short table with which a command ends."""

from collections.abc import Mapping


def print_table(table: Mapping[str, object]) -> None:
    """Print labels and values in two columns."""
    width = max(map(len, table), default=0)
    for label, value in table.items():
        print(f"{label:<{width}}  {value}")
