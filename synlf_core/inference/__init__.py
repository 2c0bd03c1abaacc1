"""One frame, from the raw array to filtered depth. `pipeline` is the way in."""
