"""Every built-in method, in the order that users see.

Importing them all takes time, so `livetally.kinds` does not list them while it loads.
"""

from livetally.kinds import KINDS, kind_module
from livetally.kinds.custom import methods as custom_methods

_MODULES = [*(kind_module(kind, "methods") for kind in KINDS.values()), custom_methods]

METHODS = tuple(dict.fromkeys(method for module in _MODULES for method in module.METHODS))
