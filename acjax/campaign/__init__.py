"""A campaign: recordings that each have their own settings and labels, and how they differ."""

from acjax.campaign.results import save_campaign
from acjax.campaign.run import Run
from acjax.report.band_figures import Figures

__all__ = ["Figures", "Run", "save_campaign"]
