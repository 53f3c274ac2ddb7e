"""Sets of worlds, and the splitting and merging of terms over them.

A mask is a Python integer whose bit i says whether world i is in the set. Logic on masks then
needs no NumPy call, and a test for emptiness is free.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayestrack._types import Bools, Floats, Ints
from bayestrack.clauses._terms import FREE, VARYING, Labels, Shape, Term, Var, flatten, rebuild

Number: TypeAlias = Any  # an int, a float or an array of floats
Case: TypeAlias = tuple[int, Term]  # a mask, and the term that its worlds have

_KEPT_SUBSETS = 32


def pack(flags: Bools) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def unpack(mask: int, n: int) -> Bools:
    packed = np.frombuffer(mask.to_bytes((n + 7) // 8, "little"), np.uint8)
    return np.unpackbits(packed, count=n, bitorder="little").view(np.bool_)


def plain(value: float) -> int | float:
    """One world's entry of an array, which holds whole numbers as floats."""
    return int(value) if value % 1 == 0 and abs(value) < 2**53 else value


def worlds_named(labels: Labels, name: str) -> int:
    mask = labels.masks.get(name)
    if mask is None:
        mask = pack(labels.codes == labels.names.index(name)) if name in labels.names else 0
        labels.masks[name] = mask
    return mask


def same_labels(first: Labels, second: Labels) -> int:
    place = {name: code for code, name in enumerate(second.names)}
    recoded = np.array([place.get(name, -1) for name in first.names]).take(first.codes)
    return pack(recoded == second.codes)


class Subset:
    """The worlds of a mask. A compact array has one entry for each of them."""

    __slots__ = ("_index", "mask", "n", "whole")

    def __init__(self, mask: int, n: int) -> None:
        self.mask = mask
        self.n = n
        self.whole = mask.bit_length() == n and mask & 1 == 1 and not mask & (mask + 1)
        self._index: Ints | None = None

    @property
    def size(self) -> int:
        return self.n if self.whole else len(self.index)

    def flags(self) -> Bools:
        return np.ones(self.n, np.bool_) if self.whole else unpack(self.mask, self.n)

    @property
    def index(self) -> Ints:
        if self._index is None:
            self._index = self.flags().nonzero()[0]
        return self._index

    def take(self, value: Number) -> Number:
        """A whole array as a compact one. A single number stays as it is."""
        return value if self.whole or type(value) is not np.ndarray else value.take(self.index)

    def spread(self, value: Number) -> Number:
        """The inverse of `take`."""
        if self.whole or type(value) is not np.ndarray:
            return value
        whole = np.zeros(self.n, value.dtype)
        whole[self.index] = value
        return whole

    def where(self, holds: Any) -> int:
        """The mask of the worlds in which a compact array, or one truth value, is true."""
        if type(holds) is not np.ndarray:
            return self.mask if holds else 0
        return self.mask if holds.all() else pack(self.spread(holds))


class Population:
    """The worlds that are simulated together, and their source of randomness."""

    def __init__(self, n: int, rng: np.random.Generator) -> None:
        self.n = n
        self.rng = rng
        self.everyone = (1 << n) - 1
        self._subsets: dict[int, Subset] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Population, (self.n, self.rng)

    def subset(self, mask: int) -> Subset:
        # The subset keeps its mask alive, so the mask's id, which is quick to hash, stays its own.
        subset = self._subsets.get(id(mask))
        if subset is None:
            if len(self._subsets) > _KEPT_SUBSETS:
                self._subsets.clear()
            subset = self._subsets[id(mask)] = Subset(mask, self.n)
        return subset

    def is_continuous(self, leaf: Term, mask: int) -> bool:
        """Whether a leaf is an array with fractions, which it would be futile to split by."""
        if type(leaf) is not np.ndarray:
            return False
        values = self.subset(mask).take(leaf)
        return bool((values != np.rint(values)).any())

    def values(self, leaf: Term, mask: int) -> list[Case]:
        """Each value that a varying leaf takes within the mask."""
        if type(leaf) is Labels:
            cases = [(mask & worlds_named(leaf, name), name) for name in leaf.names]
            return [case for case in cases if case[0]]
        subset = self.subset(mask)
        compact = subset.take(leaf)
        if (compact == compact[0]).all():
            return [(mask, plain(float(compact[0])))]
        distinct = np.unique(compact).tolist()
        if len(distinct) == subset.size:
            pairs = zip(subset.index.tolist(), compact.tolist(), strict=True)
            return [(1 << world, plain(value)) for world, value in pairs]
        return [(mask & pack(leaf == value), plain(value)) for value in distinct]

    def split_leaves(
        self, leaves: list[Term], mask: int, *, discrete_only: bool = False
    ) -> list[tuple[int, list[Term]]]:
        """Part the worlds so that the leaves are the same throughout each part."""
        parts = [(mask, leaves)]
        for place, leaf in enumerate(leaves):
            if type(leaf) in VARYING and not (discrete_only and self.is_continuous(leaf, mask)):
                parts = [
                    (worlds, [*known[:place], value, *known[place + 1 :]])
                    for part, known in parts
                    for worlds, value in self.values(leaf, part)
                ]
        return parts

    def split(self, term: Term, mask: int, *, discrete_only: bool = False) -> list[Case]:
        shape, leaves = flatten(term)
        parts = self.split_leaves(leaves, mask, discrete_only=discrete_only)
        return [(part, rebuild(shape, known)) for part, known in parts]

    def merge(self, cases: list[Case]) -> list[Case]:
        """Join cases of disjoint worlds, so that one is left for each structure."""
        if len(cases) < 2:
            return cases
        merged = []
        for shape, members in by_shape([term for _, term in cases]):
            if len(members) == 1:
                merged.append(cases[members[0][0]])
                continue
            masks = [cases[place][0] for place, _ in members]
            columns = zip(*[leaves for _, leaves in members], strict=True)
            leaves = [self.join(column, masks) for column in columns]
            merged.append((union(masks), rebuild(shape, leaves)))
        return merged

    def join(self, leaves: Sequence[Term], masks: Sequence[int]) -> Term:
        """One leaf that equals each of these leaves in the worlds of its mask."""
        first = leaves[0]
        if all_same(leaves):
            return first
        names = None
        if type(first) in (str, Labels):
            names, leaves = encoded(leaves)
        whole: NDArray[Any] = np.empty(self.n, np.float64 if names is None else np.int64)
        whole[:] = leaves[0]
        for leaf, mask in zip(leaves[1:], masks[1:], strict=True):
            subset = self.subset(mask)
            whole[subset.index] = subset.take(leaf)
        return whole if names is None else Labels(whole, names)

    def select(self, leaves: Sequence[Term], choice: Ints) -> Term:
        """The leaf that is `leaves[choice[world]]` in each world."""
        first = leaves[0]
        if all_same(leaves):
            return first
        names = None
        if type(first) in (str, Labels):
            names, leaves = encoded(leaves)
        varying = [place for place, leaf in enumerate(leaves) if type(leaf) is np.ndarray]
        table = [0 if type(leaf) is np.ndarray else leaf for leaf in leaves] if varying else leaves
        whole: NDArray[Any] = np.array(table, np.float64 if names is None else np.int64)
        whole = whole.take(choice)
        for place in varying:
            index = (choice == place).nonzero()[0]
            whole[index] = leaves[place].take(index)
        return whole if names is None else Labels(whole, names)


# A mask of many worlds is kilobytes long. These keep the same object where nothing changes, which
# saves time and memory in deep proofs and lets `Population.subset` find it again.
def both(a: int, b: int) -> int:
    if a is b:
        return a
    shared = a & b
    return a if shared == a else shared


def either(a: int, b: int) -> int:
    return a | b if a and b and a is not b else a or b


def without(a: int, b: int) -> int:
    return a if not b else 0 if a is b else a ^ (a & b)


def union(masks: Sequence[int]) -> int:
    every = 0
    for mask in masks:
        every = either(every, mask)
    return every


def are_disjoint(cases: Sequence[Case]) -> bool:
    seen = 0
    for mask, _ in cases:
        if seen & mask:
            return False
        seen |= mask
    return True


def all_same(leaves: Sequence[Term]) -> bool:
    first = leaves[0]
    if type(first) is np.ndarray:
        return all(leaf is first for leaf in leaves)
    return all(type(leaf) is not np.ndarray and leaf == first for leaf in leaves)


def encoded(atoms: Sequence[Term]) -> tuple[tuple[str, ...], list[Number]]:
    """Atoms and `Labels` as codes into one tuple of names."""
    codes: dict[str, int] = {}
    coded: list[Number] = []
    for atom in atoms:
        if type(atom) is str:
            coded.append(codes.setdefault(atom, len(codes)))
        else:
            table = [codes.setdefault(name, len(codes)) for name in atom.names]
            unchanged = table == list(range(len(table)))
            coded.append(atom.codes if unchanged else np.array(table).take(atom.codes))
    return tuple(codes), coded


def by_shape(terms: Sequence[Term]) -> list[tuple[Shape, list[tuple[int, list[Term]]]]]:
    """Group terms that differ only in their atoms and numbers: their places and their leaves."""
    groups: dict[Any, tuple[Shape, list[tuple[int, list[Term]]]]] = {}
    for place, term in enumerate(terms):
        shape, leaves = flatten(term)
        key = (shape, *[leaf for leaf in leaves if type(leaf) is Var]) if FREE in shape else shape
        groups.setdefault(key, (shape, []))[1].append((place, leaves))
    return list(groups.values())


def as_columns(numbers: Sequence[Number], size: int) -> Floats:
    """Compact arrays and single numbers side by side, one row a world."""
    table = np.empty((size, len(numbers)))
    for place, number in enumerate(numbers):
        table[:, place] = number
    return table
