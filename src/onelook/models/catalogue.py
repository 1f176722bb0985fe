"""Every model that can be trained, by name."""

from onelook.core.errors import unknown
from onelook.models import anchor_free
from onelook.models.base import Family

CATALOGUE: dict[str, Family] = {
    "onelook-n": anchor_free.NANO,
    "onelook-s": anchor_free.SMALL,
}


def family(name: str) -> Family:
    if name not in CATALOGUE:
        raise unknown("model", name, CATALOGUE)
    return CATALOGUE[name]
