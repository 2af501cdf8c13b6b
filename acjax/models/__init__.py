"""The networks, as Flax modules."""

from acjax.models.densenet import DenseNet201
from acjax.models.general import GeneralNetwork
from acjax.models.mlp_ensemble import MLPEnsemble

__all__ = ["DenseNet201", "GeneralNetwork", "MLPEnsemble"]
