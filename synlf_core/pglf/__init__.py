"""PG-LF: light fields synthesised from single RGB-D frames."""
