"""Bagged decision trees, kept as an ONNX graph in the model file."""

from collections import defaultdict
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state

from ...core.arrays import FloatArray, IntArray
from ..base import State
from ..graphs import Graph
from .estimator import PaperClassifier, check_count, mean_and_scale

_ONNX_IR_VERSION = 8
_ONNX_OPSETS = {"": 17, "ai.onnx.ml": 3}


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
        scaled = self._scaled(rows)
        self.graph_: Graph | None = None
        self.trees_ = []
        # RandomForestClassifier grows the same trees, but on small studies spends longer checking.
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for _ in range(self.learners):
                drawn = np.bincount(random.randint(len(rows), size=len(rows)), minlength=len(rows))
                tree = DecisionTreeClassifier(max_features="sqrt", random_state=random)
                self.trees_.append(tree.fit(scaled, codes, drawn.astype(float), check_input=False))

    def probabilities(self, rows: FloatArray) -> FloatArray:
        scaled = self._scaled(rows)
        if self.graph_ is None:
            votes = sum(tree.predict_proba(scaled, check_input=False) for tree in self.trees_)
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
        """Standardised, since a tree takes values within 10⁻⁷ as equal, whatever their unit."""
        largest = np.finfo(np.float32).max
        return np.clip((rows - self.mean_) / self.scale_, -largest, largest).astype(np.float32)


def _as_graph(trees: list[DecisionTreeClassifier], columns: int, classes: int) -> Graph:
    """A graph that sums the trees' class shares."""
    from onnx import TensorProto, helper

    lists: dict[str, list[Any]] = defaultdict(list)
    for number, tree in enumerate(trees):
        for name, values in _node_attributes(tree.tree_, number).items():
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


def _node_attributes(tree: Any, number: int) -> dict[str, Any]:
    is_leaf = tree.children_left < 0
    shares = tree.value[:, 0]
    leaves, targets = np.nonzero(shares * is_leaf[:, None])
    # Rounded down, a single-precision threshold sends every single-precision value the same way.
    nearest = tree.threshold.astype(np.float32)
    thresholds = np.where(nearest > tree.threshold, np.nextafter(nearest, -np.inf), nearest)
    return {
        "nodes_treeids": np.full(tree.node_count, number),
        "nodes_nodeids": np.arange(tree.node_count),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": tree.feature.clip(0),
        "nodes_values": thresholds,
        "nodes_truenodeids": tree.children_left.clip(0),
        "nodes_falsenodeids": tree.children_right.clip(0),
        "target_treeids": np.full(len(leaves), number),
        "target_nodeids": leaves,
        "target_ids": targets,
        "target_weights": shares[leaves, targets],
    }
