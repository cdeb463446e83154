"""The commands that compare images with a recogniser. They import only what they use."""

import os
import sys
import warnings
from collections.abc import Callable
from json import dumps
from pathlib import Path
from typing import TypeAlias

import subspace2d as s2d
from subspace2d.cli.data import DataOptions
from subspace2d.cli.images import read_for, read_probes
from subspace2d.cli.model_info import image_name
from subspace2d.cli.options import Flag, Folder
from subspace2d.cli.terminal import note, one_line, print_json
from subspace2d.report.escaping import visible
from subspace2d.report.terminal import print_table, say

NO_MATCH, BAD_FILE = 1, 2

_Answers: TypeAlias = list[tuple[str, "s2d.Identification"]]
_DOUBTFUL = (
    "A doubtful match is with a gallery image that is set aside, unusual or of other colours. If "
    "it shows the person, enrol more images like it; if not, `remove --set-aside` deletes any that "
    "are set aside."
)


def _threshold(matcher: "s2d.Matcher", task: str, given: float | None) -> float:
    """Return a task's threshold, with a warning if there were too few people to vouch for it."""
    if given is not None:
        return given
    matcher.warn_if_unsupported(task)
    return matcher.thresholds_[task]


def identify(
    model: Path,
    image: list[str],
    /,
    *,
    top: int = 1,
    threshold: float | None = None,
    all_faces: Flag = False,
    json: Flag = False,
    options: DataOptions | None = None,
) -> int:
    """Say who each image shows. The exit status is 1 if any is not named.

    Parameters
    ----------
    model
        A file from `train`.
    image
        Image files, or one folder, list or array file. With `-`, keep reading paths from standard
        input, and answer each on one line as it comes.
    top
        The number of candidates to list.
    threshold
        The score that a match must exceed, in place of the calibrated one.
    all_faces
        Answer for every face in a photograph, not only for the largest.
    json
        Print JSON.
    """

    def answer(matcher: "s2d.Matcher", sources: list[str]) -> _Answers:
        probes, names = read_probes(matcher, sources, options)
        results = matcher.identify(probes, top, threshold=threshold, all_faces=all_faces)
        return [(names[result.index], result) for result in results]

    if image == ["-"]:

        def reopen() -> "s2d.Matcher":
            matcher = s2d.load_matcher(model)
            # A bad option is reported now, and not as a bad file.
            matcher.identify([], top, threshold=threshold, all_faces=all_faces)
            _threshold(matcher, "identify", threshold)
            return matcher

        return _stream(model, reopen, answer, top, json)
    matcher = s2d.load_matcher(model)
    answers = answer(matcher, image)
    used = _threshold(matcher, "identify", threshold)
    if json:
        print_json({"threshold": used, "results": [_entry(*each) for each in answers]})
    else:
        header = ["Image", "Result", "Person"]
        if top > 1:
            header.append("Candidates")
        if matcher.detects_:
            header.append("Box")
        rows = [_row(*each, top, matcher.detects_) for each in answers]
        print_table([*header, "Score", "Gallery image"], rows, left=len(header))
    if any(result.reason == "doubtful" for _, result in answers):
        note(_DOUBTFUL)
    return _status(answers)


def _status(answers: _Answers) -> int:
    return NO_MATCH if any(result.label is None for _, result in answers) else 0


def _entry(name: str, result: "s2d.Identification") -> dict[str, object]:
    return {
        "image": name,
        "label": result.label,
        "score": result.score,
        "candidates": [candidate._asdict() for candidate in result.candidates],
        "reason": result.reason,
        "box": result.box,
        "match": result.match and result.match._asdict(),
    }


def _row(name: str, result: "s2d.Identification", top: int, boxes: bool) -> list[object]:
    row: list[object] = [name, result.reason or "match", "" if result.reason else result.label]
    if top > 1:
        row.append(", ".join(f"{who} ({score:.3f})" for who, score in result.candidates))
    if boxes:
        row.append(",".join(map(str, result.box or ())))
    match = result.match if result.reason in (None, "doubtful") else None
    return [*row, f"{result.score:.3f}", image_name(match) if match else ""]


def _stream(
    model: Path,
    reopen: Callable[[], "s2d.Matcher"],
    answer: Callable[["s2d.Matcher", list[str]], _Answers],
    top: int,
    json: bool,
) -> int:
    """Answer each path on standard input. A model file that is replaced meanwhile is read again."""

    def version() -> tuple[int, ...]:
        try:
            file = model.stat()
        except OSError:
            return ()
        return file.st_ino, file.st_mtime_ns, file.st_ctime_ns, file.st_size

    seen, matcher, status = version(), reopen(), 0
    for line in sys.stdin.buffer:
        if not (path := _path_in(line)):
            continue
        if (current := version()) != seen:
            seen = current
            try:
                matcher = reopen()
            except (ValueError, OSError) as error:  # As while it is being copied over.
                note(f"warning: {error}; the last good model answers until it changes again")
        try:
            if Path(path).is_dir():
                raise ValueError(f"{path} is a folder; give one image file on each line")
            with warnings.catch_warnings():  # This also forgets them, as a stream has no end.
                answers = answer(matcher, [path])
        except (ValueError, OSError, MemoryError) as error:
            cause, status = one_line(error), BAD_FILE
            entries: list[dict[str, object]] = [{"image": path, "label": None, "error": cause}]
            rows: list[list[object]] = [[path, "error", cause]]
        else:
            status = max(status, _status(answers))
            entries = [_entry(*each) for each in answers]
            rows = [_row(*each, top, matcher.detects_) for each in answers]
        lines = map(dumps, entries) if json else ("\t".join(map(visible, row)) for row in rows)
        print(*lines, sep="\n", flush=True)
    return status


def _path_in(line: bytes) -> str:
    """The path on a line, without the quotes and spaces that copying or dragging a file adds."""
    text = os.fsdecode(line).removeprefix("\ufeff").rstrip("\r\n")
    if os.path.lexists(text):
        return text
    text = text.strip()
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if is_quoted else text


def verify(
    model: Path,
    a: str,
    b: str | None = None,
    /,
    *,
    label: str | None = None,
    threshold: float | None = None,
    json: Flag = False,
    options: DataOptions | None = None,
) -> int:
    """Say whether an image shows the same person as another, or the person claimed.

    The exit status is 1 if it does not.

    Parameters
    ----------
    model
        A file from `train`.
    a
        An image file.
    b
        Another. Unless the person is in the gallery, first `calibrate` on others from their camera.
    label
        In place of a second image, the person of the gallery whom the first is claimed to show.
    threshold
        The score that a match must exceed, in place of the calibrated one.
    json
        Print JSON.
    """
    if (b is None) == (label is None):
        raise ValueError("verify takes two images, or one image and --label")
    matcher, images = s2d.load_matcher(model), []
    for path in [a] if b is None else [a, b]:
        probes, names = read_probes(matcher, [path], options)
        if len(names) != 1:
            raise ValueError(f"{path} holds {len(names)} images; verify compares one with one")
        images.append(probes)
    [result] = matcher.verify(*images, labels=label, threshold=threshold)
    used = _threshold(matcher, "verify" if label is None else "claim", threshold)
    if result.threshold is not None:
        used = result.threshold
    if json:
        answer = {"same": result.same, "score": result.score, "threshold": used}
        match = result.match and result.match._asdict()
        print_json(answer | {"reason": result.reason, "match": match})
    else:
        verdict = {None: "same", "stranger": "different"}.get(result.reason, result.reason)
        matched = f", gallery image {image_name(result.match)}" if result.match else ""
        say(f"{verdict} (score {result.score:.3f}, threshold {used:.3f}{matched})")
    if result.reason == "doubtful":
        note(_DOUBTFUL)
    if result.reason == "uncalibrated":
        note(
            "Two people can score this well if the model does not know their camera. Run "
            "`subspace2d calibrate` on three images each of seven other people from it."
        )
    return 0 if result.same else NO_MATCH


def evaluate(
    model: Path,
    data: str,
    /,
    *,
    out: Folder = None,
    overwrite: Flag = False,
    jobs: int = -1,
    json: Flag = False,
    options: DataOptions | None = None,
) -> None:
    """Measure a recogniser on labelled images.

    Parameters
    ----------
    model
        A file from `train`.
    data
        Labelled images that are not in the gallery. People it lacks count as strangers.
    out
        A folder for report.html, with the CMC and ROC curves and the files behind them.
    overwrite
        Replace an earlier report in that folder.
    jobs
        Threads; -1 is every core.
    json
        Print JSON, with the curves.
    """
    folder = None if out is None else s2d.OutputFolder(out, overwrite)
    matcher = s2d.load_matcher(model, n_jobs=jobs)
    result = matcher.evaluate(read_for(matcher, [data], options, labelled=True))
    for caution in result.cautions:
        note(f"warning: {caution}")
    if folder:
        facts = {"Model": model, "Probes": data}
        note(f"Wrote {s2d.write_report(result, folder.path, overwrite=overwrite, facts=facts)}")
    if json:
        print_json(result.to_dict())
    else:
        rows = [(name, f"{v:.4f}" if isinstance(v, float) else v) for name, v in result.rows()]
        print_table(["Measure", "Value"], rows)
