import numpy as np
from matplotlib.figure import Figure

from bayestrack import plot, tracking


def test_the_overlay_shows_box_particles_and_confidence():
    frame = np.zeros((100, 100), np.uint8)
    seen = plot.draw_estimate(
        frame, tracking.Estimate((40, 40, 20, 20), 0.6, True), [(70, 70, 10, 10)]
    )
    assert seen[50, 40].argmax() == 1
    assert seen[75, 75].tolist() == [255, 230, 0]
    assert np.count_nonzero(seen[:, 2, 1]) == 60
    lost = plot.draw_estimate(frame, tracking.Estimate((40, 40, 20, 20), 0.1, False))
    assert lost[50, 40].argmax() == 0
    assert not frame.any()


def test_the_success_plot_keeps_names_as_text():
    score = tracking.score([(0, 0, 2, 2)], [(0, 0, 2, 3)])
    figure = Figure()
    ax = plot.success({r"_$\oops$": score}, figure.subplots())
    figure.draw_without_rendering()
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), score.success)
    assert ax.get_legend().get_texts()[0].get_text() == r"_$\oops$ (AUC 0.667)"
