"""Track finding and fitting, and the unraveling paper's own transform and scan."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
