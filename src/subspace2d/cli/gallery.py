"""The commands that make and change a recogniser's file."""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import subspace2d as s2d
from subspace2d.cli.data import DataOptions, read_data
from subspace2d.cli.images import ONLY_PATHS, names_in, read_for, read_images, read_probes
from subspace2d.cli.model_info import counted, report
from subspace2d.cli.options import Flag, parse_dimension, parse_names
from subspace2d.cli.terminal import note, print_json
from subspace2d.report.terminal import say


def train(
    data: str,
    /,
    *,
    out: Annotated[Path, Parameter(alias="-o")],
    detect: Literal["face"] | None = None,
    method: str = "auto",
    components: str | None = None,
    false_accept_rate: float = 0.01,
    trust_labels: Flag = False,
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
        A name from `subspace2d methods`, rs-NAME for the ensemble over it, or a network's .onnx
        file. Several, as auto,net.onnx, get the shares of the score that they earn.
    components
        For the first method, as 8, 6x4 or 0.9; for auto, the filters in a stage, up to 8.
    false_accept_rate
        The share of strangers that may be accepted: 0.01 is 1%.
    trust_labels
        Do not set aside an image that is unlike the rest of its person's.
    seed
        Seeds every random choice.
    jobs
        Threads; -1 is every core.
    overwrite
        Replace the model file if it exists.
    json
        Describe the model as JSON.
    """
    _check_output(out, overwrite)
    options = options or DataOptions()
    dataset = read_images([data], options, labelled=True, detect=bool(detect))
    methods = parse_names(method)
    model = s2d.Recognizer(
        methods if len(methods) > 1 else method,
        color=options.color,
        n_components=parse_dimension(components),
        false_accept_rate=false_accept_rate,
        detect=detect,
        random_state=seed,
        n_jobs=jobs,
    )
    if detect:
        model.set_params(size=options.size, equalize=options.equalize)
    model.fit(dataset, trust_labels=trust_labels)
    with s2d.locked(out):
        _check_output(out, overwrite)
        s2d.save(model, out)
    names = names_in(dataset, data)
    report(model, out, json, "Trained", [names[index] for index in model.skipped_])


def _check_output(path: Path, overwrite: bool) -> None:
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise OSError(f"{path} cannot be written; name a file in a folder that you may write to")
    if path.is_file() and not overwrite:
        raise FileExistsError(f"{path} exists; --overwrite replaces it, and `enroll` adds to it")


@contextmanager
def _editing(path: Path, jobs: int | None = None) -> Iterator["s2d.Recognizer"]:
    """Yield the recogniser in a file and write it back, while other commands wait their turn."""
    path.stat()  # A mistyped name must not leave a lock file.
    with s2d.locked(path):
        model = s2d.load(path)
        if not isinstance(model, s2d.Recognizer):
            raise ValueError(f"{path} holds a {type(model).__name__}; `train` makes a recogniser")
        if not hasattr(model, "classes_"):
            raise ValueError(f"{path} holds a recogniser that was saved before it was fitted")
        stored_jobs = model.n_jobs
        yield model.set_params(n_jobs=jobs)
        s2d.save(model.set_params(n_jobs=stored_jobs), path)


def enroll(
    model: Path,
    data: list[str],
    /,
    *,
    label: str | None = None,
    trust_labels: Flag = False,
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
    trust_labels
        Do not set aside an image that is unlike the rest of its person's.
    jobs
        Threads; -1 is every core.
    json
        Describe the changed model as JSON.
    """
    if label is not None and not label.strip():
        raise ValueError("--label is empty")
    with _editing(model, jobs) as recognizer:
        dataset = read_for(recognizer, data, options)
        if label is not None:
            if dataset.paths and dataset.labels is not None and len(set(dataset.labels)) > 1:
                raise ValueError(
                    f"the names in {data[0]} show several people; drop --label or, if they are "
                    "one person, list the image files"
                )
            labels = [unicodedata.normalize("NFC", label).strip()] * len(dataset.images)
        elif dataset.labels is not None:
            labels = [str(each) for each in dataset.labels.tolist()]
        else:
            raise ValueError("say whom the images show with --label, or give a folder per person")
        recognizer.enroll(dataset, _of_one_kind(recognizer, labels), trust_labels=trust_labels)
    names = names_in(dataset, data[0])
    no_face = [names[index] for index in recognizer.skipped_]
    done = f"Enrolled {counted(len(labels) - len(no_face), 'image', 'images')}"
    report(recognizer, model, json, done, no_face)


def _of_one_kind(model: "s2d.Recognizer", texts: list[str]) -> list[str] | list[int]:
    """Keep a numbered gallery numbered where the new labels allow it; otherwise all are text."""
    if not len(model.labels_) or isinstance(model.labels_[0], str):
        return texts
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts):
        return [int(text) for text in texts]
    note("The gallery's labels were numbers, and are now text like the new ones.")
    model.labels_ = model.labels_.astype(str)
    return texts


def remove(
    model: Path, label: list[str] | None = None, /, *, set_aside: Flag = False, json: Flag = False
) -> None:
    """Remove a person from a recogniser.

    Parameters
    ----------
    model
        The model file, which is changed.
    label
        The people whose templates to delete: of the gallery, or strangers whom `calibrate` kept.
    set_aside
        Delete the images that are set aside, which `info` lists.
    json
        Describe the changed model as JSON.
    """
    if not (label or set_aside):
        raise ValueError("remove takes a label, or --set-aside")
    with _editing(model) as recognizer:
        removed = [counted(len(set(label)), "person", "people")] if label else []
        if set_aside:
            removed.append(f"{counted(len(recognizer.set_aside_), 'image', 'images')} set aside")
        recognizer.remove(label or [], set_aside=set_aside)
    report(recognizer, model, json, f"Removed {' and '.join(removed)}")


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
    """Learn from your own strangers, so that `verify` can vouch for pairs from their camera.

    Parameters
    ----------
    model
        The model file, which is changed.
    strangers
        Images of six or more people who are not in the gallery: a data set, a folder for each
        person, or image files. The model keeps the templates of up to 120. Where labels do not say
        who is who, the number of people is estimated, and fewer pairs pass.
    false_accept_rate
        The share of strangers that may be accepted. By default, the model's.
    jobs
        Threads; -1 is every core.
    json
        Describe the changed model as JSON.
    """
    with _editing(model, jobs) as recognizer:
        labels = None
        if len(strangers) > 1 and all(Path(each).is_dir() for each in strangers):
            options = options or DataOptions()
            strangers, labels = _labelled_files(strangers, options)
            options = replace(options, exclude=None, label_pattern=None)
        images, _ = read_probes(recognizer, strangers, options)
        if false_accept_rate is not None:
            recognizer.set_params(false_accept_rate=false_accept_rate)
        recognizer.calibrate(images, labels)
    report(recognizer, model, json, "Calibrated")


def _labelled_files(folders: list[str], options: DataOptions) -> tuple[list[str], list[str]]:
    """List the images in several folders, and their labels. A folder without any is one person."""
    paths, labels = [], []
    for folder in folders:
        data = read_data(folder, replace(options, size=ONLY_PATHS), labelled=False, lazy=True)
        if data.paths is None:
            raise ValueError(f"{folder} holds arrays, and no image files; give it alone")
        paths += data.paths
        if data.labels is None:
            labels += [Path(folder).resolve().name] * len(data.paths)
        else:
            labels += data.labels.tolist()
    return paths, labels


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
    files = [str(file) for file in s2d.export_onnx(s2d.load(model), out, overwrite=overwrite)]
    if json:
        print_json({"files": files})
    else:
        say(f"Wrote {', '.join(files)}")
