"""A folder of images as a video."""

from pathlib import Path

import numpy as np

from bayestrack._types import Image

_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}


def list_images(folder: Path) -> list[Path]:
    """The images in natural order: frame2 before frame10."""
    from natsort import natsorted, ns

    images = [path for path in folder.iterdir() if _is_image(path)]
    if not images:
        inner = next((path.parent for path in folder.glob("*/*") if _is_image(path)), None)
        mend = (
            f"did you mean {inner}?" if inner else "give a video, or a folder of JPEG or PNG files"
        )
        raise ValueError(f"the folder {folder} holds no images: {mend}")
    return natsorted(images, key=lambda path: path.stem, alg=ns.IGNORECASE)


def read_image(path: Path) -> Image:
    import PIL.Image
    import PIL.ImageOps

    try:
        with PIL.Image.open(path) as image:
            PIL.ImageOps.exif_transpose(image, in_place=True)
            if image.mode == "F":
                raise OSError("its pixels are floating-point, with no known range")
            if image.mode.startswith("I"):  # Pillow would clip 16-bit gray instead of scaling it
                gray = (np.asarray(image) >> 8).astype(np.uint8)
                return np.stack((gray, gray, gray), axis=-1)
            return np.array(image if image.mode == "RGB" else image.convert("RGB"))
    except (OSError, PIL.Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path} ({error}): replace or remove it") from None


def _is_image(path: Path) -> bool:
    # Hidden files include the "._0001.jpg" that macOS leaves beside each image.
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".") and path.is_file()
