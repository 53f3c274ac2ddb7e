"""All that is prepared from a program's text, which is also what is pickled."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from bayestrack.clauses._compiler import Compiler
from bayestrack.clauses._database import Database
from bayestrack.clauses._errors import Limits
from bayestrack.clauses._inputs import InputReader
from bayestrack.clauses._python import python_builtins
from bayestrack.clauses._questions import Question, Questions


class Engine:
    def __init__(
        self, text: str, file: str, functions: Mapping[str, Callable[..., Any]], limits: Limits
    ) -> None:
        self.source = (text, file, dict(functions), limits)
        builtins = {
            key: builtin
            for name, function in functions.items()
            for key, builtin in python_builtins(name, function).items()
        }
        self.compiler = Compiler(Database(text, file, builtins), limits)
        self.compiler.check()
        self.questions = Questions(self.compiler)

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, self.source

    @cached_property
    def inputs(self) -> InputReader:
        return InputReader(self.compiler.database)

    def tables(self, columns: str | Sequence[str]) -> list[Question]:
        return [
            self.questions.table(text)
            for text in ([columns] if isinstance(columns, str) else columns)
        ]
