"""A run's output as a dataclass, a pydantic model or any other type that a tool could return."""

import dataclasses
from collections.abc import Callable
from typing import Any

from .._json import dumps
from .errors import RunError
from .loading import load
from .records import Run
from .values import decode


class OutputType:
    """The schema that the model is given for a type, and the way back from its answer."""

    def __init__(self, hint: Any) -> None:
        self.schema: str | None = None
        self._convert: Callable[[Any], Any] = lambda value: value
        if hint is None:
            return
        from .._hints import shape_of
        from .._pydantic import is_model_class, load_model

        if is_model_class(hint):
            # As the whole of a schema, a model keeps its references, and so may contain itself.
            self.schema = dumps(hint.model_json_schema())
            self._convert = lambda value: load_model(hint, value)
        else:
            shape = shape_of(hint)
            self.schema = dumps(shape.schema)
            self._convert = shape.load

    def load_run(self, text: str) -> Run[Any]:
        run: Run[Any] = load(Run, decode(text))
        if self.schema is None or run.status != "completed":
            return run
        try:
            return dataclasses.replace(run, output=self._convert(run.output))
        except (TypeError, ValueError) as error:
            raise RunError(f"the output fits its schema, but not its type: {error}") from error
