"""Which tags are named, and under what id."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from stream_app.errors import InputError
from stream_app.settings import Settings
from stream_app.settings.variables import in_force
from tests.schemas.forms.test_receivers import PHONE, TAG, UUID
from wayfix.api.receivers.named import NamedTags

SETTINGS = Settings()
KEY = f"irk:{'5e' * 16}"


def named(tags):
    return NamedTags(SETTINGS.model_copy(update={"tags": SecretStr(tags)}))


@pytest.mark.parametrize(
    "entry",
    ["00005E00530A", "0000.5e00.530a", "00-00-5E-*", "00005e*", "0:0:5e:*:a", "*:53:0A", "*"],
)
def test_an_address_is_named_in_any_spelling(entry):
    tags = named(f"other, {entry}")
    assert {tags.name_of(one) for one in (TAG.upper(), "00005e00530a", "tile:00005e00530a")} == {
        TAG
    }
    assert entry == "*" or tags.name_of(PHONE) is None


def test_a_short_pattern_is_no_part_of_an_address():
    tags = named("bed-*")
    assert (tags.name_of("Bed-4"), tags.name_of("be:d0:00:00:00:01")) == ("Bed-4", None)


@given(
    st.text("ab.[]?!^$\\(|+#", min_size=1, max_size=6), st.text("ab.[]?", min_size=1, max_size=6)
)
def test_only_a_star_is_special(entry, other):
    assert named(entry).name_of(entry) == entry
    assert (named(entry).name_of(other) is not None) == (other == entry)
    assert (named(f"{entry}*").name_of(other) is not None) == other.startswith(entry)
    assert (named(f"*{entry}").name_of(other) is not None) == other.endswith(entry)


def test_a_tag_has_its_name_by_any_of_its_ids_and_before_any_pattern():
    tags = named(f"iBeacon:*, {TAG}, Trolley 12 = {TAG.upper()}, phone={KEY}")
    assert tags.name_of(f"iBeacon:{UUID}-1-2", "00005e00530a") == "Trolley 12"
    assert tags.name_of(f"iBeacon:{UUID}-1-2", PHONE) == f"iBeacon:{UUID}-1-2"
    assert tags.name_of(KEY, PHONE) == "phone"
    assert [*map(tags.own_id, ["00-00-5E-00-53-0A", PHONE.upper(), "x"])] == [
        "Trolley 12",
        PHONE,
        "x",
    ]


def test_a_phones_key_is_neither_an_id_nor_shown():
    assert "5e5e" not in named("irk:*").name_of(KEY) == named(KEY).name_of(KEY)
    assert "5e5e" not in str(in_force(Settings(tags=KEY)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_may_be_typed_loosely_and_a_wrong_change_is_not_taken_up(encoding, tmp_path):
    text = f'# Ward 4\r\n\r\n "Wägen" = {TAG}\t# blue\r\ntag#1, tag#2\r\n'
    (path := tmp_path / "tags").write_bytes(text.encode(encoding))
    tags = NamedTags(Settings(tags="own", tags_file=path))
    assert [*map(tags.name_of, [TAG, "tag#2", "own", "blue"])] == ["Wägen", "tag#2", "own", None]
    path.write_text("a=")
    tags.reload()
    assert (tags.name_of(TAG), "line 1" in tags.advice) == ("Wägen", True)
    path.write_text(PHONE)
    tags.reload()
    assert (tags.name_of(TAG), tags.name_of(PHONE), tags.advice) == (None, PHONE, None)


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (f"a, ={KEY}", "entry 2, is not an id"),
        ("cart=tag-*", "one name to a pattern"),
        (f"{TAG}=cart", "write NAME=ID"),
        (f"{KEY}=phone", "write NAME=ID"),
        (f"a={KEY},b={KEY}", "second name"),
        ("x" * 257, "256 characters"),
    ],
)
def test_a_wrong_entry_is_refused_without_being_quoted(entries, words):
    with pytest.raises(InputError, match=words) as raised:
        named(entries)
    assert "5e" not in str(raised.value)
