"""A FLIR pan-tilt unit as it powers up: echo on, verbose, in position mode, +pan to the left."""

import math
import re

from tests.devices.emulators.base import Head, Motor

GREETING = (
    b"\r\n\r\n### PAN-TILT CONTROLLER\r\n### v3.3.0, (C)2010-2011 FLIR Commercial Systems, Inc., "
    b"All Rights Reserved\r\nInitializing...*\r\n"
)


class Axis:
    def __init__(self, name, arcseconds, sign, low, high):
        self.name, self.arcseconds, self.low, self.high = name, arcseconds, low, high
        self.step = sign * math.radians(arcseconds / 3600)
        self.motor = Motor(*sorted(sign * count * arcseconds / 3600 for count in (low, high)))
        self.speed, self.slowest, self.fastest = 1000, 31, 2902
        self.at_limit = False


class FlirEmulator(Head):
    """`commands` lists what it was sent. `refuse` maps a command's letters to an error text."""

    scheme = "flir"

    def __init__(self, transport="pty", *, echo=True, verbose=True, ending="\r\n", **options):
        super().__init__(transport, **options)
        self.echo, self.verbose, self.ending = echo, verbose, ending
        self.axes = {
            "P": Axis("Pan", 185.1428, -1, -3090, 3091),
            "T": Axis("Tilt", 92.5714, 1, -1814, 1208),
        }
        self.pan, self.tilt = (axis.motor for axis in self.axes.values())
        self.velocity_mode, self.homed = False, True
        self.commands, self.refuse, self.pending = [], {}, b""

    def connected(self):
        self.send(GREETING)

    def tick(self):
        for letter, axis in self.axes.items():
            stuck = axis.motor.driven and not axis.motor.velocity
            if stuck and not axis.at_limit:
                self.send(f"!{letter}".encode())
            axis.at_limit = stuck

    def receive(self, data):
        *words, self.pending = re.split(rb"[ \r]", self.pending + data)
        for word in filter(None, words):
            text = word.decode("latin-1")
            self.commands.append(text.upper())
            echo = f"{text} " if self.echo else ""
            reply = self.execute(text.upper())
            self.send(f"{echo}{reply}{self.ending}".encode("latin-1"))

    def execute(self, command):
        parts = re.fullmatch(r"([A-Z]+)(-?\d+)?", command)
        name, number = parts.groups() if parts else ("?", None)
        if name in self.refuse:
            return f"! {self.refuse[name]}"
        if len(name) == 2 and name[0] in self.axes:
            return self.on_axis(self.axes[name[0]], name[1], number and int(number), command)
        match name:
            case "ED" | "EE":
                self.echo = name == "EE"
            case "FT" | "FV":
                self.verbose = name == "FV"
            case "CI" | "CV":
                self.velocity_mode = name == "CV"
            case "E":
                return f"* Echoing {'ON' if self.echo else 'OFF'}"
            case "C":
                return (
                    f"* PTU is in {'Pure Velocity' if self.velocity_mode else 'Independent'} Mode"
                )
            case "H" | "HP" | "HT":
                for letter in name[1:] or "PT":
                    self.axes[letter].motor.run(0)
            case "R":
                self.homed = True
                self.pan.place(0.0)
                self.tilt.place(0.0)
                return "!T!T!P!P*"
            case "I" | "A" | "LE":
                pass
            case _:
                return self.fault("Illegal command", command)
        return "*"

    def on_axis(self, axis, what, number, command):
        name = axis.name
        if number is None:
            answers = {
                "R": (axis.arcseconds, "{} seconds arc per position"),
                "P": (round(axis.motor.angle / axis.step), f"Current {name} position is {{}}"),
                "N": (axis.low * self.homed, f"Minimum {name} position is {{}}"),
                "X": (axis.high * self.homed, f"Maximum {name} position is {{}}"),
                "L": (axis.slowest, f"Minimum {name} speed is {{}} positions/sec"),
                "U": (axis.fastest, f"Maximum {name} speed is {{}} positions/sec"),
            }
            if what not in answers:
                return self.fault("Illegal command", command)
            value, sentence = answers[what]
            return f"* {sentence.format(value) if self.verbose else value}"
        if what == "P" and not self.velocity_mode:
            if not axis.low <= number <= axis.high:
                return self.fault(f"Maximum allowable {name} position is {axis.high}", command)
            axis.motor.go(number * axis.step, axis.speed * abs(axis.step))
        elif what == "S":
            if abs(number) > axis.fastest:
                return self.fault(
                    f"{name} speed cannot exceed {axis.fastest} positions/sec", command
                )
            if self.velocity_mode:
                axis.motor.run(number * axis.step if abs(number) >= axis.slowest else 0)
            elif number < axis.slowest:
                return self.fault(f"{name} speed cannot be less than {axis.slowest}", command)
            axis.speed = abs(number)
        else:
            return self.fault("Illegal command", command)
        return "*"

    def fault(self, message, command):
        self.faults.append(f"{command}: {message}")
        return f"! {message}"
