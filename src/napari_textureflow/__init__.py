"""Texture flow: which way a texture runs, and how large it is, at every point of an image.

Angles are degrees along the structure, counter-clockwise on screen from the +x (column) axis.
The public names are listed in ``__init__.pyi`` and load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
