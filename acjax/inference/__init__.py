"""The default method: one statistical model of all bands. docs/model.md has its equations."""
