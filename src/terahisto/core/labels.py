"""Class names that carry a meaning of their own."""

import re
from collections.abc import Iterable

#: Empty window around the tissue. It is never counted toward accuracy.
BACKGROUND = "background"

_CANCER = re.compile(
    r"cancer|carcinoma|tumou?r|malignan|invasive|(?<![a-z])(idc|ilc|dcis)(?![a-z])|癌"
)
_NEGATED = re.compile(r"(?<![a-z])(non|(no|not|free|benign|normal|healthy)(?![a-z]))|[非无]|癌旁")


def cancer_classes(classes: Iterable[str]) -> tuple[str, ...]:
    """The names that mean cancer: `Tumour` and `IDC` do, `non-cancer` does not."""
    return tuple(
        name
        for name in classes
        if _CANCER.search(name.casefold()) and not _NEGATED.search(name.casefold())
    )
