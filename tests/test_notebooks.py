"""The notebooks run without a warning, and are stored with clean output."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def complaints(notebook):
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    return [x for x in outputs if x.output_type == "error" or x.get("name") == "stderr"]


def images(notebook):
    """How many each cell shows."""
    return [sum("image/png" in x.get("data", {}) for x in c.outputs) for c in code_cells(notebook)]


@each_notebook
def test_it_runs_and_shows_each_figure_once(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    stored = images(notebook)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    assert complaints(notebook) == []
    assert images(notebook) == stored
    assert max(stored) == 1


@each_notebook
def test_it_is_stored_as_run_from_top_to_bottom(path):
    notebook = nbformat.read(path, as_version=4)
    cells = code_cells(notebook)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert complaints(notebook) == []
    assert not re.search(r"site-packages|\\r", str([cell.outputs for cell in cells]))
