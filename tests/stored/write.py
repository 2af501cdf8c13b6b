"""Writes a small file of every stored format into a new folder, with the acjax that is installed.

`python tests/stored/write.py tests/stored/v1` under release 0.2.1 made v1, which never changes.
A new format version gets a folder of its own beside it.
"""

import contextlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np

from acjax import io
from acjax.cli import main
from acjax.models.weights import save_weights
from acjax.papers.fixed_model import load_model
from acjax.results import Spectra

FREQUENCY, POSITION, POWER = 2000.0, (0.1, -0.2, 1.0), 0.04  # Hz, m, and Pa², which is 80 dB
REGION = "--distance 1 --area -0.4:0.4,-0.4:0.4 --frequency 2000"
LOCATE = f"{REGION} --method clean-sc --spacing 0.1"
SMALL = f"--array array.csv {REGION} --preset smoke --set epochs=3 --set batch_size=16"
TRAIN = {
    "mlp": f"{SMALL} --set scenes=160 --set first_widths=(4,4,4,4,4) --set widths=(4,)",
    "densenet": f"{SMALL} --spacing 0.2 --set blocks=(1,) --set growth=4 --set stem=(8,4,4) "
    "--set batches_per_epoch=10 --set checkpoint_epochs=1 --set validation_scenes=8 "
    "--set learning_rate=0.02",
}


def run(line):
    with contextlib.suppress(SystemExit):
        main(line.split())


def write():
    turn = np.arange(8)
    radius, angle = 0.25 * np.sqrt((turn + 0.5) / 8), 2.4 * turn
    mics = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), 0 * turn]).round(3)
    r, r0 = np.linalg.norm(POSITION - mics, axis=1), np.linalg.norm(POSITION - mics.mean(0))
    paths = r0 / r * np.exp(-2j * np.pi * FREQUENCY * r / 340)
    csm = POWER * (np.outer(paths, paths.conj()) + 0.01 * np.eye(8))
    io.write_geometry("array.csv", mics)
    spectra = Spectra(csm[None], np.array([FREQUENCY]), 200)
    io.write_csm("csm.npz", spectra, mics, speed_of_sound=340.0)
    tree = {"params": {"dense": {"kernel": np.arange(6, dtype=np.float32).reshape(2, 3)}}}
    save_weights(Path("weights.npz"), tree, {"width": 3})

    shutil.copy("csm.npz", "twin.npz")
    run(f"locate csm.npz {LOCATE} -o single")
    run(f"locate csm.npz twin.npz {LOCATE} -o batch")
    run(f"check csm.npz {REGION} -o check")
    Path("twin.npz").unlink()
    # Pictures and pages are for people, and large. Their manifests still list them.
    for path in [*Path().rglob("*.png"), *Path().rglob("*.html")]:
        path.unlink()

    predictions = {}
    for model, options in TRAIN.items():
        run(f"train {model} {options} --speed-of-sound 340 -o {model}")
        # The run as it stood after its second epoch, and apart from it the finished model.
        shutil.copytree(model, f"{model}-run")
        Path(f"{model}-run/model.npz").unlink()
        shutil.rmtree(max(Path(f"{model}-run/checkpoints").iterdir(), key=lambda p: int(p.name)))
        rows = Path(model, "metrics.jsonl").read_text().splitlines(keepends=True)
        Path(f"{model}-run/metrics.jsonl").write_text("".join(rows[:2]))
        shutil.rmtree(f"{model}/checkpoints")
        found = load_model(model).locate(csm, FREQUENCY, mics, speed_of_sound=340.0)
        predictions[model] = {"position": found.position.tolist(), "power": found.power.tolist()}
    # Orbax notes the absolute path in these markers, and reads only that they exist.
    for marker in Path().rglob("commit_success.txt"):
        marker.write_text(marker.read_text().replace(f"{Path.cwd()}/", ""))
    Path("predictions.json").write_text(json.dumps(predictions, indent=1) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with contextlib.chdir(sys.argv[1]):
        write()
