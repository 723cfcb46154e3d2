import numpy as np
import pandas as pd
import pytest

from qcmonitor.lookups import among, distinct, first_alike, first_rows, order_by, places_in, serial_numbers
from qcmonitor.sampling.lottery import Lottery


def ids(size, seed):
    """Hashes of either sign, most of them repeated."""
    rng = np.random.default_rng(seed)
    return rng.choice(np.random.default_rng(0).integers(-(2**63), 2**63, size // 2 + 1), size)


@pytest.mark.parametrize("size", [0, 1, 2, 50, 5000])
def test_lookups_agree_with_numpy(size):
    some, others = ids(size, 1), ids(size, 2)[::3]
    each, first, which = np.unique(some, return_index=True, return_inverse=True)
    assert np.array_equal(distinct(some), each)
    assert np.array_equal(first_rows(some), first)
    assert np.array_equal(first_alike(some), first[which])
    assert np.array_equal(among(some, others), np.isin(some, others))
    assert np.array_equal(places_in(each, others), np.searchsorted(each, others))


@pytest.mark.parametrize("size", [0, 50, 300_000])
def test_serial_numbers_agree_with_pandas(size):
    assert np.array_equal(serial_numbers(ids(size, 1)), pd.factorize(ids(size, 1))[0])


@pytest.mark.parametrize(("size", "longest_run"), [(0, 1), (1, 1), (5000, 3), (5000, 2000)])
def test_sorting_in_stretches_agrees_with_numpy(size, longest_run):
    rng = np.random.default_rng(size)
    ordered, (second, third) = np.arange(size) // longest_run, rng.integers(4, size=(2, size))
    found = order_by(ordered, lambda some: [second[some], third[some]])
    assert np.array_equal(found, np.lexsort([third, second, ordered]))


@pytest.mark.parametrize("items", [ids(5000, 1), np.unique(ids(5000, 1))], ids=["tied", "distinct"])
def test_a_shuffle_keeps_tied_items_in_their_order(items):
    lottery = Lottery(seed=1, draw_id=1)
    numbers = lottery.numbers("draw", items)
    assert lottery.shuffled("draw", items).tolist() == sorted(range(len(items)), key=numbers.__getitem__)
