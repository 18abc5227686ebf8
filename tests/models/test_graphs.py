import pickle

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from terahisto import InputError
from terahisto.models.graphs import Graph

ONES = np.ones(2, np.float32)


def vector(name):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])


def adding(nodes=(), domain="", **options):
    """A graph that adds `w`, which the nodes or the options supply, to its input."""
    nodes = [*nodes, helper.make_node("Add", ["x", "w"], ["y"], domain=domain)]
    graph = helper.make_graph(nodes, "sum", [vector("x")], [vector("y")], **options)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    return Graph(model.SerializeToString())


def outside():
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="neighbour.bin")
    return tensor


def test_a_graph_runs_and_pickles_after_use():
    graph = adding(initializer=[numpy_helper.from_array(2 * ONES, "w")])
    assert graph(ONES).tolist() == [3, 3]
    copy = pickle.loads(pickle.dumps(graph))
    assert copy == graph
    assert copy(ONES).tolist() == [3, 3]


def test_a_graph_cannot_read_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ONES.tofile("neighbour.bin")
    constant = helper.make_node("Constant", [], ["w"], value=outside())
    branch = helper.make_graph([constant], "branch", [], [vector("w")])
    sparse = helper.make_sparse_tensor(outside(), numpy_helper.from_array(np.arange(2)), [2])
    for graph in [
        adding(initializer=[outside()]),
        adding([constant]),
        adding([helper.make_node("If", ["x"], ["w"], then_branch=branch, else_branch=branch)]),
        adding(sparse_initializer=[sparse]),
        adding(domain="com.microsoft", initializer=[numpy_helper.from_array(ONES, "w")]),
    ]:
        with pytest.raises(InputError, match="outside files or operators"):
            graph(ONES)


def test_a_broken_graph_is_one_clear_error():
    with pytest.raises(InputError, match="damaged"):
        Graph(b"not a graph")(ONES)
    with pytest.raises(InputError, match="cannot load"):
        adding()(ONES)
