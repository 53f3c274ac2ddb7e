r"""How a box moves between frames, and the importance samples that may put it elsewhere.

A particle is a row `(u, v, log width, log height, du, dv)`. Its centre moves by the density

.. math:: p(x) = (1 - \epsilon)\, T(x \mid \text{parent}) + \epsilon\, g(x)

where T is the second-order dynamics, g has a peak at each box that a cue proposes, and ε is the
chance that the track restarts there. A share α of the particles is drawn from g and the rest
from T, so each is weighted by :math:`p / ((1 - \alpha) T + \alpha g)`. That is eq. 9 with the
prediction put back, in the form whose weights stay bounded.
"""

from dataclasses import dataclass, fields

import numpy as np

from bayestrack._compile import fast_kernel, inline_kernel, kernel
from bayestrack._types import Floats

# One step in five is this much longer: cameras shake, and targets turn.
_WIDE, _WIDE_SHARE = 3.0, 0.2
_MIN_SIZE = 8.0  # pixels; a tiny box still moves by whole pixels


@dataclass(frozen=True)
class Dynamics:
    """Second-order motion of a box. Lengths are in box sizes, `sqrt(width * height)`.

    Parameters
    ----------
    position_noise
        The standard deviation of a step, for each frame.
    scale_noise, aspect_noise
        The same for the logarithms of the size and of `sqrt(width / height)`.
    persistence, velocity_gain
        The next velocity is `persistence * (velocity + velocity_gain * noise)`.
    importance_share
        The share of particles drawn near the boxes that cues propose.
    importance_spread
        Their standard deviation around those boxes.
    restart, restart_when_lost
        The probability that the target has jumped to a proposed box.
    """

    position_noise: float = 0.1
    scale_noise: float = 0.015
    aspect_noise: float = 0.0
    persistence: float = 0.8
    velocity_gain: float = 0.2
    importance_share: float = 0.1
    importance_spread: float = 0.15
    restart: float = 1e-4
    restart_when_lost: float = 0.01

    def __post_init__(self) -> None:
        for name, value in ((field.name, getattr(self, field.name)) for field in fields(self)):
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be from 0 to 1, not {value!r}")
            if value == 0 and name in ("position_noise", "importance_spread"):
                raise ValueError(f"{name} must be above 0")
            if value == 1 and name == "importance_share":
                raise ValueError(f"{name} must be below 1")

    def sample(
        self, parents: Floats, proposals: Floats, lost: bool, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """The next particles, and the logs of their importance corrections."""
        settings = (
            self.position_noise,
            0.0 if lost else self.scale_noise,  # nothing would hold the size in place
            0.0 if lost else self.aspect_noise,
            self.persistence,
            self.velocity_gain,
            self.importance_share if len(proposals) else 0.0,
            self.importance_spread,
            (self.restart_when_lost if lost else self.restart) if len(proposals) else 0.0,
        )
        # Neighbours mostly share a parent, and take opposite steps: half the draws, and less noise.
        noise = rng.standard_normal(((len(parents) + 1) // 2, 4 if self.aspect_noise else 3))
        particles, corrections = _sample(
            parents,
            proposals,
            np.array(settings, np.float64),
            lost,
            noise,
            rng.random((len(parents), 2)),
        )
        return particles, np.log(corrections)


@fast_kernel
def _sample(
    parents: Floats, proposals: Floats, settings: Floats, lost: bool, noise: Floats, uniform: Floats
) -> tuple[Floats, Floats]:
    step, scale, aspect, persistence, gain, share, spread, restart = settings
    particles = np.empty_like(parents)
    corrections = np.empty(len(parents))
    for i in range(len(parents)):
        u, v, du, dv = parents[i, 0], parents[i, 1], parents[i, 4], parents[i, 5]
        log_width, log_height = parents[i, 2], parents[i, 3]
        size = max(np.exp(0.5 * (log_width + log_height)), _MIN_SIZE)
        sign = 1.0 if i % 2 else -1.0
        along_u, along_v = sign * noise[i // 2, 0], sign * noise[i // 2, 1]
        growth, stretch = sign * scale * noise[i // 2, 2], sign * aspect * noise[i // 2, -1]
        important = uniform[i, 0] < share
        # Where the draw fell within its part is another uniform number.
        again = uniform[i, 0] / share if important else (uniform[i, 0] - share) / (1 - share)
        choice = min(int(again * len(proposals)), len(proposals) - 1)
        if important:
            x, y, width, height = proposals[choice]
            new_u = x + width / 2 + spread * size * along_u
            new_v = y + height / 2 + spread * size * along_v
        else:
            deviation = step * size * (_WIDE if again < _WIDE_SHARE else 1.0)
            new_u, new_v = u + du + deviation * along_u, v + dv + deviation * along_v

        off_u, off_v = new_u - u - du, new_v - v - dv
        moved = (1 - _WIDE_SHARE) * _gaussian(off_u, off_v, step * size)
        moved += _WIDE_SHARE * _gaussian(off_u, off_v, _WIDE * step * size)
        proposed = 0.0
        for k in range(len(proposals)):
            x, y = proposals[k, 0] + proposals[k, 2] / 2, proposals[k, 1] + proposals[k, 3] / 2
            density = _gaussian(new_u - x, new_v - y, spread * size)
            proposed += density / len(proposals)
        prior = (1 - restart) * moved + restart * proposed
        corrections[i] = max(prior / ((1 - share) * moved + share * proposed), 1e-300)

        restarted = uniform[i, 1] * prior < restart * proposed
        keep = 0.0 if restarted else persistence
        if important and (restarted or lost):
            chosen = proposals[choice]
            log_width, log_height = np.log(max(chosen[2], 1.0)), np.log(max(chosen[3], 1.0))
        particles[i, 0], particles[i, 1] = new_u, new_v
        particles[i, 2] = log_width + growth + stretch
        particles[i, 3] = log_height + growth - stretch
        particles[i, 4], particles[i, 5] = keep * (du + gain * off_u), keep * (dv + gain * off_v)
    return particles, corrections


@inline_kernel
def _gaussian(x: float, y: float, deviation: float) -> float:
    """The density of a round 2D normal, times 2π."""
    exponent = 0.5 * (x * x + y * y) / deviation**2
    return np.exp(-exponent) / deviation**2 if exponent < 40 else 0.0


@kernel
def warp(particles: Floats, homography: Floats, rows: int, columns: int) -> Floats:
    """Move the particles with the camera, and keep them in or beside the frame."""
    h = homography
    warped = particles.copy()
    widest, tallest = np.log(2.0 * columns), np.log(2.0 * rows)
    for i in range(len(particles)):
        u, v = particles[i, 0], particles[i, 1]
        depth = max(h[2, 0] * u + h[2, 1] * v + h[2, 2], 1e-3)
        u, v = (
            (h[0, 0] * u + h[0, 1] * v + h[0, 2]) / depth,
            (h[1, 0] * u + h[1, 1] * v + h[1, 2]) / depth,
        )
        if not (0 <= u <= columns and 0 <= v <= rows):
            margin_u, margin_v = np.exp(particles[i, 2]), np.exp(particles[i, 3])
            u, v = (
                min(max(u, -margin_u), columns + margin_u),
                min(max(v, -margin_v), rows + margin_v),
            )
        warped[i, 0], warped[i, 1] = u, v
        warped[i, 2] = min(max(particles[i, 2], 0.0), widest)
        warped[i, 3] = min(max(particles[i, 3], 0.0), tallest)
    return warped


@kernel
def to_boxes(particles: Floats) -> Floats:
    boxes = np.empty((len(particles), 4))
    for i in range(len(particles)):
        width, height = np.exp(particles[i, 2]), np.exp(particles[i, 3])
        boxes[i, 0], boxes[i, 1] = particles[i, 0] - width / 2, particles[i, 1] - height / 2
        boxes[i, 2], boxes[i, 3] = width, height
    return boxes


@kernel
def main_mode(particles: Floats, weights: Floats) -> Floats:
    """The weighted mean around the heaviest cluster. The mean of all could fall between two."""
    best, best_mass = particles[:1].copy(), -1.0
    for seed in (np.argmax(weights), -1):
        centre = particles[seed : seed + 1].copy() if seed >= 0 else _mean(particles, weights)
        mass = 0.0
        for _ in range(2):
            reach_u = 0.6 * max(np.exp(centre[0, 2]), _MIN_SIZE)
            reach_v = 0.6 * max(np.exp(centre[0, 3]), _MIN_SIZE)
            near, mass = np.zeros_like(weights), 0.0
            for i in range(len(particles)):
                if (
                    abs(particles[i, 0] - centre[0, 0]) < reach_u
                    and abs(particles[i, 1] - centre[0, 1]) < reach_v
                ):
                    near[i] = weights[i]
                    mass += weights[i]
            if mass > 0:
                centre = _mean(particles, near)
        if mass > best_mass:
            best, best_mass = centre, mass
    return best


@kernel
def _mean(particles: Floats, weights: Floats) -> Floats:
    mean, total = np.zeros((1, 6)), 0.0
    for i in range(len(particles)):
        total += weights[i]
        for k in range(6):
            mean[0, k] += weights[i] * particles[i, k]
    for k in range(6):
        mean[0, k] /= total
    return mean
