"""VisDepth: disparity and confidence from a light field."""
