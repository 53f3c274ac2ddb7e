"""Random programs, and a naive interpreter that works through their worlds one at a time.

It shares nothing with the engine: it has no parser, masks or tables. Each world is built from the
bottom up, and a recursive relation is iterated until it stops growing.
"""

from collections import defaultdict
from itertools import product

OBJECTS = (1, 2, 3)


def is_variable(term):
    return isinstance(term, str) and term[0].isupper()


def text(goal):
    match goal:
        case ("value", name, arg, value):
            return f"{name}({arg}) ~= {value}"
        case ("holds", name, a, b):
            return f"{name}({a},{b})"
        case ("object", arg):
            return f"between(1,3,{arg})"
        case ("less", a, b):
            return f"{a} < {b}"
        case ("differ", a, b):
            return f"{a} \\= {b}"
        case ("not", inner):
            return f"\\+ ({text(inner)})"
        case ("or", a, b):
            return f"({text(a)} ; {text(b)})"
        case ("if", condition, a, b):
            return f"({text(condition)} -> {text(a)} ; {text(b)})"
        case ("count", inner, total):
            return f"findall(x, ({text(inner)}), L{total}), length(L{total}, {total})"
        case ("and", *goals):
            return ", ".join(map(text, goals)) or "true"


def source(layers):
    lines = []
    for kind, name, rules in layers:
        for head, body, *options in rules:
            left = f"{name}({','.join(map(str, head))})"
            if kind == "variable":
                left += f" ~ finite([{', '.join(f'{p}:{value}' for p, value in options)}])"
            lines.append(f"{left} := {text(body)}.")
    return "\n".join(lines)


def bind(terms, values, known):
    known = dict(known)
    for term, value in zip(terms, values, strict=True):
        if (known.setdefault(term, value) if is_variable(term) else term) != value:
            return
    yield known


def solve(goal, known, world):
    match goal:
        case ("value" | "holds", name, a, b):
            for pair in sorted(world[name], key=str):
                yield from bind((a, b), pair, known)
        case ("object", arg):
            for value in OBJECTS:
                yield from bind([arg], [value], known)
        case ("less" | "differ" as test, a, b):
            a, b = known.get(a, a), known.get(b, b)
            if a < b if test == "less" else a != b:
                yield known
        case ("not", inner):
            if not list(solve(inner, known, world)):
                yield known
        case ("or", a, b):
            yield from solve(a, known, world)
            yield from solve(b, known, world)
        case ("if", condition, a, b):
            first = next(solve(condition, known, world), None)
            yield from solve(b, known, world) if first is None else solve(a, first, world)
        case ("count", inner, total):
            yield from bind([total], [len(list(solve(inner, known, world)))], known)
        case ("and", first, *rest):
            for more in solve(first, known, world):
                yield from solve(("and", *rest), more, world)
        case ("and",):
            yield known


def outcomes(rules, thing, world):
    """The values of one ground variable by its first clause that applies; None is undefined."""
    for head, body, *options in rules:
        for start in bind(head, [thing], {}):
            for known in solve(body, start, world):
                values = [(p, known.get(value, value)) for p, value in options]
                missing = 1 - sum(p for p, _ in values)
                return values + [(missing, None)] * (missing > 1e-9)
    return [(1, None)]


def worlds(layers, world=None, weight=1.0):
    world = defaultdict(frozenset, world or {})
    if not layers:
        yield weight, world
        return
    (kind, name, rules), *rest = layers
    if kind == "relation":
        before = None
        while before != world[name]:
            before = world[name]
            world[name] = before | {
                tuple(known.get(term, term) for term in head)
                for head, body in rules
                for known in solve(body, {}, world)
            }
        yield from worlds(rest, world, weight)
        return
    for chosen in product(*[outcomes(rules, thing, world) for thing in OBJECTS]):
        chance = weight
        for p, _ in chosen:
            chance *= p
        pairs = zip(OBJECTS, chosen, strict=True)
        world[name] = frozenset((thing, value) for thing, (_, value) in pairs if value is not None)
        yield from worlds(rest, world, chance)


class Maker:
    """Draws programs in which every variable is bound before a test needs it."""

    def __init__(self, rng):
        self.rng = rng
        self.variables, self.relations = [], []
        self.count = 0

    def term(self, bound, may_be_new=True):
        roll = self.rng.random()
        if may_be_new and roll < 0.35:
            self.count += 1
            bound.append(f"V{self.count}")
            return bound[-1]
        return self.rng.choice(bound) if bound and roll < 0.8 else self.rng.choice(OBJECTS)

    def literal(self, bound, may_bind=True, own=()):
        name = self.rng.choice([*self.variables, *self.relations, *own, *own])
        kind = "value" if name in self.variables else "holds"
        return kind, name, self.term(bound, may_bind), self.term(bound, may_bind)

    def goal(self, bound, own=()):
        roll = self.rng.random()
        if roll < 0.5:
            return self.literal(bound, own=own)
        if roll < 0.62:
            return "not", ("and", self.literal(inner := list(bound)), self.literal(inner))
        if roll < 0.72:
            return (
                self.rng.choice(["less", "differ"]),
                self.term(bound, False),
                self.term(bound, False),
            )
        if roll < 0.82:
            return "or", self.literal(list(bound), own=own), self.literal(list(bound))
        if roll < 0.92:
            return (
                "if",
                self.literal(bound, False),
                self.literal(list(bound)),
                self.literal(list(bound), own=own),
            )
        self.count += 1
        total = f"N{self.count}"
        return (
            "and",
            ("count", self.literal(list(bound)), total),
            ("less", self.rng.choice([0, 1]), total),
        )

    def body(self, bound, own=()):
        return "and", *[self.goal(bound, own) for _ in range(self.rng.randint(1, 2))]

    def variable(self):
        rules = []
        for last in [False] * bool(self.variables) * self.rng.randint(1, 2) + [True]:
            values = self.rng.sample(OBJECTS, 2)
            goals = [("object", "X")]
            if not last:
                if self.rng.random() < 0.4:
                    goals.append(("value", self.rng.choice(self.variables), "X", "P"))
                    values[0] = "P"
                goals.append(self.body(["X"]))
            options = [(0.3, values[0]), (0.7, values[1])]
            rules.append((["X"], ("and", *goals), *options[self.rng.random() < 0.2 :]))
        self.variables.append(f"v{len(self.variables)}")
        return "variable", self.variables[-1], rules

    def relation(self):
        name, rules = f"r{len(self.relations)}", []
        for _ in range(self.rng.randint(2, 3)):
            bound = ["A", "B"]
            first = self.literal([], False, own=[name] * bool(rules))[:2]
            body = ("and", (*first, "A", "B"), self.body(bound, own=[name]))
            rules.append(([self.rng.choice(bound), self.rng.choice(bound)], body))
        self.rng.shuffle(rules)
        self.relations.append(name)
        return "relation", name, rules

    def program(self):
        return [self.variable(), self.relation(), self.variable(), self.relation()]
