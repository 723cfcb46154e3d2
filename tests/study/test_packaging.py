import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PLACES = {"qcmonitor": "qcmonitor", "migrations": "qcmonitor/migrations", "templates": "qcmonitor/templates"}


@pytest.mark.slow
def test_the_wheel_holds_every_module_migration_and_template(tmp_path):
    for folder in PLACES:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, tmp_path)
    expected = {
        f"{place}/{file.relative_to(tmp_path / folder).as_posix()}"
        for folder, place in PLACES.items()
        for file in (tmp_path / folder).rglob("*")
        if file.is_file()
    }
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("qcmonitor/")} == expected
