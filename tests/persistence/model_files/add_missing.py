"""Store a small model, and its answers, for each estimator class that has none in this format.

    python tests/persistence/model_files/add_missing.py

A model that an earlier format holds is saved in that format, and so gets no new file. The stored
files stand for those that users keep. Never replace one that has been released.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np

import subspace2d as s2d
from subspace2d.persistence.models import VERSION

sys.path.insert(0, str(Path(__file__).parents[1]))
from test_model_files import BY_NAME, CLASSIFIERS, answers, for_method

warnings.simplefilter("ignore")
rng, people = np.random.default_rng(0), np.repeat(np.arange(7), 4)
pixels = rng.uniform(60, 200, (7, 6, 8))[people] + rng.normal(0, 20, (28, 6, 8))
images, labels = pixels.clip(0, 255).astype(np.uint8), np.char.add("p", people.astype(str))
train = np.arange(28) % 4 > 0

methods = [s2d.make_method(name, n_components=2) for name in reversed(s2d.list_methods())]
models = {type(model).__name__: model for model in [*methods, *map(s2d.make_method, BY_NAME)]}
models |= {name: getattr(s2d, name)() for name in CLASSIFIERS}
models["PCA2D-direct"] = s2d.PCA2D(2, scheme="direct")
models["Recognizer"] = s2d.Recognizer(["auto", "db2dpca"], n_components=4, color=True)
for model in models.values():
    if "random_state" in model.get_params(deep=False):
        model.set_params(random_state=0)

folder = Path(__file__).with_name(f"version-{VERSION}")
folder.mkdir(exist_ok=True)
file = folder / "expected.npz"
expected = dict(np.load(file)) if file.exists() else {"probes": images[~train]}
# A file keeps its name when its class is renamed.
stored = {
    name for path in folder.glob("*.s2d") for name in (path.stem, type(s2d.load(path)).__name__)
}
for name, model in models.items():
    if name not in stored:
        path = folder / f"{name}.s2d"
        model.fit(for_method(model, images[train]), labels[train])
        if name == "Recognizer":  # It gets a misfiled image and a cohort.
            model.enroll(for_method(model, images[4:5]), "p0")
            model.calibrate(for_method(model, 255 - images[train]), people[train])
        s2d.save(model, path)
        with np.load(path) as saved:
            version = json.loads(saved["model.json"])["version"]
        if version == VERSION:
            expected[name] = answers(model, for_method(model, expected["probes"]))
        else:
            path.unlink()
np.savez_compressed(file, **expected)
