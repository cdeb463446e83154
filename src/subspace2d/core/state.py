"""What an estimator stores: its parameters, and the state that it declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, TypeAlias, TypeVar

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

State: TypeAlias = dict[str, object]
"""Plain data by name: numbers, text, arrays, containers of those, and estimators."""

Kind = TypeVar("Kind")


def field(state: Mapping[str, object], key: str, kind: type[Kind]) -> Kind:
    """An entry of what a file held. One of another type shows that the file is damaged."""
    value = state[key]
    if not isinstance(value, kind):
        raise TypeError(f"its {key} is no {kind.__name__}")
    return value


@dataclass(frozen=True)
class Stored:
    """An estimator as a file holds it."""

    name: str
    """A name under which its class is registered."""
    parameters: State
    state: State
    plugin: str | None = None
    """The module that defined the class, if that is not this package."""


class Stateful:
    """An estimator that says what a model file holds of it.

    Every fitted attribute is stored: under its own name, or under the key that ``_stored`` gives
    it, so that a private one can be renamed without a change to the format.
    """

    _stored: ClassVar[Mapping[str, str]] = {
        "flat_input": "_flat_input",
        "output": "_sklearn_output_config",
    }
    """From key to attribute. A subclass lists only those that it adds."""

    get_params: Callable[..., State]  # Every subclass has it from BaseEstimator.

    def _attributes(self) -> dict[str, str]:
        declared = (vars(base).get("_stored", {}) for base in type(self).__mro__)
        return {key: name for stored in declared for key, name in stored.items()}

    def _get_parameters(self) -> State:
        return self.get_params(deep=False)

    def _get_state(self) -> State:
        keys = {name: key for key, name in self._attributes().items()}
        return {keys.get(name, name): value for name, value in learnt(self).items()}

    def _set_state(self, state: State) -> None:
        names = self._attributes()
        vars(self).update({names.get(key, key): value for key, value in state.items()})


def learnt(estimator: "BaseEstimator") -> State:
    """The attributes of an estimator that are not its parameters."""
    parameters = estimator.get_params(deep=False)
    return {name: value for name, value in vars(estimator).items() if name not in parameters}
