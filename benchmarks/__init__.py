"""Timings of acjax beside its peers. Run them from a checkout, on an otherwise idle machine."""
