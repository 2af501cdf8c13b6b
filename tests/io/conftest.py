import numpy as np
import pytest


@pytest.fixture(scope="session")
def mics():
    """A 4 × 4 array of 42 mm pitch."""
    steps = 0.042 * (np.arange(4) - 1.5)
    return np.array([(x, y, 0.0) for x in steps for y in steps])


@pytest.fixture(scope="session")
def samples():
    """Sixteen different channels of 16-bit values, which every format holds without rounding."""
    return (np.random.default_rng(0).integers(-(2**15), 2**15, (1000, 16)) / 2**15).astype("f4")


@pytest.fixture(scope="session")
def csm():
    """Three Hermitian matrices for sixteen microphones."""
    real, imaginary = np.random.default_rng(1).normal(size=(2, 3, 16, 20))
    pressures = real + 1j * imaginary
    return pressures @ pressures.conj().transpose(0, 2, 1)


@pytest.fixture
def small_chunks(monkeypatch):
    """Makes short files span many chunks."""
    monkeypatch.setattr("acjax.io.recording.CHUNK_VALUES", 16 * 96)


@pytest.fixture
def text_file(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write
