"""Results as tables, pictures and a page, in a folder that is written whole or not at all."""

from acjax.report.batch import save_batch
from acjax.report.comparison import save_comparison
from acjax.report.outputs import save, save_checks
from acjax.report.photo import Photo, read_photo

__all__ = ["Photo", "read_photo", "save", "save_batch", "save_checks", "save_comparison"]
