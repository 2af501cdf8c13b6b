"""Xu et al., Figs. 4, 5 and 6: the same as `acjax sweep`."""

from acjax.cli.sweep import command

if __name__ == "__main__":
    command()
