"""The wavelet-entropy paper's models: ESER or amplitude, then PCA, then one of nine classifiers."""

from .catalogue import paper_classifier
from .discriminant import SubspaceDiscriminant
from .families import AmplitudeFamily, EserFamily
from .neighbours import Knn, SubspaceKnn
from .svm import Svm
from .trees import BaggedTrees

__all__ = [
    "AmplitudeFamily",
    "BaggedTrees",
    "EserFamily",
    "Knn",
    "SubspaceDiscriminant",
    "SubspaceKnn",
    "Svm",
    "paper_classifier",
]
