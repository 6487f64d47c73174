"""The views that a notebook shows."""
