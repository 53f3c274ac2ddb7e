"""What a column holds, by its name."""

import re
import unicodedata
from collections.abc import Callable


def _any_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


_OUTDOOR = _any_of("outdoor outdoors outside out oa ext external exterior outer ambient weather")
_SETPOINT = _any_of("setpoint set sp spt stpt setp target limit threshold")
_DERIVED = _any_of(
    "slope delta diff difference change gradient derivative trend lag lagged ratio index min max "
    "minimum maximum peak std stdev deviation var variance sum cumulative pred predicted "
    "prediction forecast est estimate estimated norm normalized normalised scaled z zscore log "
    "excess baseline offset error fault alarm alert status quality flag valid mode unit units "
    "id battery voltage calibration"
)
_SMOOTHED = _any_of("avg average mean median smooth smoothed filtered rolling ma ema kalman")
_NOT_ROOM_CO2 = _any_of("supply sa intake inlet fresh emission emissions kg eq equivalent rate")
_PEOPLE = _any_of("occupant occupants occupancy occ people person persons headcount pax attendance")
_NUMBER = _any_of("count counts counter number num n no")
_PRESENCE = _any_of("presence present occupied")
_NOT_A_COUNT = _any_of(
    "in entered entering entries exited exits leaving capacity design schedule scheduled percent "
    "pct rate density temp temperature co2 time"
)
_TIME = _any_of("time timestamp datetime date ts stamp epoch unix utc day datum zeit uhrzeit")
_FILLER = _any_of("room zone total true truth ground actual head value")


def words(name: str) -> list[str]:
    """'RoomCO₂ (ppm)' has the words room, co2 and ppm."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name)).lower()
    text = re.sub(r"(?<![a-z])eco2", " equivalent co2", text)
    text = re.sub(r"co[ _-]?2|carbon[ _-]?dioxide", " co2 ", text)
    text = re.sub(
        r"(damper|headcount|occupancy|occupants?|people|count(?!ry)(?:er|s)?|setpoint|outdoor)",
        r" \1 ",
        text,
    )
    text = re.sub(r"(?<=\d)(?<!co2)[ _-]?min(?![a-z])", "minutes", text)
    text = re.sub(r"\b(lag|diff|ma|ema)(?=\d)", r"\1 ", text.replace("_", " "))
    return re.findall(r"[^\W_]+", text)


def is_time(name: str) -> bool:
    found = set(words(name))
    return bool(found & _TIME) and not found & {"zone", "elapsed", "week", "range", "co2"}


def is_elsewhere(name: str) -> bool:
    """Whether the name speaks of the outdoors or of a setpoint."""
    return bool(set(words(name)) & (_OUTDOOR | _SETPOINT))


def co2_rank(name: str) -> int:
    """How well the name fits the room's CO2. The highest rank wins; 0 never does."""
    found = set(words(name))
    if "co2" not in found or found & (_OUTDOOR | _SETPOINT | _DERIVED | _NOT_ROOM_CO2):
        return 0
    return 1 if found & (_SMOOTHED | {"return", "ra", "exhaust", "extract", "duct"}) else 2


def damper_rank(name: str) -> int:
    found = set(words(name))
    if found & (_SETPOINT | (_DERIVED - {"status"})):
        return 0
    if found & {"damper", "dpos", "dmpr", "dmp"}:
        return (
            2
            if found & (_OUTDOOR | _SMOOTHED | {"status", "command", "cmd", "exhaust", "return"})
            else 3
        )
    return int(bool(found & {"airflow", "vav"} or {"air", "flow"} <= found) and "temp" not in found)


def count_rank(name: str) -> int:
    found = set(words(re.sub(r"(?i)\bin[ _]room|_in_room", " ", name.replace("%", " percent "))))
    if found & (_OUTDOOR | _SETPOINT | (_DERIVED - {"flag", "status"}) | _NOT_A_COUNT):
        return 0
    if found & (_PRESENCE | {"flag", "status"}):
        return int(bool(found & (_PRESENCE | _PEOPLE)))
    if found & _PEOPLE:
        return 2 if found & _SMOOTHED else 3
    return 2 * bool(found & {"count", "counts"} and found <= _NUMBER | _FILLER)


RANKS: dict[str, Callable[[str], int]] = {
    "co2": co2_rank,
    "damper": damper_rank,
    "count": count_rank,
}


def is_known(name: str) -> bool:
    return any(rank(name) for rank in RANKS.values())
