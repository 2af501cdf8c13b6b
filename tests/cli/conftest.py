import csv
import gc
import shlex
from pathlib import Path

import jax
import pytest
from click.testing import CliRunner

from acjax import io
from acjax.cli import main
from tests.analysis import scene


@pytest.fixture(scope="session")
def cache_home(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def workplace(tmp_path, cache_home, monkeypatch):
    """An empty working folder, and a compilation cache that is not the user's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_home))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    names = ("jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs")
    before = {name: getattr(jax.config, name) for name in names}
    threshold = gc.get_threshold()
    yield
    gc.set_threshold(*threshold)
    for name, value in before.items():
        jax.config.update(name, value)


@pytest.fixture
def acjax():
    """Runs a command line in this process, and checks its exit status."""

    def run(line, status=0):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def table():
    """Reads a CSV file."""
    return lambda path: list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


@pytest.fixture
def wav():
    """Writes samples in Pa to a 24-bit WAV file with 20 Pa at full scale; by default, the scene."""

    def write(name="take.wav", samples=None):
        Path(name).parent.mkdir(exist_ok=True)
        samples = scene.pressure() + scene.noise(50) if samples is None else samples
        io.write_wav(name, samples / 20, scene.RATE, subtype="PCM_24")

    return write


@pytest.fixture(scope="module")
def acoular_airfoil(data):
    """The peer, with its own CSMs, frequencies and microphones of the airfoil recording."""
    peer = pytest.importorskip("benchmarks.acoular_peer")
    ac, folder, invalid = peer.acoular, data / "acoular-airfoil", {"invalid_channels": [1, 7]}
    samples = ac.MaskedTimeSamples(file=folder / "example_data.h5", stop=16000, **invalid)
    pressure = ac.Calib(source=samples, file=folder / "example_calib.xml", **invalid)
    spectra = ac.PowerSpectra(source=pressure, window="Hanning", overlap="50%", block_size=128)
    mics = ac.MicGeom(file=folder / "array_56.xml", **invalid).pos.T
    csm, frequencies = spectra.csm[:], spectra.fftfreq()
    samples._h5f.close()
    return peer, csm, frequencies, mics
