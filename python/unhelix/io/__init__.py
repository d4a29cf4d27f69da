"""Event and cluster files."""

from unhelix.io.detectors import load_detector
from unhelix.io.hits import Event, HitFiles
from unhelix.io.stored_tracks import read_tracks
from unhelix.io.tables import read_table

__all__ = ["Event", "HitFiles", "load_detector", "read_table", "read_tracks"]
