"""The commands that make and change a recogniser's file."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from subspace2d.cli.data import DataOptions
from subspace2d.cli.model_file import Input, as_gallery_labels, editing, read_for, read_input
from subspace2d.cli.model_info import counted, report
from subspace2d.cli.options import Flag, parse_count
from subspace2d.cli.terminal import note, print_json, say

if TYPE_CHECKING:
    from subspace2d.recognition.recognizer import Recognizer
    from subspace2d.recognition.results import Label


def train(
    data: str,
    /,
    *,
    out: Annotated[Path, Parameter(alias="-o")],
    detect: Literal["face"] | None = None,
    method: str = "auto",
    components: str | None = None,
    false_accept_rate: float = 0.01,
    seed: int = 0,
    jobs: int = -1,
    overwrite: Flag = False,
    json: Flag = False,
    options: DataOptions | None = None,
) -> None:
    """Train a recogniser.

    Parameters
    ----------
    data
        Labelled images: a folder of one subfolder a person, a list or an array file.
    out
        The model file to write.
    detect
        Find, align and crop the face in each photograph, and later in each probe. Without it the
        images must be crops. With it, --size is the size of the crops.
    method
        A name from `subspace2d methods`, or rs-NAME for the ensemble over it.
    components
        For that method, as 8, 6x4 or 0.9; for auto, the filters in a stage, up to 8.
    false_accept_rate
        The share of strangers that may be accepted: 0.01 is 1%.
    seed
        Seeds every random choice.
    jobs
        Threads; -1 is every core.
    overwrite
        Replace the model file if it exists.
    json
        Describe the model as JSON.
    """
    from subspace2d.core.atomic import check_free, exclusive
    from subspace2d.persistence.models import save
    from subspace2d.recognition.reading import size_range
    from subspace2d.recognition.recognizer import Recognizer

    require_free = partial(check_free, out, overwrite, ", and `enroll` adds to it")
    require_free()
    images = read_input([data], options, labelled=True, detect=bool(detect))
    model = Recognizer(
        method,
        n_components=parse_count(components),
        false_accept_rate=false_accept_rate,
        detect=detect,
        random_state=seed,
        n_jobs=jobs,
    )
    if detect and options:
        model.set_params(size=options.size, equalize=options.equalize, color=options.color)
    model.fit(images.sources, images.labels)  # type: ignore[arg-type]
    if not detect:
        sizes = size_range(images.sizes) if images.sizes else None
        reader = replace(
            model._matcher.reader, preprocessing=dict(images.preprocessing), sizes=sizes
        )
        model._matcher = replace(model._matcher, reader=reader)
    with exclusive(out):
        require_free()
        save(model, out)
    report(model, out, json, "Trained", [images.names[index] for index in model.skipped_])


def enroll(
    model: Path,
    data: list[str],
    /,
    *,
    label: str | None = None,
    jobs: int = -1,
    json: Flag = False,
    options: DataOptions | None = None,
) -> None:
    """Add images to a recogniser, without retraining.

    Parameters
    ----------
    model
        The model file, which is changed.
    data
        Labelled images, as for `train`; or, with --label, image files or a folder of them.
    label
        The one person, new or known, whom the images show.
    jobs
        Threads; -1 is every core.
    json
        Describe the changed model as JSON.
    """
    if label is not None and not label.strip():
        raise ValueError("--label is empty")
    with editing(model, jobs) as recognizer:
        images = read_for(recognizer._matcher.reader, data, options, labelled=False)
        if label is not None:
            if images.are_files and images.labels is not None and len(set(images.labels)) > 1:
                raise ValueError(
                    f"the names in {data[0]} show several people; drop --label or, if they are "
                    "one person, list the image files"
                )
            labels = [label] * len(images.names)
        elif images.labels is not None:
            labels = images.labels.tolist()
        else:
            raise ValueError("say whom the images show with --label, or give a folder per person")
        labels_in_use = _of_one_kind(recognizer, as_gallery_labels(recognizer.classes_, labels))
        recognizer.enroll(images.sources, labels_in_use)  # type: ignore[arg-type]
    no_face = [images.names[index] for index in recognizer.skipped_]
    done = f"Enrolled {counted(len(labels) - len(no_face), 'image', 'images')}"
    report(recognizer, model, json, done, no_face)


def _of_one_kind(model: "Recognizer", labels: list["Label"]) -> list[str] | list[int]:
    """Keep a numbered gallery numbered where the new labels allow it; otherwise all are text."""
    texts = [str(label) for label in labels]
    if not len(model.labels_) or isinstance(model.labels_[0], str):
        return texts
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        return [int(text) for text in texts]
    note("The gallery's labels were numbers, and are now text like the new ones.")
    model.labels_ = model.labels_.astype(str)
    return texts


def remove(model: Path, label: list[str], /, *, json: Flag = False) -> None:
    """Remove a person from a recogniser.

    Parameters
    ----------
    model
        The model file, which is changed.
    label
        The people whose templates to delete.
    json
        Describe the changed model as JSON.
    """
    with editing(model) as recognizer:
        leaving = as_gallery_labels(recognizer.classes_, label)
        recognizer.remove(leaving)
    report(recognizer, model, json, f"Removed {counted(len(set(leaving)), 'person', 'people')}")


def calibrate(
    model: Path,
    strangers: list[str],
    /,
    *,
    false_accept_rate: float | None = None,
    jobs: int = -1,
    json: Flag = False,
    options: DataOptions | None = None,
) -> None:
    """Set a recogniser's thresholds from your own strangers.

    Parameters
    ----------
    model
        The model file, which is changed.
    strangers
        Images of people who are not in the gallery: a data set, image files, or a folder for each
        person. Where labels do not say who is who, the number of people is estimated.
    false_accept_rate
        The share of strangers that may be accepted. By default, the model's.
    jobs
        Threads; -1 is every core.
    json
        Describe the changed model as JSON.
    """
    with editing(model, jobs) as recognizer:
        read = partial(read_for, recognizer._matcher.reader, options=options, labelled=False)
        if len(strangers) > 1 and all(Path(each).is_dir() for each in strangers):
            images = _joined([read([each]) for each in strangers], strangers)
        else:
            images = read(strangers)
        if false_accept_rate is not None:
            recognizer.set_params(false_accept_rate=false_accept_rate)
        labels = None
        if images.labels is not None:
            # Strangers' numbers may well be the gallery's too, but their names may not.
            prefix = "" if images.are_files else "stranger "
            labels = [f"{prefix}{label}" for label in images.labels.tolist()]
        recognizer.calibrate(images.sources, labels)  # type: ignore[arg-type]
    report(recognizer, model, json, "Calibrated")


def _joined(parts: list[Input], folders: list[str]) -> Input:
    """Join folders of images. One without labels shows one person."""
    import numpy as np

    labels = [
        np.full(len(part.names), Path(folder).resolve().name)
        if part.labels is None
        else part.labels
        for part, folder in zip(parts, folders, strict=True)
    ]
    sources = [source for part in parts for source in part.sources[:]]
    return Input(sources, [name for part in parts for name in part.names], np.concatenate(labels))


def export(
    model: Path,
    /,
    *,
    out: Annotated[Path, Parameter(alias="-o")],
    overwrite: Flag = False,
    json: Flag = False,
) -> None:
    """Write a recogniser or a linear projection as ONNX.

    Parameters
    ----------
    model
        A file from `train`, or from subspace2d.save.
    out
        The graph's file, such as m.onnx. A recogniser's gallery goes to m.vectors.npy and
        m.gallery.json.
    overwrite
        Replace those files if they exist.
    json
        List the files as JSON.
    """
    from subspace2d.core.atomic import check_free
    from subspace2d.persistence.models import load
    from subspace2d.recognition.onnx import export_onnx, exported_files

    estimator = load(model)
    for file in exported_files(estimator, out):
        if file.exists() and file.samefile(model):
            raise ValueError(f"{file} is the model itself; give another name to --out")
        check_free(file, overwrite)
    files = [str(file) for file in export_onnx(estimator, out)]
    if json:
        print_json({"files": files})
    else:
        say(f"Wrote {', '.join(files)}")
