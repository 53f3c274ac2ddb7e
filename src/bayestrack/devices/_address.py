"""The ways in which people write a serial port or a network address."""

import re
from dataclasses import dataclass
from pathlib import Path

_TRANSPORTS = {"socket": "tcp", "tcpout": "tcp", "ip": ""}
_PREFIX = re.compile(r"(serial|socket|tcp|tcpout|udp|udpin|udpout|ip):", re.IGNORECASE)
_PORT_NAME = re.compile(r"[/~]|\.\.?/|\\\\|COM\d+\b|tty|cu\.|\w+://", re.IGNORECASE)
_HOST = re.compile(r"(?:\[([0-9a-fA-F:]+)\]|([\w.-]*))(?::(\d+))?/?")


@dataclass(frozen=True)
class Address:
    transport: str
    """serial, tcp, udp, udpin or udpout; empty for a host that came without one."""
    name: str
    """The serial port or the host."""
    number: int | None
    """The baud rate or the network port."""


def parse_address(text: str) -> Address:
    prefix = _PREFIX.match(text.removeprefix("//"))
    transport = prefix[1].lower() if prefix else ""
    transport = _TRANSPORTS.get(transport, transport)
    rest = prefix.string[prefix.end() :] if prefix else text
    rest = re.sub(r"^//(?=dev/)", "/", rest).removeprefix("//")
    if rest and (transport == "serial" or (not transport and _is_serial(rest))):
        with_baud = re.fullmatch(r"([^:]+)[:,@](\d{3,7})", rest)
        name, baud = (with_baud[1], int(with_baud[2])) if with_baud else (rest, None)
        if name.startswith(("tty", "cu.")) and not Path(name).exists():
            name = f"/dev/{name}"
        return Address("serial", str(Path(name).expanduser()) if name[0] == "~" else name, baud)
    host = _HOST.fullmatch(rest)
    if not rest or host is None or not 0 < int(host[3] or 1) < 65536:
        raise ValueError(
            f"{text!r} is not an address; give a serial port such as /dev/ttyUSB0 or COM3, "
            "or HOST:PORT"
        )
    return Address(transport, host[1] or host[2], int(host[3]) if host[3] else None)


def _is_serial(text: str) -> bool:
    return bool(_PORT_NAME.match(text)) or "/" in text.rstrip("/") or Path(text).is_char_device()
