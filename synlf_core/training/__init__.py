"""Training VisDepth on PG-LF."""
