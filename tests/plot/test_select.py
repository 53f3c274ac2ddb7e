import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.backend_bases import FigureCanvasBase, MouseEvent
from matplotlib.figure import Figure

from bayestrack.plot import select_box

IMAGE = np.zeros((120, 160, 3), np.uint8)


@pytest.fixture
def user(monkeypatch):
    """Stand in for a window: each turn of its event loop plays the next mouse event."""
    script = []

    def turn(canvas, timeout):
        name, *point = script.pop(0)
        if name == "close":
            plt.close(canvas.figure)
        elif name != "wait":
            canvas.draw()
            x, y = canvas.figure.axes[0].transData.transform(point)
            canvas.callbacks.process(f"{name}_event", MouseEvent(f"{name}_event", canvas, x, y, 1))

    plt.close(plt.figure())
    monkeypatch.setattr(FigureCanvasBase, "required_interactive_framework", "headless")
    monkeypatch.setattr(FigureCanvasBase, "start_event_loop", turn)
    monkeypatch.setattr(Figure, "show", lambda figure: None)
    return script


def drag(start, end):
    return [("button_press", *start), ("motion_notify", *end), ("button_release", *end)]


@pytest.mark.parametrize("corners", [((20, 30), (70, 90)), ((70, 90), (20, 30))])
def test_a_drag_in_any_direction_gives_the_box(user, corners):
    user += drag(*corners)
    assert select_box(IMAGE) == pytest.approx((20, 30, 50, 60), abs=0.5)
    assert not plt.get_fignums()


def test_a_click_is_no_box(user):
    user += drag((5, 5), (5, 5)) + drag((20, 30), (70, 90))
    assert select_box(IMAGE) == pytest.approx((20, 30, 50, 60), abs=0.5)


def test_a_live_picture_freezes_while_the_button_is_down(user):
    user += [("wait",), ("wait",), *drag((20, 30), (70, 90))]
    frames = []
    select_box(IMAGE, refresh=lambda: frames.append(1) or IMAGE)
    assert len(frames) == 3


def test_a_closed_window_is_an_error(user):
    user.append(("close",))
    with pytest.raises(ValueError, match="closed"):
        select_box(IMAGE)


def test_without_a_display_it_asks_for_the_option():
    with pytest.raises(ValueError, match=r"no display.*--box"):
        select_box(IMAGE)
    assert not plt.get_fignums()


def test_a_backend_that_cannot_load_asks_for_the_option(monkeypatch):
    def fail(**_):
        raise ImportError("Cannot load backend 'TkAgg'")

    monkeypatch.setattr(plt, "subplots", fail)
    with pytest.raises(ValueError, match=r"no display.*--box"):
        select_box(IMAGE)
