"""The table of model names."""

from dataclasses import fields
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core import InputError, check_option

if TYPE_CHECKING:
    from .base import Family


class Entry(NamedTuple):
    module: str
    family: str
    summary: str

    @property
    def is_network(self) -> bool:
        return self.module == "deep"


PAPER_CLASSIFIERS = (
    "svm-quadratic",
    "svm-cubic",
    "svm-gaussian",
    "knn-cosine",
    "knn-cubic",
    "knn-euclidean",
    "bagged-trees",
    "subspace-discriminant",
    "subspace-knn",
)

MODELS: dict[str, Entry] = {
    "auto": Entry("auto", "Auto", "Reference-corrected spectra and context; the default"),
    **{
        f"eser-{name}": Entry("classical", "EserFamily", f"Wavelet-packet ESER, PCA, {name}")
        for name in PAPER_CLASSIFIERS
    },
    **{
        f"amplitude-{name}": Entry("classical", "AmplitudeFamily", f"Raw pulse, PCA, {name}")
        for name in PAPER_CLASSIFIERS
    },
    "googlenet": Entry("deep", "NetworkFamily", "WSST images into GoogLeNet"),
    "resnet50": Entry("deep", "NetworkFamily", "WSST images into ResNet-50"),
    "inception-resnet-v2": Entry("deep", "NetworkFamily", "WSST images into Inception-ResNet-v2"),
    "siamese": Entry("deep", "SiameseFamily", "WSST images into a 2-D embedding, then an SVM"),
    "mixture": Entry("mixture", "MixtureFamily", "Gaussian mixture on band power"),
}


def option_names(name: str) -> tuple[str, ...]:
    """The options that the model `name` takes."""
    return tuple(option.name for option in fields(_family_type(name)) if option.name != "name")


def family(name: str, **options: Any) -> "Family[Any, Any]":
    """The model `name` with `options` set."""
    known = option_names(name)
    for option in options:
        if option not in known:
            raise InputError(
                f"The model {name} has no option {option!r}. It takes: {', '.join(known)}."
            )
    return _family_type(name)(name, **options)


def _family_type(name: str) -> "type[Family[Any, Any]]":
    check_option("model", name, MODELS)
    entry = MODELS[name]
    family_type: type[Family[Any, Any]] = getattr(
        import_module(f".{entry.module}", __package__), entry.family
    )
    return family_type
