"""The networks, as Flax modules."""

from acjax.models.general import GeneralNetwork

__all__ = ["GeneralNetwork"]
