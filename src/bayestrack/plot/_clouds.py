"""The particle clouds of a scene's objects, as in figure 2 of Nitti et al."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayestrack.scene import Fixture, SceneObject

__all__ = ["scene_clouds"]

_DOTS = 400


def scene_clouds(
    objects: Mapping[str, "SceneObject"],
    fixtures: Sequence["Fixture"] = (),
    *,
    axes: str = "xz",
    floor: float = 0.0,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw each object's cloud of positions in its own color, with an outline if it is visible.

    Parameters
    ----------
    objects : dict
        From `SceneTracker.objects` or `SceneTracker.predict`.
    fixtures : list of Fixture
    axes : str
        The world's axes to the right and up: ``"xz"`` or ``"yz"`` from the side, ``"xy"`` from
        above.
    floor : float
        Its height.
    ax : matplotlib.axes.Axes, optional
    """
    import matplotlib.pyplot as plt
    from matplotlib.colors import is_color_like
    from matplotlib.patches import Rectangle

    from bayestrack.particle_filter import resample

    if axes not in ("xz", "yz", "xy"):
        raise ValueError(f"axes must be 'xz', 'yz' or 'xy', not {axes!r}")
    shown = ["xyz".index(letter) for letter in axes]
    ax = ax or plt.subplots()[1]

    def outline(thing: "Fixture | SceneObject", edge: str, face: str) -> None:
        width, height = thing.size[shown]
        left, bottom = (thing.position - thing.size / 2)[shown]
        ax.add_patch(Rectangle((left, bottom), width, height, edgecolor=edge, facecolor=face))

    if "z" in axes:
        ax.axhline(floor, color="0.4", linewidth=1)
    for fixture in fixtures:
        outline(fixture, "0.4", "0.9")
    for number, thing in enumerate(objects.values()):
        drawable = thing.color is not None and thing.color != "white" and is_color_like(thing.color)
        color = str(thing.color) if drawable else f"C{number}"
        # Dots are drawn by weight, so that their density is the probability.
        dots = thing.cloud[resample(thing.weights, n=_DOTS, rng=0)][:, shown]
        label = thing.name.replace("$", r"\$") + ("" if thing.visible else " (hidden)")
        ax.scatter(dots[:, 0], dots[:, 1], s=4, color=color, linewidths=0, label=label, zorder=3)
        if thing.visible:
            outline(thing, color, "none")
    ax.set(xlabel=f"{axes[0]} (m)", ylabel=f"{axes[1]} (m)", aspect="equal")
    ax.autoscale_view()
    if objects:
        ax.legend(markerscale=3, fontsize="small")
    return ax
