import matplotlib.pyplot as plt
import numpy as np

from bayestrack import plot
from tests.follow.scenarios import fly, true_tracker, yawing


def test_the_log_is_drawn_in_degrees_with_the_losses_shaded():
    rig = yawing(50, hidden=lambda t: t > 0.5, size=(80, 60))
    log = fly(rig, 1, tracker=true_tracker(rig)).log
    figure = plot.follow_log(log)
    assert np.array_equal(figure.axes[1].lines[0].get_ydata(), np.degrees(log["pan"]))
    assert "lost" in [text.get_text() for text in figure.legends[0].texts]
    plt.close(figure)
