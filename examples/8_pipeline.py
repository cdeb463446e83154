"""
Tune a scikit-learn pipeline
============================

The estimators take stacks of images, and work in ``Pipeline`` and ``GridSearchCV``. This searches
the dimensions of the two sides of bilateral 2DLDA, and scores the winner on other images.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

import subspace2d as s2d

data = s2d.load_dataset()
X_train, X_test, y_train, y_test = train_test_split(
    data.images, data.labels, train_size=300, stratify=data.labels, random_state=0
)

dimensions = [1, 2, 4, 6]
pipeline = make_pipeline(s2d.LDA2D(scheme="bilateral"), s2d.NearestNeighbor())
grid = {"lda2d__n_components": [(left, right) for left in dimensions for right in dimensions]}
search = GridSearchCV(pipeline, grid, cv=3).fit(X_train, y_train)
print(search.best_params_, f"test accuracy {search.score(X_test, y_test):.3f}")

figure, ax = plt.subplots(figsize=(4.8, 3.6), layout="constrained")
scores = ax.imshow(search.cv_results_["mean_test_score"].reshape(4, 4), origin="lower")
ax.set_xticks(range(4), dimensions)
ax.set_yticks(range(4), dimensions)
ax.set(xlabel="Right components", ylabel="Left components")
figure.colorbar(scores, label="Cross-validated accuracy")
plt.show()
