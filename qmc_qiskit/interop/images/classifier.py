"""`ImageClassifier`."""

import inspect
import math
from collections.abc import Sequence
from typing import Any, Self

from torch import nn

from qmc_qiskit.classifier import QuantumClassifier
from qmc_qiskit.interop.images.data_kind import Images
from qmc_qiskit.interop.images.encoder import NetworkEncoder
from qmc_qiskit.storage import PathLike


def _with_inherited_parameters(constructor: Any) -> Any:
    """Spell out `**settings` in the signature, from which scikit-learn reads the parameters."""
    own, inherited = map(inspect.signature, (constructor, QuantumClassifier))
    parameters = [*list(own.parameters.values())[:-1], *inherited.parameters.values()]
    constructor.__signature__ = own.replace(parameters=parameters)
    return constructor


class ImageClassifier(QuantumClassifier):
    """A `QuantumClassifier` for square grey images, shape (N, size, size).

    Pixels are standardised together, and a network turns each image into one angle per qubit (4 by
    default). The network trains with the circuit, on every backend.

    Args:
        network: `"cnn"` for the built-in one, or a `torch.nn.Module` from images of shape
            (N, 1, size, size) to angles of shape (N, n_qubits). A fit trains a copy, which starts
            from the module's weights.
        network_learning_rate: Adam's step for the network. `None` is `learning_rate`.
        augment: Random changes to the images of each step of Adam: any of `"shift"`,
            `"flip_left_right"` and `"flip_up_down"`. Predictions average the network's angles over
            the flips, so that a mirrored image gets the same label.
        **settings: The parameters of `QuantumClassifier`.
    """

    data_kind = Images()

    @_with_inherited_parameters
    def __init__(
        self,
        *,
        network: str | nn.Module = "cnn",
        network_learning_rate: float | None = 0.003,
        augment: Sequence[str] = ("shift",),
        **settings: Any,
    ):
        super().__init__(**settings)
        self.network = network
        self.network_learning_rate = network_learning_rate
        self.augment = augment

    @classmethod
    def load(cls, path: PathLike, *, network: nn.Module | None = None) -> Self:
        """Read the model that `save` wrote to `path`.

        Args:
            path: The file.
            network: If the model has a network of your own, a module that is built as that one
                was. The weights come from the file, and the module is not changed.

        Returns:
            A fitted classifier. It runs on exact Aer until `backend` or `shots` is set.

        Raises:
            FileFormatError: If the file is damaged, of another kind or from a newer release, or if
                it needs another `network`.
            TypeError: If `network` is no module.
        """
        if network is None:
            return cls._loaded(path)
        if not isinstance(network, nn.Module):
            raise TypeError(f"network must be a torch.nn.Module object, got {network!r}.")
        return cls._loaded(path, network=network)

    @property
    def image_size_(self) -> int:
        """The side of the images that it was trained on."""
        return math.isqrt(self.n_features_in_)

    @property
    def network_(self) -> nn.Module:
        """A copy of the trained network, in evaluation mode. It takes standardised pixels."""
        model = self._fitted.model
        if not isinstance(model.encoder, NetworkEncoder):
            raise AttributeError("This model's network is no torch.nn.Module.")
        return model.encoder.network.module_with(model.parameters.encoder)
