"""One training loop for every network: data-parallel, checkpointed and resumable."""

from acjax.training.config import default_config, override
from acjax.training.loop import train
from acjax.training.step import State, Task, fresh_key

__all__ = ["State", "Task", "default_config", "fresh_key", "override", "train"]
