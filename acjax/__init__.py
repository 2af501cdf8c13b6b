"""Where the sound sources around a microphone array are, and how loud.

Names load on first use, so importing acjax imports neither JAX nor any file-format library.
`__init__.pyi` lists them.
"""

import lazy_loader

__version__ = "0.3.1"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
