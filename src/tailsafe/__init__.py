"""Means, live monitoring, A/B tests and regression on heavy-tailed data.

The public names are listed in `__init__.pyi`. Each loads on first use, so that importing the
package is instant.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# `from tailsafe import *` should not wait for scikit-learn.
__all__ = [name for name in _names if name != "learn"]
