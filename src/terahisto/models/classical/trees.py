"""Bagged decision trees, kept as an ONNX graph in the model file."""

from collections import defaultdict
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state

from ...core import check_count
from ...core.arrays import FloatArray, IntArray
from ..base import State
from ..graphs import Graph
from .estimator import PaperClassifier, mean_and_scale
from .tree_kernel import find_leaves, grow

_ONNX_IR_VERSION = 8
_ONNX_OPSETS = {"": 17, "ai.onnx.ml": 3}


class Tree(NamedTuple):
    """The arrays that `tree_kernel` describes, with each node's class shares."""

    links: IntArray
    limits: FloatArray
    shares: FloatArray

    @classmethod
    def grown(cls, columns: FloatArray, ranked: IntArray, codes: IntArray, random: Any) -> "Tree":
        """From a bootstrap sample, given each column's rows in rising order."""
        count = len(codes)
        draws = np.bincount(random.randint(count, size=count), minlength=count)
        drawn = ranked[draws[ranked] > 0].reshape(len(columns), -1)
        chance = random.random_sample(2 * count + len(columns))
        links, limits = np.zeros((2 * count, 2), np.intp), np.zeros(2 * count, np.float32)
        counts = np.zeros((2 * count, codes.max() + 1))
        size = grow(columns, drawn, codes, draws, chance, links, limits, counts)
        shares = counts[:size] / counts[:size].sum(axis=1, keepdims=True)
        return cls(links[:size].copy(), limits[:size].copy(), shares)

    def votes(self, rows: FloatArray) -> FloatArray:
        leaves = np.zeros(len(rows), np.intp)
        find_leaves(rows, self.links, self.limits, leaves)
        return self.shares[leaves]


class BaggedTrees(PaperClassifier):
    """Unpruned trees on bootstrap samples, trying √P of the P columns at each split."""

    learned = ("mean_", "scale_")

    def __init__(self, learners: int = 30, random_state: Any = 0) -> None:
        self.learners = learners
        self.random_state = random_state

    def _learn(self, rows: FloatArray, codes: IntArray) -> None:
        check_count("learners", self.learners)
        random = check_random_state(self.random_state)
        self.mean_, self.scale_ = mean_and_scale(rows)
        columns = np.ascontiguousarray(self._scaled(rows).T)
        ranked = columns.argsort(axis=1)
        self.trees_ = [Tree.grown(columns, ranked, codes, random) for _ in range(self.learners)]
        self.graph_: Graph | None = None

    def probabilities(self, rows: FloatArray) -> FloatArray:
        scaled = self._scaled(rows)
        if self.graph_ is None:
            votes = sum((tree.votes(scaled) for tree in self.trees_), np.zeros(()))
        else:
            votes = self.graph_(scaled).astype(float)
        return np.asarray(votes / np.sum(votes, axis=1, keepdims=True))

    def to_state(self) -> State:
        graph = self.graph_ or _as_graph(self.trees_, self.n_features_in_, len(self.classes_))
        return {**super().to_state(), "trees": graph.content}

    def restore(self, state: State) -> Self:
        self.graph_ = Graph(state["trees"])
        return super().restore(state)

    def _scaled(self, rows: FloatArray) -> FloatArray:
        """In the graph's single precision, standardised so that no unit or offset strains it."""
        largest = np.finfo(np.float32).max
        return np.clip((rows - self.mean_) / self.scale_, -largest, largest).astype(np.float32, "C")


def _as_graph(trees: list[Tree], columns: int, classes: int) -> Graph:
    """A graph that sums the trees' class shares."""
    from onnx import TensorProto, helper

    lists: dict[str, list[Any]] = defaultdict(list)
    for number, tree in enumerate(trees):
        for name, values in _node_attributes(tree, number).items():
            lists[name] += values.tolist()
    ensemble = helper.make_node(
        "TreeEnsembleRegressor",
        ["rows"],
        ["votes"],
        name=None,
        doc_string=None,
        domain="ai.onnx.ml",
        overload=None,
        n_targets=classes,
        **lists,
    )
    rows = helper.make_tensor_value_info("rows", TensorProto.FLOAT, [None, columns])
    votes = helper.make_tensor_value_info("votes", TensorProto.FLOAT, [None, classes])
    model = helper.make_model(
        helper.make_graph([ensemble], "bagged-trees", [rows], [votes]),
        ir_version=_ONNX_IR_VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in _ONNX_OPSETS.items()],
    )
    return Graph(model.SerializeToString())


def _node_attributes(tree: Tree, number: int) -> dict[str, Any]:
    columns, left = tree.links.T
    leaves, targets = np.nonzero(tree.shares * (left == 0)[:, None])
    return {
        "nodes_treeids": np.full(len(left), number),
        "nodes_nodeids": np.arange(len(left)),
        "nodes_modes": np.where(left, "BRANCH_LEQ", "LEAF"),
        "nodes_featureids": columns,
        "nodes_values": tree.limits,
        "nodes_truenodeids": left,
        "nodes_falsenodeids": np.where(left, left + 1, 0),
        "target_treeids": np.full(len(leaves), number),
        "target_nodeids": leaves,
        "target_ids": targets,
        "target_weights": tree.shares[leaves, targets],
    }
