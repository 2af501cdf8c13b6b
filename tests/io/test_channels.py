import re

import numpy as np
import pytest

from acjax import io
from acjax.errors import InputError


@pytest.mark.parametrize(
    ("value", "unit"),
    [
        (20, None),
        ("20", "Pa/FS"),
        ("20,0", None),
        ("2e1 Pa/V", None),
        (50.0, "mv/pa"),
        ("50mV/Pa", None),
        ("0.05 V/Pa", "V/Pa"),
        ("-26.0206 dB re 1 V/Pa", None),
        ("−26,0206 dBV/Pa", None),
        ("-26.0206 dB (re. 1V/Pa)", "dB re 1 V/Pa"),
        ("-146.0206 dB re 1 V/µPa", None),
        ("-146.0206dB re 1V/1uPa", None),
        (-146.0206, "dB re 1 V/uPa"),
    ],
)
def test_one_calibration_for_all_channels(value, unit):
    np.testing.assert_allclose(io.read_calibration(value, unit=unit), [20.0], strict=True)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("20\n12.5\n2.5", None),
        ("20,0\r\n12,5\r\n2,5\r\n", None),
        ("20, 12.5, 2.5", None),
        ("Calibration;;\nch;value\n1;20\n2;12,5\n3;2,5", None),
        ("Sensitivities in mV/Pa\n1,50\n2,80\n3,400", None),
        ("Calibration factors\n1 20\n2 12.5\n3 2.5", None),
        ("1,50\n2,80\n3,400", "mV/Pa"),
        ("channel,mV/Pa\n17,50\n18,80\n20,400", None),
        ("Sensitivity, mV/Pa\n50,0\n80,0\n400,0", None),
        ("Pa per full scale\n20\n12,5\n2,5", None),
        ("Sensitivity in mV/Pa\n50\n80\n400", None),
        (
            "On 2024-05-06\n\nChannel;Serial;Sensitivity [mV/Pa]\n3;77;400\n1;52;50\n2;9;80",
            None,
        ),
        ("mic,sens_mV_per_Pa\nM1,50\nM2,80\nM3,400", "mV/Pa"),
        ("mic,sensitivity,unit\n1,50,mV/Pa\n2,80,mV/Pa\n3,400,mV/Pa", None),
        ("mic\tsensitivity\n\tV/Pa\n1\t0.05\n2\t0.08\n3\t0.4", None),
        ("ch,sensitivity [dB re 1 V/Pa]\n1,-26.0206\n2,-21.9382\n3,-7.9588", None),
        ("ch;Sensitivity (dB)\n1;-146,0206\n2;-141,9382\n3;-127,9588", "dB re 1 V/µPa"),
        ("x,y,factor\n0,0,20\n0.1,0,12.5\n0.2,0,2.5", None),
    ],
)
def test_calibration_tables(text, unit, text_file):
    np.testing.assert_allclose(io.read_calibration(text_file(text), unit=unit), [20, 12.5, 2.5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("channel,sensitivity\n1,50\n2,51\n3,49", "--calibration-unit"),
        ("Sensitivities\n1;50\n2;51\n3;49", "--calibration-unit"),
        ("channel,gain [dB]\n1,0.5\n2,0.3\n3,0.1", "Convert them"),
        ("channel,sensitivity [dB]\n1,-26\n2,-25\n3,-26", "Convert them"),
        ("channel,sensitivity [dB re 1 mV/Pa]\n1,34\n2,35\n3,34", "Convert them"),
        ("channel,sensitivity [dB re 1 V/Pa]\n1,-26\n2,25\n3,-26", "gives 25 dB"),
        ("channel,factor [mPa/V]\n1,5\n2,3\n3,1.5", "Convert them"),
        ("channel,mV/Pa\n1,\n2,\n3,", "row 2, column 2: the cell is empty"),
        ("channel\n1\n2\n3", "0 columns"),
        ("1,50.1,20\n2,50.3,21\n3,50.2,22", "2 columns"),
        ("20\n0\n21", "0 for channel 2"),
        ("1,50,mV/Pa\n2,0.05,V/Pa\n3,51,mV/Pa", "mixes units"),
    ],
)
def test_doubtful_calibration_tables_are_refused(text, message, text_file):
    with pytest.raises(InputError, match=re.escape(message)):
        io.read_calibration(text_file(text))


@pytest.mark.parametrize(
    ("value", "unit", "message"),
    [
        ("-26", None, "not a level in dB"),
        (np.nan, None, "positive number"),
        ("180 dB re 1 V/µPa", None, "Check its sign"),
        ("-180 dB re 1 V/Pa", None, "its reference"),
        ("-26 dB re 1 V/Pa", "V/Pa", "--calibration-unit is V/Pa"),
        ("94 dB", None, "neither a file nor a number"),
        ("1,250", None, "could mean 1.25 or 1250"),
        ("50 mV/Pa", "Pa/FS", "--calibration-unit is Pa/FS"),
        (50, "dB", "must be one of"),
        ("missing.xml", None, "No such file"),
    ],
)
def test_doubtful_calibration_values_are_refused(value, unit, message):
    with pytest.raises(InputError, match=message):
        io.read_calibration(value, unit=unit)


@pytest.mark.parametrize("text", ["3,4,5,2,1", "3-5, 2-1", "[3 4 5 2 1]", "3:5;2;1"])
def test_channel_map_as_text(text):
    assert io.read_channel_map(text).tolist() == [2, 3, 4, 1, 0]


def test_a_channel_map_longer_than_any_file_name():
    assert io.read_channel_map(",".join(map(str, range(512, 0, -1))))[[0, -1]].tolist() == [511, 0]


@pytest.mark.parametrize(
    "text",
    [
        "3\n7\n1",
        "3,7,1",
        "Channel map\n1;3\n2;7\n3;1",
        "1,3\n2,7\n3,1",
        "Channel;Mic\n1;3\n3;1\n7;2",
        "mic,ch\nM3,1\nM1,3\nM2,7",
    ],
)
def test_channel_map_as_a_table(text, text_file):
    assert io.read_channel_map(text_file(text)).tolist() == [2, 6, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2", "counted from 1"),
        ("1-3,2", "channel 2 to microphones 2 and 4"),
        ("1,a", "'a' is not a channel"),
        ("1\n2.5\n3", "whole numbers"),
        ("mic,channel\n1,3\n3,1\n4,2", "none left out"),
        ("mic,channel\n1,\n2,\n3,", "row 2, column 2"),
        ("Channel map\n1 2\n2 3\n3 1", "which column"),
        ("mic\n2\n3\n1", "which column"),
    ],
)
def test_doubtful_channel_maps_are_refused(text, message, text_file):
    with pytest.raises(InputError, match=message):
        io.read_channel_map(text_file(text) if "\n" in text else text)
