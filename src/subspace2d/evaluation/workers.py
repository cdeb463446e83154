"""Running cells on the workers of a Dask scheduler."""

import pickle
import sys
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

from subspace2d.core.threads import pinned_blas
from subspace2d.evaluation.cells import Finished, Task, run_cells
from subspace2d.evaluation.plan import Plan
from subspace2d.plugin_files import modules_beside, plugin_modules

if TYPE_CHECKING:
    from distributed import Client
    from distributed.deploy import Cluster

Scheduler: TypeAlias = "str | Client | Cluster | None"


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


def on_workers(
    plans: list[Plan[object]], tasks: list[Task], client: "Client"
) -> Generator[list[Finished], None, None]:
    """Yield the outcomes of each task, as the workers finish them."""
    if not tasks:
        return
    from cloudpickle import dumps
    from dask import delayed
    from distributed import KilledWorker, as_completed

    # In the graph, unlike scattered data, the images outlive any worker that holds them.
    # Unpickled inside a task, a class that a worker cannot import is an error and not a hang.
    shared = delayed(pickle.loads, pure=False)(dumps(plans))
    calls = [delayed(_run_pinned, pure=False)(shared, dumps(task)) for task in tasks]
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


def _run_pinned(plans: list[Plan[object]], task: bytes) -> list[Finished]:
    with pinned_blas():
        return list(run_cells(plans, pickle.loads(task)))
