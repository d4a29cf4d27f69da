"""Collisions and decays, from fitted tracks.

`Vertexer` finds and fits them, and `invariant_mass` gives a decay's mass under any hypothesis for
its daughters. The manual's page on vertexing describes the methods and the columns.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
