"""Objects that stay known while hidden: the relational scene model of Nitti et al.

A particle filter over a clause program follows what is on, inside and near what. An object that
is out of sight goes on by the model's physics, and one that reappears gets a probability for each
identity. The world is in metres and seconds, with z up.
"""

from bayestrack.scene._frames import FrameTracker, Sighting
from bayestrack.scene._records import Detection, Fixture, Identity, SceneObject
from bayestrack.scene._tracker import SceneTracker, model_text
from bayestrack.scene._view import CameraView

__all__ = [
    "CameraView",
    "Detection",
    "Fixture",
    "FrameTracker",
    "Identity",
    "SceneObject",
    "SceneTracker",
    "Sighting",
    "model_text",
]
