"""Fitting a calibration to captures: the grid, then depth and the lens, then the mount."""
