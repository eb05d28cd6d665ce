"""An image file as a person sees it: upright, whole, and in 8-bit RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from l2d.core.errors import InputError
from l2d.core.files import StrPath

Colour = tuple[int, ...]

_BACKGROUNDS = (255, 0, 128)  # White, black and grey, in order of preference.
_ALIKE = 40  # Colours that differ by less, of 255, in every channel are hard to tell apart.
_UPRIGHT = "FLIP_LEFT_RIGHT ROTATE_180 FLIP_TOP_BOTTOM TRANSPOSE ROTATE_270 TRANSVERSE ROTATE_90"
_TURNS = dict(enumerate(_UPRIGHT.split(), 2))  # By EXIF's orientation.
_MOST_HIDDEN = 0.05
_ENOUGH_CONTRAST = 0.25


def read_image(path: StrPath, *, at_least: int | None = None) -> Image.Image:
    """An image file as a person sees it: upright, and on a background if it is transparent.

    path: the file.
    at_least: a large JPEG may then come smaller, which is faster, but with no side below this.

    Returns a Pillow image in 8-bit RGB.

    >>> l2d.read_image(example.parent / "figures/cost-by-reviews.png").mode
    'RGB'
    """
    with _opened(path, "Replace or remove it.", at_least) as image:
        return _in_rgb(image)


def read_whole(path: Path, size: tuple[int, int], margin: Colour) -> Image.Image:
    """The whole image in its own proportions, centred between margins in a width and height."""
    with _opened(path) as image:
        image = _in_rgb(image)
    scale = min(size[0] / image.width, size[1] / image.height)
    width, height = (max(1, round(side * scale)) for side in image.size)
    canvas = Image.new("RGB", size, margin)
    corner = ((size[0] - width) // 2, (size[1] - height) // 2)
    canvas.paste(image.resize((width, height), Image.Resampling.BICUBIC), corner)
    return canvas


def read_plain(path: Path) -> Image.Image:
    """Pillow's own conversion to RGB, which drops transparency and clips values above 255."""
    with _opened(path) as image:
        return image.convert("RGB")


@contextmanager
def _opened(
    path: StrPath, fix: str = "Replace it, or remove its row.", at_least: int | None = None
) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if at_least is not None:
                image.draft(None, (at_least, at_least))
            image.load()  # A TIFF turns itself here, and then drops its tag.
            # Pillow's own function also writes the other tags anew, and fails on a mistyped one.
            turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
            yield image if turn is None else image.transpose(Image.Transpose[turn])
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} does not open as an image ({error}). {fix}") from error


def _in_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _in_eight_bits(image)
    return _flattened(image) if image.has_transparency_data else image.convert("RGB")


def _flattened(image: Image.Image) -> Image.Image:
    """The image on the first background that hides little of it, or else on the best one."""
    image = image.convert("RGBA")
    pixels = np.asarray(image)
    opacity = pixels[..., 3]
    darkest, lightest = pixels[..., :3].min(2), pixels[..., :3].max(2)

    def hidden(shade: int) -> float:
        alike = (darkest >= max(0, shade - _ALIKE)) & (lightest <= min(255, shade + _ALIKE))
        return max(opacity[alike].sum() / max(1, opacity.sum()), _MOST_HIDDEN)

    background = Image.new("RGB", image.size, (min(_BACKGROUNDS, key=hidden),) * 3)
    background.paste(image, mask=image)
    return background


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """A 16-bit, 32-bit or float scan in grey. A pixel that is not a number is black."""
    values = np.asarray(image, np.float64)
    finite = values[np.isfinite(values)]
    white = 1 if image.mode == "F" else 65_535
    low, high = _window(finite, white) if finite.size else (0, white)
    levels = np.nan_to_num((values - low) / (high - low)).clip(0, 1)
    return Image.fromarray((255 * levels).round().astype(np.uint8))


def _window(values: np.ndarray, white: float) -> tuple[float, float]:
    """The values to show as black and white: the format's own, unless little would show."""
    least, low, high, most = np.percentile(values, [0, 0.5, 99.5, 100])
    spread = high - low
    if least == most or (spread >= _ENOUGH_CONTRAST * white and 0 <= low <= high <= white):
        return 0, white
    if spread == 0:
        return least, most
    # A few dead or hot pixels must not take all the contrast.
    return max(least, low - spread), min(most, high + spread)
