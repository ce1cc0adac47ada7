"""Patterns in which `*` stands for any text, and every other character for itself."""

import fnmatch
import glob
import re
from collections import defaultdict
from collections.abc import Iterable

from schemas.addresses import is_address

FEWEST_ADDRESS_DIGITS = 6
"""A maker's prefix. With fewer, a pattern such as `bed-*` would let passers-by's addresses in."""
_SEPARATORS = re.compile(r"[-:._ ]")
_LONE_DIGIT = re.compile(r"(?<![0-9a-f*])(?=[0-9a-f](?![0-9a-f*]))")
_OF_ADDRESSES = re.compile(rf"\**(?:[0-9a-f]\**){{{FEWEST_ADDRESS_DIGITS},12}}")


class _ByPrefix:
    """Patterns by what precedes their first `*`, so that a long list costs little more than one."""

    def __init__(self, patterns: Iterable[str]) -> None:
        rests = defaultdict(list)
        for pattern in patterns:
            prefix, _, rest = pattern.partition("*")
            rests[prefix].append(fnmatch.translate("*" + glob.escape(rest).replace("[*]", "*")))
        self._rests = {prefix: re.compile("|".join(own)) for prefix, own in rests.items()}
        self._lengths = {*map(len, rests)}

    def match(self, text: str) -> bool:
        for length in self._lengths:
            if (rest := self._rests.get(text[:length])) and rest.match(text, length):
                return True
        return False


class TagPatterns:
    def __init__(self, patterns: list[str]) -> None:
        """They are in lower case, as is what they are matched with."""
        self._of_text = _ByPrefix(patterns)
        bare = (_SEPARATORS.sub("", _LONE_DIGIT.sub("0", pattern)) for pattern in patterns)
        self._of_addresses = _ByPrefix(filter(_OF_ADDRESSES.fullmatch, bare))

    def match(self, spelling: str, tag: str) -> bool:
        """Whether a tag matches as it was sent, or by its id. An address does in any spelling."""
        return (
            self._of_text.match(tag)
            or (spelling != tag and self._of_text.match(spelling))
            or (self._of_addresses.match(tag.replace(":", "")) and is_address(tag))
        )
