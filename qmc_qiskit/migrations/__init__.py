"""The only package that knows of the releases 0.1.0 and 0.2.0.

It runs when one of their records is found, and turns that into today's. Their checkpoints, study
cells and paid calls hold only hashes, so `keys` keeps a copy of the code that computed them.
"""

from qmc_qiskit.migrations.fits import EarlierFits
from qmc_qiskit.migrations.models import upgraded_model

__all__ = ["EarlierFits", "upgraded_model"]
