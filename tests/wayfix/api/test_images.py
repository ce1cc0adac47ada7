import io

import pytest
from PIL import ExifTags, Image

from stream_app.errors import InputError
from wayfix.api.images import checked_image


def saved(kind, size=(60, 40), mode="RGB", **options):
    Image.new(mode, size).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def svg(attributes, before=""):
    return f'{before}<svg xmlns="http://www.w3.org/2000/svg" {attributes}><g/></svg>'


def turned_photograph():
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    return saved("JPEG", (40, 60), exif=exif)


def nested_entities():
    entities = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(9))
    return svg('viewBox="0 0 1 1" id="&e9;"', f'<!DOCTYPE svg [<!ENTITY e0 "ha">{entities}]>')


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (saved("PNG"), "png"),
        (saved("JPEG"), "jpeg"),
        (saved("WEBP"), "webp"),
        (turned_photograph(), "jpeg"),
        (svg('viewBox="5,5 60 40"').encode(), "svg+xml"),
        (svg('width="45pt" height="40px" viewBox="0 0 9 9"').encode(), "svg+xml"),
        (svg('width="100%" height="100%" viewBox="0 0 60 40"').encode("utf-8-sig"), "svg+xml"),
        (svg('width="60" height="40"').encode("utf-16"), "svg+xml"),
        (svg('viewBox="&b;"', '<!DOCTYPE svg [<!ENTITY b "0 0 60 40">]>').encode(), "svg+xml"),
    ],
    ids=range(9),
)
def test_an_image_has_the_kind_and_size_that_a_browser_sees(content, kind):
    image = checked_image(content)
    assert (image.media_type, image.width, image.height) == (f"image/{kind}", 60, 40)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no PNG"),
        (b"%PDF-1.7", "is a PDF"),
        (b"<html><script>alert(1)</script></html>", "no PNG"),
        (saved("GIF"), "no PNG"),
        (saved("PNG")[:-20], "damaged"),
        (saved("JPEG", (600, 400))[:-2000], "damaged"),
        (saved("PNG", (12_000, 11_000), "1"), "over the limit of 120 million"),
        (svg("").encode(), "has no size"),
        (svg('viewBox="0 0 nan 0"').encode(), "damaged"),
        (nested_entities().encode(), "damaged"),
    ],
    ids=range(10),
)
def test_other_files_are_refused_with_the_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        checked_image(content)
