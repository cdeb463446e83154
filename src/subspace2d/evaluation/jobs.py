"""Run the cells of a plan that the result store lacks, on threads or on Dask workers."""

import pickle
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

from sklearn.base import clone

from subspace2d.core.threads import ordered_map, pinned_blas, thread_count
from subspace2d.evaluation.plan import Cell, Outcome, Plan
from subspace2d.evaluation.results import Key
from subspace2d.persistence.fingerprint import Examined, examine, fingerprint, helpers_fingerprint
from subspace2d.persistence.store import ResultStore
from subspace2d.plugin_files import modules_beside, plugin_modules

if TYPE_CHECKING:
    from distributed import Client
    from distributed.deploy import Cluster

Scheduler: TypeAlias = "str | Client | Cluster | None"
Progress: TypeAlias = Callable[[int, int], None]
_Finished: TypeAlias = list[tuple[Cell, Outcome]]


class Job:
    """A plan, with the outcomes that it has so far. Its code is fingerprinted when it is made.

    A stored outcome of a user's code is reused only on evidence: the first split is always run
    again, and how the code behaved there is part of the other splits' keys.
    """

    def __init__(self, plan: Plan, store: ResultStore) -> None:
        self.plan, self._store = plan, store
        self._cells = [
            Cell(number, *row) for number in range(len(plan.splits)) for row in plan.rows()
        ]
        self.outcomes: dict[Cell, Outcome] = {}
        self.total = len(plan.splits) * len(plan.methods)
        self.n_reused = 0
        """The cells that were read from the store."""
        self._keys: dict[Cell, str] = {}
        self._rows = _examine_rows(plan) if store else {}
        _warn_of_unreadable_code(self._rows)
        self._reuse({row: str(key) for row, (key, is_users) in self._rows.items() if not is_users})

    @property
    def done(self) -> int:
        """The pieces of work, each a method on a split, that are finished."""
        return self.total - len({cell[:2] for cell in self._cells if cell not in self.outcomes})

    def run(self, n_jobs: int | None, client: "Client | None", progress: Progress | None) -> None:
        """Compute the missing outcomes."""
        report = progress or (lambda *_: None)
        # Workers that cannot run a user's code should show that before any other work.
        rows = _examine_rows(self.plan) if client and not self._store else self._rows
        if first := [Cell(0, *row) for row, found in rows.items() if found.has_users_code]:
            plan = replace(self.plan, wants_evidence=bool(self._store))
            self._compute(plan, first, n_jobs, client, report)
            if self._store:
                self._reuse_on_evidence()
        self._compute(self.plan, self._cells, n_jobs, client, report)

    def _reuse_on_evidence(self) -> None:
        helpers, keys = helpers_fingerprint(), {}
        for row, found in self._rows.items():
            if found.has_users_code and found.fingerprint:
                first = self.outcomes[Cell(0, *row)]
                behaviour = (first.evidence, first.predictions, first.inner_scores)
                keys[row] = str(fingerprint((found.fingerprint, helpers, behaviour)))
        self._reuse(keys)

    def _reuse(self, row_keys: dict[Key, str]) -> None:
        """Give the missing cells of these rows their keys, and read those that are stored."""
        for number, split in enumerate(self.plan.splits if row_keys else ()):
            split_key = str(fingerprint((number, split)))
            for row, row_key in row_keys.items():
                if (cell := Cell(number, *row)) in self.outcomes:
                    continue
                self._keys[cell] = f"{row_key[:32]}-{split_key[:24]}"
                if arrays := self._store.read(self._keys[cell]):
                    self.outcomes[cell] = Outcome(**arrays, evidence="")  # type: ignore[arg-type]
                    self.n_reused += 1

    def _compute(
        self,
        plan: Plan,
        cells: list[Cell],
        n_jobs: int | None,
        client: "Client | None",
        report: Progress,
    ) -> None:
        missing = Counter(cell[:2] for cell in self._cells if cell not in self.outcomes)
        report(done := self.total - len(missing), self.total)
        # Methods in one task share their scatter; with few splits, that would leave threads idle.
        together = len({cell.split for cell in cells}) >= 2 * thread_count(n_jobs)
        tasks: dict[object, list[Cell]] = {}
        for cell in cells:
            if cell not in self.outcomes:
                tasks.setdefault(cell.split if together else cell[:2], []).append(cell)
        if client is None:
            results = ordered_map(lambda own: self._keep(plan.run(own)), tasks.values(), n_jobs)
        else:
            finishing = _on_workers(plan, [*tasks.values()], client)
            results = (self._keep(iter(each)) for each in finishing)
        with closing(results):  # type: ignore[type-var]
            for finished in results:
                self.outcomes.update(finished)
                for cell, _ in finished:
                    missing[cell[:2]] -= 1
                    done += missing[cell[:2]] == 0
                report(done, self.total)

    def _keep(self, outcomes: Iterator[tuple[Cell, Outcome]]) -> _Finished:
        """Store each outcome as soon as it is there, so that a kill loses only work in flight."""
        finished = []
        for cell, outcome in outcomes:
            arrays = {k: value for k, value in outcome._asdict().items() if k != "evidence"}
            self._store.write(self._keys.get(cell), arrays)
            finished.append((cell, outcome))
        return finished


def _examine_rows(plan: Plan) -> dict[Key, Examined]:
    """Examine the data, code and settings of each row. A part that rows share is walked once."""
    data = [plan.settings[key] for key in ("data_sha256", "versions")]
    common = examine((Plan, data, plan.classes, plan.groups, plan.seed, plan.damage))
    metric = examine(plan.metric)
    classifiers = {
        n: examine((clone(c.estimator), c.settings)) for n, c in plan.classifiers.items()
    }
    methods = {}
    for name, method in plan.methods.items():
        counts = (method.dimension_parameter, plan.grid.rising(method))
        described = (clone(method.estimator), method.settings, counts, method.takes_grey)
        methods[name] = examine(described)
    rows = {}
    for name, classifier in plan.rows():
        parts = [common, methods[name]]
        if not plan.methods[name].own_classifier:
            parts.append(classifiers[classifier])
        if plan.selects(name, classifier):
            parts.append(metric)
        keys = [part.fingerprint for part in parts]
        key = None if None in keys else fingerprint(keys)
        rows[name, classifier] = Examined(key, any(part.has_users_code for part in parts))
    return rows


def _warn_of_unreadable_code(rows: dict[Key, Examined]) -> None:
    if unread := dict.fromkeys(method for (method, _), row in rows.items() if not row.fingerprint):
        warnings.warn(
            f"The results of {', '.join(unread)} are not kept for another run: the code refers to "
            "something that cannot be fingerprinted, so a change to it would go unseen.",
            stacklevel=4,
        )


@contextmanager
def connected(scheduler: Scheduler) -> Iterator["Client | None"]:
    """A client of a Dask scheduler, which may be given as an address, a cluster or a client."""
    if scheduler is None:
        yield None
        return
    if not find_spec("distributed"):
        raise ValueError("A scheduler needs Dask: install subspace2d with its extra 'dask'.")
    from cloudpickle import register_pickle_by_value
    from distributed import Client

    # The workers may have none of these files, or older ones.
    for name in [
        *(each.__name__ for each in plugin_modules.values()),
        *modules_beside(plugin_modules),
    ]:
        register_pickle_by_value(sys.modules[name])
    if isinstance(scheduler, Client):
        yield scheduler
    elif isinstance(scheduler, str) or hasattr(scheduler, "scheduler_address"):
        with Client(scheduler, set_as_default=False) as client:
            yield client
    else:
        raise ValueError(f"scheduler must be a Dask address, cluster or client; got {scheduler!r}.")


def _on_workers(
    plan: Plan, tasks: list[list[Cell]], client: "Client"
) -> Generator[_Finished, None, None]:
    from cloudpickle import dumps
    from dask import delayed
    from distributed import KilledWorker, as_completed

    # In the graph, unlike scattered data, the images outlive any worker that holds them.
    # Unpickled inside a task, a class that a worker cannot import is an error and not a hang.
    shared = delayed(pickle.loads, pure=False)(dumps(plan))
    calls = [delayed(_run_pinned, pure=False)(shared, dumps(cells)) for cells in tasks]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        futures = client.compute(calls)
    try:
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
    except ImportError as error:
        raise OSError(
            f"Dask's workers lack a module that this process has: {error}. Install it there or, "
            "if it is a file beside a plug-in, import it at the top of the plug-in."
        ) from error
    except KilledWorker as error:
        raise OSError("Dask's workers keep dying on one split; give them more memory.") from error
    finally:
        client.cancel(futures)


def _run_pinned(plan: Plan, cells: bytes) -> _Finished:
    with pinned_blas():
        return list(plan.run(pickle.loads(cells)))
