"""The settings of a device URL.

A driver declares each as a keyword-only parameter. Its annotation carries the function that reads
it from text, whose docstring says what it takes.
"""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeAlias, TypeVar

Choice = TypeVar("Choice")


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _switch(text: str) -> bool:
    """true or false"""
    on, off = ("true", "yes", "on", "1", ""), ("false", "no", "off", "0")
    _require(text.lower() in on + off)
    return text.lower() in on


def _whole(text: str) -> int:
    """a whole number, 0 or more"""
    value = int(text, 16 if text.lower().startswith("0x") else 10)
    _require(value >= 0)
    return value


def _count(text: str) -> int:
    """a whole number above 0"""
    _require(_whole(text) > 0)
    return _whole(text)


def numbers(text: str) -> tuple[float, ...]:
    """numbers with commas between them"""
    values = tuple(float(part) for part in re.split(r"[,;\s]+", text))
    _require(all(map(math.isfinite, values)))
    return values


def _amount(text: str) -> float:
    """a number, 0 or more"""
    (value,) = numbers(text)
    _require(value >= 0)
    return value


def _positive(text: str) -> float:
    """a number above 0"""
    _require(_amount(text) > 0)
    return _amount(text)


def _range(text: str) -> tuple[float, float]:
    """LOW,HIGH"""
    low, high = numbers(text)
    _require(low < high)
    return low, high


def _scales(text: str) -> tuple[float, float]:
    """PAN,TILT, neither of them 0"""
    pan, tilt = numbers(text)
    _require(pan != 0 and tilt != 0)
    return pan, tilt


def _speeds(text: str) -> tuple[float, ...]:
    """SLOWEST,FASTEST or the speed of every code, rising and above 0"""
    values = numbers(text)
    _require(len(values) > 1 and values[0] > 0 and list(values) == sorted(values))
    return values


def _triple(text: str) -> tuple[float, float, float]:
    """three numbers, X,Y,Z"""
    x, y, z = numbers(text)
    return x, y, z


def _size(text: str) -> tuple[int, int]:
    """WIDTHxHEIGHT"""
    width, height = map(_count, re.split("[x×,]", text.lower()))
    return width, height


def _ids(text: str) -> tuple[int, int]:
    """SYSTEM,COMPONENT, each from 1 to 255"""
    system, component = map(_count, re.split("[,/]", text))
    _require(max(system, component) < 256)
    return system, component


Switch: TypeAlias = Annotated[bool, _switch]
Whole: TypeAlias = Annotated[int, _whole]
Count: TypeAlias = Annotated[int, _count]
Amount: TypeAlias = Annotated[float, _amount]
Positive: TypeAlias = Annotated[float, _positive]
Text: TypeAlias = Annotated[str, str]
Triple: TypeAlias = Annotated[tuple[float, float, float], _triple]
MaybeSwitch: TypeAlias = Annotated[bool | None, _switch]
MaybePositive: TypeAlias = Annotated[float | None, _positive]
MaybeRange: TypeAlias = Annotated[tuple[float, float] | None, _range]
MaybeScales: TypeAlias = Annotated[tuple[float, float] | None, _scales]
MaybeSpeeds: TypeAlias = Annotated[tuple[float, ...] | None, _speeds]
MaybeSize: TypeAlias = Annotated[tuple[int, int] | None, _size]
MaybeIds: TypeAlias = Annotated[tuple[int, int] | None, _ids]


def declared(*builders: Callable[..., Any]) -> dict[str, Callable[[str], Any]]:
    """The names of the settings that these classes take, each with its reader."""
    return {
        name: parameter.annotation.__metadata__[0]
        for builder in builders
        for name, parameter in inspect.signature(builder).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }


def read_settings(texts: Mapping[str, str], *builders: Callable[..., Any]) -> list[dict[str, Any]]:
    """Check and convert the settings, and deal them out to the classes that take them."""
    readers = declared(*builders)
    values = {}
    for name, text in texts.items():
        if name not in readers:
            raise ValueError(f"unknown setting {name!r}; this device takes {', '.join(readers)}")
        try:
            values[name] = readers[name](text.strip())
        except ValueError:
            wanted = readers[name].__doc__
            raise ValueError(f"the setting {name} takes {wanted}, not {text!r}") from None
    return [
        {name: values[name] for name in declared(builder) if name in values} for builder in builders
    ]


def choose(setting: str, value: object, choices: Mapping[Any, Choice]) -> Choice:
    """The entry of `choices` for the value of a setting, in any letter case."""
    key = value.lower() if isinstance(value, str) else value
    if key not in choices:
        listed = ", ".join(map(str, choices))
        raise ValueError(f"the setting {setting} takes one of {listed}, not {value!r}")
    return choices[key]
