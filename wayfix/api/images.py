"""Checking a floor plan's image, and finding its kind and size."""

import io
import re
import warnings
from xml.etree import ElementTree as ET

from PIL import ExifTags, Image, UnidentifiedImageError

from stream_app.errors import InputError
from stream_app.registry.plans import image_id
from stream_app.registry.site_plan import PlanImage

IMAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cross-Origin-Resource-Policy": "same-origin",
}
"""So that an SVG file that is opened by itself runs no script, and no other site shows a plan."""
MAX_PIXELS = 120_000_000
"""An A0 sheet at 250 dpi. A phone's browser cannot draw much more."""
_SVG_ROOT = "{http://www.w3.org/2000/svg}svg"
"""Without its namespace, a browser does not draw it."""
_LENGTH = re.compile(r"\s*([\d.]+(?:e[-+]?\d+)?)\s*(|px|pt|pc|mm|cm|in)\s*", re.IGNORECASE)
_PIXELS_IN = {"": 1, "px": 1, "pt": 96 / 72, "pc": 16, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96}
_TURNED = range(5, 9)
"""The EXIF orientations that swap a photograph's width and height."""


def checked_image(content: bytes) -> PlanImage:
    """Raises InputError, whose words follow a name for the file."""
    if content.startswith(b"%PDF"):
        raise InputError("is a PDF: export the page as PNG or SVG, or take a screenshot of it")
    try:
        try:
            media_type, (width, height) = _raster(content)
        except UnidentifiedImageError:
            media_type, (width, height) = "image/svg+xml", _svg_size(content)
        fields = {"media_type": media_type, "width": width, "height": height}
        return PlanImage.model_validate(fields | {"id": image_id(content)})
    except Image.DecompressionBombError:
        raise InputError(f"is over the limit of {MAX_PIXELS // 10**6} million pixels") from None
    except (OSError, SyntaxError, ValueError, LookupError):
        raise InputError("is damaged, or is no PNG, JPEG, WebP or SVG image") from None


def _raster(content: bytes) -> tuple[str, tuple[float, float]]:
    with (
        warnings.catch_warnings(action="ignore"),
        Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "WEBP"]) as image,
    ):
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if image.format == "PNG":
            image.verify()  # By its checksums, which takes no memory.
            return "image/png", (width, height)
        image.draft(None, (1, 1))
        image.load()
        if image.format == "WEBP":
            return "image/webp", (width, height)
        is_turned = image.getexif().get(ExifTags.Base.Orientation) in _TURNED
        return "image/jpeg", (height, width) if is_turned else (width, height)


class _Root:
    """A parser's target that keeps only the first element, since a tree could fill the memory."""

    tag = ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self.tag:
            self.tag, self.attributes = tag, attributes


def _svg_size(content: bytes) -> tuple[float, float]:
    # Expat fetches nothing, and limits the growth of entities, which Illustrator's files use.
    parser = ET.XMLParser(target=(root := _Root()))  # noqa: S314
    parser.feed(content)
    parser.close()
    if root.tag != _SVG_ROOT:
        raise ValueError(root.tag)
    width = _LENGTH.fullmatch(root.attributes.get("width", ""))
    height = _LENGTH.fullmatch(root.attributes.get("height", ""))
    if width and height:
        return _pixels(width), _pixels(height)
    if "viewBox" not in root.attributes:
        raise InputError("has no size: give its svg element a viewBox")
    _, _, across, down = map(float, root.attributes["viewBox"].replace(",", " ").split())
    return across, down


def _pixels(length: re.Match[str]) -> float:
    return float(length[1]) * _PIXELS_IN[length[2].lower()]
