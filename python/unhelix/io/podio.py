"""How to tell a file that podio wrote, and the ids by which its collections point to each other."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unhelix.io.root import RootTable

DEPOSITS = ("eDep", "EDep", "edep")
EVENT_NUMBER = "EventHeader.eventNumber"
#: Only podio's collections have members whose names end so.
_SIGNS = (".generatorStatus", ".collectionID", ".PDG", EVENT_NUMBER)
#: The branches of ids and of names in the table of collections, in each release.
_ID_TABLES = (
    (".collectionID", ".name"),
    ("m_collectionIDs", "m_names"),
    ("events___idTable", "events_collectionNames"),
)
_WORD = 2**32 - 1


def is_podio(table: "RootTable") -> bool:
    """Whether podio wrote this table, or the one that its branches were copied from."""
    names = table.names
    if "podio_metadata" in table.trees:
        return True
    if any(name.endswith(".position.x") for name in names):
        members = {name.rpartition(".")[2] for name in names}
        if not members.isdisjoint({"cellID", "generatorStatus", *DEPOSITS}):
            return True
    # A user's own ntuple may keep some collections beside plain columns of hits.
    own_hits = "x" in table.columns and table.columns["x"].count(".") < 2
    return not own_hits and any(name.endswith(_SIGNS) for name in names)


def collection_ids(table: "RootTable", collections: Iterable[str]) -> dict[str, int]:
    """From the file's own table. Where that was dropped, podio's hash of the names."""
    for tree in ("podio_metadata", "metadata"):
        for ids, names in _ID_TABLES:
            found = [table.first_entry(tree, ending) for ending in (names, ids)]
            if found[0] and len(found[0]) == len(found[1]):
                return dict(zip(*found, strict=True))
    return {name: murmur3(name.encode()) for name in collections}


def murmur3(data: bytes) -> int:
    """The 32-bit MurmurHash3 with seed 0. scikit-learn has it too, but takes a second to load."""

    def rotated(value: int, bits: int) -> int:
        return (value << bits | (value & _WORD) >> 32 - bits) & _WORD

    state = 0
    for start in range(0, len(data), 4):
        word = int.from_bytes(data[start : start + 4], "little")
        state ^= rotated(word * 0xCC9E2D51, 15) * 0x1B873593 & _WORD
        if start + 4 <= len(data):
            state = (5 * rotated(state, 13) + 0xE6546B64) & _WORD
    state ^= len(data)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor & _WORD
    return state
