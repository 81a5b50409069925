"""From a table's features to a circuit's inputs: a frozen scaling, then a map that may train."""

from qmc_qiskit.encoding.encoders import ENCODERS, AmplitudeEncoder, Encoder, PullBack
from qmc_qiskit.encoding.scaling import OutOfRangeWarning, Scaling

__all__ = ["ENCODERS", "AmplitudeEncoder", "Encoder", "OutOfRangeWarning", "PullBack", "Scaling"]
