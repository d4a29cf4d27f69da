"""A radio trigger for air showers: a quantised denoiser and classifier, and their firmware.

Scoring, simulation, evaluation and scans need only unhelix. The modules `training`, `tuning`
and `export` need the extra `unhelix[radio]`.
"""

from unhelix.radio.baselines import MatchedFilter, envelope_peak
from unhelix.radio.generator import Site
from unhelix.radio.samples import Sample, simulate
from unhelix.radio.settings import Architecture, Training
from unhelix.radio.trigger import Trigger

__all__ = [
    "Architecture",
    "MatchedFilter",
    "Sample",
    "Site",
    "Training",
    "Trigger",
    "envelope_peak",
    "simulate",
]
