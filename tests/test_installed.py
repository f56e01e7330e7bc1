"""The wheel holds all that the package needs, away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def package_files(root):
    found = (path for path in (root / "bayesirt").rglob("*") if path.is_file())
    return {path.relative_to(root) for path in found if "__pycache__" not in path.parts}


def test_the_wheel_has_every_file_of_the_package(site):
    assert package_files(site) == package_files(ROOT)
    assert Path("bayesirt/report/page.html") in package_files(site)
    (entry_points,) = site.glob("*.dist-info/entry_points.txt")
    assert "bayesirt = bayesirt.cli:app" in entry_points.read_text()


def test_the_wheel_prepares_the_main_job_elsewhere(site, tmp_path):
    program = "import bayesirt.cli as cli; print(cli.__file__); cli.app()"
    command = [sys.executable, "-c", program, "fit", ROOT / "models/pisa2006.toml", "--dry-run"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith(str(site))
    assert "110,236 persons, 28 items, 26 groups" in result.stdout
    assert "80 replicates" in result.stdout
