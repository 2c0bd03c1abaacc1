"""Timings for `synlf bench`."""
