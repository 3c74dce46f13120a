"""The analysis's warnings, for a reader who has never seen its code."""

import re
from collections.abc import Iterable

# A label or a column's name may hold anything.
_QUOTED = re.compile(r"'[^']*'")
_CODE = re.compile(r"\w=|(?<!\w)\.(X|raw|layers|obs|obsm|var|uns)\b|\b(sc|scloco)\.[a-z]|\b(n_patches|mask_var)\b")
_OPTIONS = {"known_markers": "the file of known markers", "gene_sets": "the file of gene sets"}
_IN_THE_LOG = "The analysis gave a further warning about its input or its options. The analyst has it in the log."


def in_plain_words(notices: Iterable[str]) -> list[str]:
    """Replace those that speak of code, as the warnings in a tree of scloco 0.4 may."""
    plain = []
    for notice in notices:
        for option, words in _OPTIONS.items():
            notice = re.sub(rf"\b{option}\b", words, notice, flags=re.IGNORECASE)
        speaks_of_code = _CODE.search(_QUOTED.sub("", notice))
        plain.append(_IN_THE_LOG if speaks_of_code else notice[0].upper() + notice[1:])
    return list(dict.fromkeys(plain))
