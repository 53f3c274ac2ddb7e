"""Drivers for cameras; :func:`bayestrack.devices.open_camera` opens them."""
