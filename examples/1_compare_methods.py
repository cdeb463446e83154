"""
Compare methods fairly
======================

At equal k, the methods store very different amounts: k numbers an image for PCA, k² for (2D)²PCA,
and (h + w) k for DB2DPCA. Each gets a grid that suits it, and accuracy is drawn against both.
"""

import matplotlib.pyplot as plt

import subspace2d as s2d

data = s2d.load_dataset()
result = s2d.compare(
    data.images,
    data.labels,
    methods=["pca", "2dpca", "2d2pca", "db2dpca"],
    classifiers=["nn"],
    cv="per-class:10x10",
)

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True, layout="constrained")
s2d.plot(result, "accuracy", ax=left)
s2d.plot(result, "accuracy-stored", ax=right)
plt.show()

# %%
# Each method at its best dimension, with a 95% interval. No test image helps to pick the
# dimension at which it is scored.

for row in result.summary():
    print("{method:8} k = {n_components:<3} {accuracy:.3f} ({low:.3f} to {high:.3f})".format(**row))
