"""An experiment's report, which is written only if its folder does not hold it already."""

import json
from pathlib import Path

import matplotlib
import numpy as np

from subspace2d.core.source import SOURCE_DIGEST
from subspace2d.evaluation.result_codec import encode
from subspace2d.evaluation.results import Study, study_settings
from subspace2d.persistence.fingerprint import fingerprint
from subspace2d.persistence.store import ResultStore
from subspace2d.report.folder import OutputFolder


def update_report(results: Study, folder: OutputFolder, store_path: Path) -> None:
    """Write the report, unless the store shows that these files came from the same results."""
    settings = {key: value for key, value in study_settings(results).items() if key != "reused"}
    # Reading the backend would load one, and it plays no part in a report.
    style = {key: matplotlib.rcParams[key] for key in matplotlib.rcParams if key != "backend"}
    code = (SOURCE_DIGEST, matplotlib.__version__, repr(style))
    content = json.dumps(encode({**results, "settings": settings}), default=np.generic.item)
    inputs = fingerprint((content, code))
    store = ResultStore(store_path)
    if store.read(fingerprint((inputs, folder.intact_files()))):
        return
    from subspace2d.report.reports import write_report  # Its figures are slow to import.

    write_report(results, folder.path, overwrite=True)
    store.write(fingerprint((inputs, folder.intact_files())), {"is_written": True})
