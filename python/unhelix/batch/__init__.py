"""Long jobs, split by event range: in this process or on a Dask cluster, and resumable."""

from unhelix.batch.job import Job, Part, Sharing
from unhelix.batch.runner import run

__all__ = ["Job", "Part", "Sharing", "run"]
