"""Small studies and weights for the tests of the networks. PYTEST_DONT_REWRITE"""

import pytest

import terahisto as th
from terahisto.simulate import NO_ARTEFACTS, Instrument, make_scan, write_scans

SCAN = {
    "size": 14,
    "tissues": ("cancer", "fat"),
    "foci": 0,
    "instrument": Instrument(samples=256, step_ps=0.1),
    "artefacts": NO_ARTEFACTS,
}


def unseen_scan():
    return make_scan(99, **SCAN)


def tissue_accuracy(prediction, scan):
    tissue = (scan.labels == "cancer") | (scan.labels == "fat")
    return (prediction.labels == scan.labels)[tissue].mean()


@pytest.fixture(scope="session")
def small_scans(tmp_path_factory):
    return th.read_study(write_scans(tmp_path_factory.mktemp("scans"), patients=3, **SCAN))


@pytest.fixture
def googlenet_file(tmp_path):
    """Random weights in the layout of torchvision's file, with its ImageNet heads."""
    import torch
    from torchvision.models import googlenet

    torch.manual_seed(0)
    network = googlenet(weights=None, init_weights=False)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    torch.save(network.state_dict(), tmp_path / "googlenet.pth")
    return tmp_path / "googlenet.pth"
