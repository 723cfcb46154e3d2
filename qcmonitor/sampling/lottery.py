"""The random part of a draw: a function of the seed and the items alone, the same in every release."""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from qcmonitor.arrays import Floats, Ints, narrow


@dataclass(frozen=True)
class Lottery:
    """An item has the same number in every task, so the tasks' samples share as many images as they can."""

    seed: int
    draw_id: int  # so that a seed that is used every week gives independent draws

    def numbers(self, purpose: str, items: Ints) -> Floats:
        """Uniform on [0, 1), by SplitMix64's mixing function."""
        key = blake2b(f"{self.seed}/{self.draw_id}/{purpose}".encode(), digest_size=8).digest()
        bits = items.astype(np.uint64) + np.frombuffer(key, "<u8")
        bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
        bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
        numbers: Floats = ((bits ^ (bits >> 31)) >> 11) / 2.0**53
        return numbers

    def shuffled(self, purpose: str, items: Ints) -> Ints:
        """Positions in `items`, in random order."""
        numbers = self.numbers(purpose, items)
        order = numbers.argsort()  # many times as fast as a stable sort, which only a tie needs
        return order if np.diff(numbers[order]).all() else numbers.argsort(kind="stable")

    def pick(self, items: Ints, cell: Ints, probability: Floats, *, stratified: bool) -> Ints:
        """Positions of the drawn items, each of which had exactly its cell's `probability`.

        Systematic rounding gives each cell, and each run of cells, its expected count to within one.
        """
        sizes = np.bincount(cell, minlength=len(probability))
        expected = sizes * probability
        if not stratified:
            return self.shuffled("draw", items)[: round(expected.sum())]
        start = self.numbers("start", np.zeros(1, np.int64))[0]
        counts = np.diff(np.floor(np.round(np.cumsum(expected), 9) + start), prepend=0)
        order = self.shuffled("draw", items)
        order = order[narrow(cell)[order].argsort(kind="stable")]
        rank = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[cell[order]]
        return order.compress(rank < counts[cell[order]])
