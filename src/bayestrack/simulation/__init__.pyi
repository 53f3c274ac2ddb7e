from ._box_scene import BoxScene
from ._meshes import bowl_mesh, box_mesh, cup_mesh, flute_mesh, glass_mesh, revolved_mesh
from ._orbit import orbit, table_clutter
from ._render import Body, look_at, render
from ._rig import PanTiltRig, RigTruth
from ._room import simulate_room
from ._tabletop import Tabletop

__all__ = [
    "Body",
    "BoxScene",
    "PanTiltRig",
    "RigTruth",
    "Tabletop",
    "bowl_mesh",
    "box_mesh",
    "cup_mesh",
    "flute_mesh",
    "glass_mesh",
    "look_at",
    "orbit",
    "render",
    "revolved_mesh",
    "simulate_room",
    "table_clutter",
]
