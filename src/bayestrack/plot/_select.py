"""A window in which the user drags a box."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from bayestrack._frames import as_rgb

__all__ = ["select_box"]

_INSTEAD = "give the box as --box X,Y,WIDTH,HEIGHT (in Python, as four numbers)"


def select_box(
    image: ArrayLike, *, refresh: Callable[[], ArrayLike] | None = None
) -> tuple[float, float, float, float]:
    """Show a picture, and return the `(x, y, width, height)` that the user drags on it.

    Parameters
    ----------
    image
        The frame to show.
    refresh
        Gives a newer frame. The picture is then live until the mouse button goes down, and the
        box belongs to the last frame that this returned.

    Raises
    ------
    ValueError
        If no window can open, or if the user closes it.
    """
    import matplotlib.pyplot as plt
    from matplotlib.widgets import RectangleSelector

    frame = as_rgb(image)
    no_window = ValueError(f"there is no display on which to drag a box: {_INSTEAD}")
    try:
        figure, ax = plt.subplots(layout="constrained")
    except ImportError as error:  # the chosen backend needs a display or a missing toolkit
        raise no_window from error
    corners: list[float] = []
    dragging = False

    def set_dragging(event: Any) -> None:
        nonlocal dragging
        dragging = event.name == "button_press_event"

    try:
        if figure.canvas.required_interactive_framework is None:
            raise no_window
        # This extent puts pixel edges, not centres, on whole numbers.
        picture = ax.imshow(frame, extent=(0, frame.shape[1], frame.shape[0], 0))
        ax.set_title("Drag a box around the target")
        selector: RectangleSelector = RectangleSelector(
            ax, lambda *_: corners.extend(selector.extents), minspanx=2, minspany=2
        )
        figure.canvas.mpl_connect("button_press_event", set_dragging)
        figure.canvas.mpl_connect("button_release_event", set_dragging)
        figure.show()
        while not corners:
            if not plt.fignum_exists(figure.number):
                raise ValueError(f"the window was closed with no box: drag one, or {_INSTEAD}")
            if refresh is not None and not dragging:
                picture.set_data(as_rgb(refresh()))
                figure.canvas.draw_idle()
            figure.canvas.start_event_loop(0.05)
    finally:
        plt.close(figure)
    left, right, top, bottom = map(float, corners[:4])
    return left, top, right - left, bottom - top
