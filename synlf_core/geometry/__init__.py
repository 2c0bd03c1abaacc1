"""Projection, resampling and metric depth, as pure tensor functions that import nothing else of ours."""
