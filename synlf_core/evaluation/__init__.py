"""Scoring a model on light fields whose truth is known."""
