"""The job of `acjax locate` as a user of Acoular would script it, at its fastest settings.

Arguments: RECORDING.h5 MICS.csv METHOD NX NY OCTAVE_FRACTION FREQUENCY...; fraction 0 is a bin.
It only saves the maps, where acjax also checks the channels, lists sources and writes a report.
"""

import sys
from pathlib import Path

import acoular
import numpy as np

recording, array, method, nx, ny, fraction, *centres = sys.argv[1:]
acoular.config.global_caching = "none"
x, y = np.meshgrid(*(np.linspace(-0.5, 0.5, int(n)) for n in (nx, ny)), indexing="ij")
mics = np.loadtxt(array, delimiter=",")
steer = acoular.SteeringVector(
    grid=acoular.ImportGrid(pos=np.stack([x.ravel(), y.ravel(), np.ones(x.size)])),
    mics=acoular.MicGeom(pos_total=mics.T),
    ref=mics.mean(axis=0),
)
spectra = acoular.PowerSpectra(
    source=acoular.TimeSamples(file=recording),
    block_size=1024,
    window="Hanning",
    overlap="50%",
    precision="complex64",
)
kind, options = {
    "conventional": (acoular.BeamformerBase, {}),
    "clean-sc": (acoular.BeamformerCleansc, {"n_iter": 50}),
    "damas": (acoular.BeamformerDamas, {"n_iter": 1000}),
}[method]
beamformer = kind(freq_data=spectra, steer=steer, **options)
maps = [beamformer.synthetic(float(centre), int(fraction)) for centre in centres]
np.save(Path(recording).with_name("acoular.npy"), maps)
