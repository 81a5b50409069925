"""The error that every backend raises."""


class BackendError(RuntimeError):
    """A backend could not do what was asked."""
