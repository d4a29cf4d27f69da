"""Configuration that ACTS reads only from JSON files, made in code."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import acts.examples.json
import msgspec

#: ACTS's indices of the two local coordinates and of time.
MEASURED = (0, 1, 5)


@contextmanager
def json_file(content: object) -> Iterator[str]:
    """The path of a scratch file that holds `content`, for what ACTS reads only from files."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "content.json")
        path.write_bytes(msgspec.json.encode(content, enc_hook=lambda number: number.item()))
        yield str(path)


def gaussianSmearing(widths: Mapping[Any, Sequence[float | None]]) -> Any:
    """`digitizationConfigs` that smear hits with Gaussians, clipped at three sigma.

    `widths` gives for each volume id, or pair of volume and layer id, the resolution in mm along
    u, then v, then time. Those that its sensors do not measure are left out, or None.
    """
    entries = []
    for ids, sigmas in widths.items():
        smearing = [
            {"index": index, "type": "GaussClipped", "stddev": sigma, "range": [-3, 3]}
            for index, sigma in zip(MEASURED, sigmas, strict=False)
            if sigma is not None
        ]
        place = zip(("volume", "layer"), ids if isinstance(ids, tuple) else [ids], strict=False)
        entries.append({**dict(place), "value": {"smearing": smearing}})
    header = {"format-version": 0, "value-identifier": "digitization-configuration"}
    with json_file({"acts-geometry-hierarchy-map": header, "entries": entries}) as path:
        return acts.examples.json.readDigiConfigFromJson(path)
