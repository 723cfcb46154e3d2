import pytest

from qcmonitor import UserError
from qcmonitor.config import parse_settings
from qcmonitor.roles import Tier

TASK = '[tasks.a]\nscale = "nominal"\ncategories = [0, 1]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[monitoring]\nwindwo = 5", r"monitoring\.windwo is not a setting\. Did you mean 'window'"),
        (TASK + "minimun = 0.6", r"tasks\.a\.minimun is not a setting\. Did you mean 'minimum'"),
        (TASK + "minimum = 60", r"tasks\.a\.minimum = 60: it should be less than 1"),
        (TASK + 'minimum = "0,6"', r"tasks\.a\.minimum = '0,6': write a number without quotes"),
        (
            "[tasks.a]\ncategories = [0, 1]",
            r"tasks\.a\.scale is missing\. Add `scale = \.\.\.` under \[tasks\.a\]",
        ),
        ('[tasks.a]\nscale = "binary"', r"tasks\.a\.scale = 'binary': it should be 'nominal', 'ordinal'"),
        ('[tasks.a]\nscale = "ordinal"', r"tasks\.a: the ordinal scale needs its answers"),
        (TASK.replace("0, 1", '1, "1.0"'), "'1' and '1.0' are the same answer"),
        ("[schedule]\nevery = 15", r'schedule\.every = 15: .*"15m"'),
        ('timezone = "Europe/Berlinn"', "Did you mean 'Europe/Berlin'"),
        ("name = HTT", r"not valid TOML.*line 1.*quotes"),
        ('[sources.s]\ntasks = { b = "B" }', r"sources\.s\.tasks names 'b'; add \[tasks\.b\]"),
        ('[aliases]\na = ["x"]\nb = ["X"]', "gives 'X' to 'a' and 'b'"),
        (TASK + "window = 20", r"It belongs under \[monitoring\]"),
        (TASK + 'timezone = "UTC"', "Move it to the top"),
        ("[notify]\nurl = []", "Did you mean 'urls'"),
        (TASK.replace("tasks.a", "tasks.v1.2"), r'in quotes: \[tasks."v1.2"\]'),
        (TASK + TASK, "only once"),
        ('name = "C:\\Users"', "single quotes"),
        ('timezone = "CEST"', "Europe/Paris"),
        ('[raters]\nexpert = "e1, e2"', r'write a list, such as \["e1", "e2"\]'),
        ('[raters]\nexpert = [7]\nresearcher = ["7"]', "'7' is under both expert and researcher"),
        ('[sampling.leave]\nrater = "a"', "double brackets"),
        ('[[sampling.leave]]\nrater = "a"\nfrom = 2026-01-01', "'first_day'"),
        ('[notify]\nescalate_after = "999999d"', 'for never, write "99999d"'),
    ],
)
def test_a_mistake_names_the_key_and_the_fix(text, message):
    with pytest.raises(UserError, match=message):
        parse_settings(text)


def test_notepad_may_save_it():
    assert parse_settings('name = "Étude"\r\n'.encode("utf-8-sig")).name == "Étude"


def test_a_full_name_wins_and_researcher_patterns_come_last():
    settings = parse_settings('[raters]\nresearcher = ["*", "expert-in-training"]\nexpert = "expert*"')
    tiers = [settings.tier_of(name) for name in ("Expert1", "Expert-in-Training", "r1")]
    assert tiers == [Tier.EXPERT, Tier.RESEARCHER, Tier.RESEARCHER]


def test_stored_settings_hold_no_password():
    settings = parse_settings(
        'database = "postgresql://qc:s3cret@db/x"\n[notify]\nurls = ["mailtos://a:s3cret@b.example"]'
    )
    assert "s3cret" not in settings.without_secrets()
