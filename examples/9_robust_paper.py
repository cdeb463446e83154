"""
A whole paper on a robust method
================================

One short method and one study file give recognition, reconstruction and clustering under
damage, with tests, rebuilt images, sensitivity, convergence and time. The method is 2DPCA that
weighs each image by its error, and ignores the worst.
"""

import tomllib
from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np

import subspace2d as s2d


@dataclass(kw_only=True, repr=False, eq=False)
class Capped2D(s2d.Projection2D):
    p: float = 1.0
    keep: float = 0.75

    def solve(self, X, n_components, y=None):
        weights, history = np.ones(len(X)), []
        for _ in range(8):
            mean = np.average(X, axis=0, weights=weights)
            rows = ((X - mean) * np.sqrt(weights)[:, None, None]).reshape(-1, X.shape[2])
            U = np.linalg.eigh(rows.T @ rows).eigenvectors[:, ::-1][:, :n_components]
            errors = np.linalg.norm((X - mean) - (X - mean) @ U @ U.T, axis=(1, 2)) + 1e-9
            kept = errors <= np.quantile(errors, self.keep)
            weights = kept * errors ** (self.p - 2)
            history.append(np.sum(errors[kept] ** self.p))
        return s2d.Basis(U, mean=mean, history=history)


s2d.register("capped", Capped2D, title="Capped 2DPCA")

# %%
# The study. Only the digits are bundled, so three groups of them stand for three data sets. With
# your own, add a table such as ``[datasets.ORL]`` with its ``source``, and ``plugins =
# ["capped.py"]`` for the code above. ``subspace2d run study.toml --out paper`` then writes every
# table and figure.

digits, datasets = s2d.load_dataset(), {}
for name, classes in {"0 to 2": [0, 1, 2], "3 to 5": [3, 4, 5], "6 to 9": [6, 7, 8, 9]}.items():
    some = np.flatnonzero(np.isin(digits.labels, classes))[:120]
    datasets[f"Digits {name}"] = digits.images[some], digits.labels[some]

STUDY = """
tasks = ["classification", "reconstruction", "clustering"]
classifiers = ["nn"]
cv = "per-class:15x3"
corrupt = ["none", "block:0.25:area=0.4"]
components = [2, 3, 5]
rebuilt_components = 3
ours = "capped"

[methods.2dpca]

[methods.2dpca-l1]

[methods.capped]
tune = { p = [0.5, 2], keep = [0.7, 1] }
"""
results = s2d.Experiment(datasets, **tomllib.loads(STUDY)).run()
s2d.print_results(results)

# %%
# Some of its figures, under damage.

where = {"dataset": "Digits 6 to 9", "corrupt": "block:0.25:area=0.4"}
figure, axes = plt.subplots(2, 4, figsize=(14, 7), layout="constrained")
for kind, ax in zip(["accuracy", "error", "nmi", "examples"], axes[0], strict=True):
    results.plot(kind, where=where, ax=ax)
results.plot("sensitivity-test", where=where, ax=axes[1, 0])
results.plot("sensitivity-test", metric="error", where=where, ax=axes[1, 1])
results.plot("convergence", method="capped", where=where, ax=axes[1, 2])
results.plot("features", method="capped", where=where, ax=axes[1, 3])
plt.show()
