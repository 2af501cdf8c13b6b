"""Scoring found sources against true ones, and the best that any method could do."""

from acjax.metrics.bounds import cramer_rao
from acjax.metrics.matching import Match, match
from acjax.metrics.scores import Score, score

__all__ = ["Match", "Score", "cramer_rao", "match", "score"]
