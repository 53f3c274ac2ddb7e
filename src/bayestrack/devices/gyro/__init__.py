"""Drivers for gyros; :func:`bayestrack.devices.open_gyro` opens them."""
