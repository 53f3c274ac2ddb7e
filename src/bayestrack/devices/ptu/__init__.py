"""Drivers for pan-tilt units; :func:`bayestrack.devices.open_ptu` opens them."""
