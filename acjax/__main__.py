"""`python -m acjax` is the `acjax` command."""

from acjax.cli import main

if __name__ == "__main__":
    main(prog_name="acjax")
