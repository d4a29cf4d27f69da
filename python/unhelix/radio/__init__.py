"""A radio trigger for air showers: a quantised denoiser and classifier, and their firmware.

Scoring, simulation, evaluation and scans need only unhelix. The modules `training`, `tuning`,
`export` and `verilog` need the extra `unhelix[radio]`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
