"""Reading and writing files: video, annotations, meshes, cameras and building logs."""

import lazy_loader

# The public names are in __init__.pyi. Each brings in its own dependencies on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
