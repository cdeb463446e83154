"""What results and studies offer in a notebook: a table, a data frame and figures.

Reports are built on results, so this file cannot import them. As pandas does with its plotting
backend, it finds what draws by name, when the user asks for a drawing.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_PLOT = "subspace2d:plot"
_HTML = "subspace2d.report.printing:as_html"


class Displayed(ABC):
    """The base of a result, and of a study."""

    @abstractmethod
    def _frame_rows(self, kind: str | None) -> Sequence[Mapping[str, object]]:
        """The rows of `to_frame`."""

    def to_frame(self, kind: str | None = None) -> "pd.DataFrame":
        """A ``pandas.DataFrame``. Nothing else in the package needs pandas.

        Parameters
        ----------
        kind : "summary", "records" or "paired_tests", optional
            The method whose dicts are the rows; by default the first. A study's rows start with
            their place on its axes.
        """
        try:
            import pandas as pd
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                "to_frame needs pandas: pip install pandas", name="pandas"
            ) from error
        return pd.DataFrame(self._frame_rows(kind))

    def plot(
        self,
        kind: str | None = None,
        *,
        ax: "Axes | None" = None,
        **options: str | Mapping[str, Hashable] | None,
    ) -> "Axes":
        """Draw one figure. `subspace2d.plot` lists the kinds and the options."""
        return resolve_name(_PLOT)(self, kind, ax=ax, **options)

    def _repr_html_(self) -> str | None:
        """What `print_results` prints, for a notebook."""
        return resolve_name(_HTML)(self)
