"""Settings, written as a command and read again."""

import dataclasses
import shlex

import pytest

from acjax.cli import locate
from acjax.report.command import command_line
from acjax.report.records import plain
from acjax.settings import Settings


def read(words):
    given = locate.command.make_context("locate", [*words, "-o", "out"]).params
    return Settings(**{field.name: given[field.name] for field in dataclasses.fields(Settings)})


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--array 'my mics.csv' --distance 1:3 --area -0.123456789:0.5,0:0 --bands 1000:8000",
        "--plane 0,1,0:2,1,0:0,1,1 --exclude 2,8,13-16 --a-weighting --start 0 --calibration 2.5",
        "--directions -90:90 --band-type narrow --method music --count 3 --channel-map 9-16,1-8",
        "--directions 0:90,-10:10 --wall y=0.6:0.9 --wall 0,0,2:0,0,1 --mic-pattern cardioid",
        "--distance 1 --area 0:1,0:1 --mach 0.15 --shear-layer 0.8 --method damas --frequency 500",
        "--distance 1 --area -1:1,-1:1 --rpm 1500 --axis 0,0,1:0,0,2",
    ],
)
def test_the_command_gives_the_settings_that_it_was_made_from(options):
    settings = read(["take.wav", *shlex.split(options)])
    _, _, *words = shlex.split(command_line(["take.wav"], settings))
    assert plain(dataclasses.asdict(read(words))) == plain(dataclasses.asdict(settings))
