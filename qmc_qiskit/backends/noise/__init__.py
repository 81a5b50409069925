"""Noise: one description of it, and the two simulators that read it."""
