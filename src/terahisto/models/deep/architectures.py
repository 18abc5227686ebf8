"""The paper's networks, and what their ImageNet weights expect."""

from typing import NamedTuple

Colour = tuple[float, float, float]
_HALF = (0.5, 0.5, 0.5)


class Architecture(NamedTuple):
    """`timm_name` is None for GoogLeNet, which comes from torchvision."""

    title: str
    timm_name: str | None
    features: int
    size: int
    least_size: int
    mean: Colour
    spread: Colour
    #: Prefixes of the weights that belong to ImageNet's classes.
    head: tuple[str, ...]


RESNET50 = Architecture(
    "ResNet-50",
    "resnet50.tv_in1k",
    features=2048,
    size=224,
    least_size=32,
    mean=(0.485, 0.456, 0.406),
    spread=(0.229, 0.224, 0.225),
    head=("fc.",),
)

ARCHITECTURES = {
    "resnet50": RESNET50,
    "siamese": RESNET50,
    "googlenet": Architecture(
        "GoogLeNet",
        None,
        features=1024,
        size=224,
        least_size=32,
        mean=_HALF,
        spread=_HALF,
        head=("fc.", "aux1.", "aux2."),
    ),
    "inception-resnet-v2": Architecture(
        "Inception-ResNet-v2",
        "inception_resnet_v2.tf_in1k",
        features=1536,
        size=299,
        least_size=75,
        mean=_HALF,
        spread=_HALF,
        head=("classif.",),
    ),
}
