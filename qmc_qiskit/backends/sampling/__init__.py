"""Sampling through V2 primitives. Jobs are built, handed to an executor, and decoded."""
