"""The files that the README reads."""

from tests.manual import occupancy, pose, tracking


def prepare(stack, request):
    for guide in (tracking, pose, occupancy):
        guide.prepare(stack, request)
