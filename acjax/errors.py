"""The one error that acjax raises for input it cannot use."""


class InputError(ValueError):
    """Names the input, what was found in it and the remedy, in one or two lines."""
