"""The compiled simulators, and the vectors and threads that their kernels share."""
