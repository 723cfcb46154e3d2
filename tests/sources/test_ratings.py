"""Files for `agreement`."""

import numpy as np
import pandas as pd
import pytest
from support.files import saved

from qcmonitor.errors import UserError
from qcmonitor.sources.ratings import read_ratings


@pytest.fixture
def ratings(tmp_path):
    return lambda text, scale="nominal", **options: read_ratings(
        saved(tmp_path, text), scale=scale, **options
    )


def long(first, second):
    rows = [
        f"{i},{rater},{value}\n"
        for rater, values in zip("BA", (first, second), strict=True)
        for i, value in enumerate(values)
    ]
    return "item,rater,value\n" + "".join(rows)


def matrix(found):
    values = np.full(found.cells.shape, np.nan)
    values[found.cells.item, found.cells.rater] = found.cells.value
    return values


def test_spellings_of_one_answer_are_one_category_and_blanks_are_none(ratings):
    found = ratings(long(["pos", "neg", "n/a"], ["pos", "Neg", "neg"]))
    assert (found.raters, found.categories, found.items) == (("B", "A"), ("neg", "pos"), ("0", "1", "2"))
    np.testing.assert_array_equal(matrix(found), [[1, 1], [0, 0], [np.nan, 0]])


def test_a_misspelt_answer_refuses_the_file(ratings):
    with pytest.raises(UserError, match=r"row 5, column 'value' holds 'Poss'.*'pos'"):
        ratings(long(["pos", "neg"], ["Neg", "Poss"]), categories=["neg", "pos"])


@pytest.mark.parametrize(
    ("answers", "order"),
    [
        (["10", "2", "1.0", "1"], ("1", "2", "10")),
        (["Severe", "None", "Mild"], ("None", "Mild", "Severe")),
        (["G10", "G2", "G1"], ("G1", "G2", "G10")),
    ],
)
def test_grades_are_in_their_own_order(ratings, answers, order):
    assert ratings(long(answers, answers), "ordinal").categories == order


def test_grades_of_unknown_order_are_refused(ratings):
    with pytest.raises(UserError, match="--categories"):
        ratings(long(["fit", "ill"], ["fit", "dead"]), "ordinal")


def test_the_first_of_a_raters_repeats_counts(ratings):
    found = ratings(long([1, 2], [3, 4]) + "0,B,9\n", "continuous", raters=["A", "B"])
    assert matrix(found).tolist() == [[3, 1], [4, 2]]
    assert found.repeats == 1
    assert "first row counts" in found.notes[0]
    assert found.replicates.to_numpy().tolist()[::4] == [[0, "B", 1], [0, "B", 9]]


def test_wide_files_leave_out_what_is_not_a_rating(ratings):
    rows = "".join(f"{n},north,{n % 2},1\n" for n in range(11, 16))
    found = ratings(f"Nr.,ward,r01,r02\n{rows}Total,,3,5\n", wide=True)
    assert (found.raters, matrix(found).shape) == (("r01", "r02"), (5, 2))


def test_one_raters_numbers_settle_anothers_decimal_mark(ratings):
    found = ratings('r01,r02\n"1.234,5",1.200\n7,8\n', "continuous", wide=True)
    assert matrix(found).tolist() == [[1234.5, 1200], [7, 8]]


def test_subjects_and_conditions_are_coded_by_item(ratings):
    text = "p,pose,r01,r02\nx,sit,1,2\nx,run,,\ny,run,3,\nx,sit,4,5\n"
    found = ratings(text, "continuous", wide=True, subject="p", condition="pose")
    assert found.subject.tolist() == found.condition.tolist() == [0, 1, 0]


def test_a_file_of_several_tasks_needs_one_chosen(ratings):
    text = "item,task,rater,value\na,t,A,1\na,t,B,2\na,u,A,8\na,u,B,9\n"
    with pytest.raises(UserError, match=r"several tasks.*--task"):
        ratings(text, "continuous")
    assert matrix(ratings(text, "continuous", task="u")).tolist() == [[8, 9]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,2\n", {}, "add --wide"),
        (long([1], [1]), {"wide": True}, "Leave out --wide"),
        ("yes,no\nno,no\nyes,yes\n", {"wide": True}, "seems to hold ratings"),
        ("1.5,2\n3,4\n", {"wide": True}, "seems to hold ratings"),
        (long([1], []), {}, "needs two raters"),
        (long([1], [1]), {"raters": ["A", "C"]}, "no rating by 'C'"),
        (long(["1 mm"], ["1 cm"]), {"scale": "continuous"}, "write the number alone"),
        ("item,rater,value,p\n1,A,1,x\n1,B,1,y\n", {"subject": "p"}, "row 3.*gives this item another"),
    ],
)
def test_refusals_name_the_remedy(ratings, text, options, message):
    with pytest.raises(UserError, match=message):
        ratings(text, **options)


@pytest.mark.parametrize("names", [[0, 1], ["A", "B"]])
def test_ratings_that_spell_the_raters_names_are_no_repeated_header(names):
    frame = pd.DataFrame([names, names[::-1], [names[0], None]], columns=names, dtype=object)
    assert len(read_ratings(frame, scale="nominal", wide=True, raters=list(map(str, names))).items) == 3
