"""Answers in the form that the kernels read: equal rows merged, shared parts summed once."""

from dataclasses import dataclass
from typing import Literal

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayesirt.native.kernels import kernel, step

type Layout = Literal["cells", "blocks", "answers"]

# The tape is one integer array, so that a compiled graph has one input whatever the data. It opens
# with the offsets of its sections. A sum tree takes four: PARENT, LEAF, START and TERM.
GROUP, ANSWERS, CELL_START, ITEM_SETS = 0, 1, 5, 6
PARENT, LEAF, START, TERM = range(4)


@dataclass(frozen=True)
class Patterns:
    """The distinct rows (group and answers) of a data set.

    Attributes
    ----------
    tape
        Each row's group and its sum tree over the leaves ``2·item + score``. In the layout
        ``"cells"`` also the first row of each cell (a group and a set of items given), and each
        cell's sum tree over the items. The layout ``"answers"`` has leaves only.
    row
        For each person, their row.
    """

    tape: NDArray[np.uint32]
    row: NDArray[np.intp]
    n_rows: int

    def merge(self, weight: NDArray) -> NDArray:
        """Add the persons' weights up by row."""
        return np.bincount(self.row, weight, self.n_rows)


def encode(answers: csr_array, group: NDArray, layout: Layout) -> Patterns:
    """Merge and encode persons × items answers, stored as 1 + score."""
    n_items = answers.shape[1]
    keys = np.random.default_rng(0).integers(2**63, size=2 * n_items + group.max(initial=0) + 1)
    pattern, cell, right = _fingerprints(
        answers.indptr, answers.indices, answers.data, group.astype(np.int64), keys, n_items
    )
    row, distinct = pd.factorize(pattern)
    person = np.empty(len(distinct), np.intp)
    person[row] = np.arange(len(row))

    # Neighbours with like scores keep Horner's rule in range, and with like lengths fill lanes.
    cell = pd.factorize(cell[person])[0] if layout == "cells" else np.diff(answers.indptr)[person]
    order = np.argsort(cell * np.int64(n_items + 1) + right[person], kind="stable")
    person, cell = person[order], cell[order]
    position = np.empty_like(order)
    position[order] = np.arange(len(order))

    sections = [group[person], *_cheapest_tree(answers, person, 2, _BLOCKS[layout])]
    if layout == "cells":
        first = np.flatnonzero(np.diff(cell, prepend=-1))
        sections += [np.append(first, len(person))]
        sections += _cheapest_tree(answers, person[first], 1, _BLOCKS["blocks"])
    offsets = np.cumsum([len(sections) + 1, *map(len, sections)])
    tape = np.concatenate([offsets, *sections], dtype=np.uint32, casting="unsafe")
    return Patterns(tape, position[row], len(person))


_BLOCKS = {"cells": (1, 4, 7, 10), "blocks": (1, 3, 5, 7), "answers": (1,)}
_TRIAL_ANSWERS = 200_000


def _cheapest_tree(
    answers: csr_array, persons: NDArray, categories: int, blocks: tuple[int, ...]
) -> list[NDArray]:
    """The sum tree whose block size needs the fewest additions, judged on a part of the rows."""
    arrays = answers.indptr, answers.indices, answers.data
    lengths = np.diff(answers.indptr)[persons]
    stride = 1 + int(lengths.sum()) // _TRIAL_ANSWERS

    def tree(block: int, stride: int) -> list[NDArray]:
        chosen, room = np.ascontiguousarray(persons[::stride]), int(lengths[::stride].sum())
        nodes = min(room, -(-answers.shape[1] // block) * (categories + 1) ** block)
        return list(_sum_tree(*arrays, chosen, answers.shape[1], categories, block, room, nodes))

    def cost(block: int) -> float:
        parent, _, _, term = tree(block, stride)
        # A node is dearer than a term: it is written as well as read, and it fills the cache.
        return 4 * len(parent) * stride**0.5 + len(term) * stride

    return tree(min(blocks, key=cost), 1)


@kernel
def _fingerprints(
    start: NDArray, item: NDArray, value: NDArray, group: NDArray, keys: NDArray, n_items: int
) -> tuple[NDArray, NDArray, NDArray]:
    """Sums of random keys: for each person's answers, and for their cell; and their raw score."""
    pattern = np.empty(len(group), np.int64)
    cell = np.empty(len(group), np.int64)
    right = np.empty(len(group), np.int64)
    for p in range(len(group)):
        given, solved, score = keys[2 * n_items + group[p]], 0, 0
        for k in range(np.uint64(start[p]), np.uint64(start[p + 1])):
            i = np.uint32(item[k])
            given += keys[2 * i]
            solved += keys[2 * i + 1] * (value[k] - 1)
            score += value[k] - 1
        pattern[p], cell[p], right[p] = given + solved, given, score
    return pattern, cell, right


@kernel
def _sum_tree(
    start: NDArray,
    item: NDArray,
    value: NDArray,
    persons: NDArray,
    n_items: int,
    categories: int,
    block: int,
    room: int,
    most_nodes: int,
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Write each person's sum over their answers as a few terms, one for each block of items.

    Node `leaves + n` is node `parent[n]` plus the leaf `leaf[n]`. Person `p` is the sum of the
    nodes `term[first[p]:first[p + 1]]`.
    """
    leaves, fan = categories * n_items, categories * block
    child = np.zeros((leaves + most_nodes) * fan, np.uint32)
    parent, leaf = np.zeros(most_nodes, np.uint32), np.zeros(most_nodes, np.uint32)
    first, term = np.zeros(len(persons) + 1, np.uint32), np.zeros(room, np.uint32)
    nodes, terms = 0, 0
    for p in range(len(persons)):
        end, node = 0, 0
        for k in range(np.uint64(start[persons[p]]), np.uint64(start[persons[p] + 1])):
            code = categories * item[k] + (categories - 1) * (value[k] - 1)
            if code >= end:
                end, node = (code // fan + 1) * fan, code
                terms += 1
            else:
                slot = np.uint64(node * fan + end - 1 - code)
                if child[slot] == 0:
                    child[slot], parent[nodes], leaf[nodes] = leaves + nodes, node, code
                    nodes += 1
                node = child[slot]
            term[np.uint64(terms - 1)] = node
        first[p + 1] = terms
    return parent[:nodes], leaf[:nodes], first, term[:terms]


@numba.njit(inline="always")
def section(tape: NDArray, which: int) -> NDArray:
    """One section of the tape."""
    return tape[tape[which] : tape[which + 1]]


@step
def sum_up(table: NDArray, tape: NDArray, tree: int) -> None:
    """Fill the nodes of `table[node, column]` from its leaves."""
    parent, leaf = section(tape, tree + PARENT), section(tape, tree + LEAF)
    leaves = len(table) - len(parent)
    for n in range(len(parent)):
        for j in range(table.shape[1]):
            table[leaves + n, j] = table[parent[n], j] + table[leaf[n], j]


@step
def pass_down(counts: NDArray, tape: NDArray, tree: int) -> None:
    """The transpose of `sum_up`: hand each node's counts to the leaves that it sums."""
    parent, leaf = section(tape, tree + PARENT), section(tape, tree + LEAF)
    leaves = len(counts) - len(parent)
    for n in range(len(parent) - 1, -1, -1):
        for j in range(counts.shape[1]):
            counts[parent[n], j] += counts[leaves + n, j]
            counts[leaf[n], j] += counts[leaves + n, j]
