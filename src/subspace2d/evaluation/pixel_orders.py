"""The pixel orders and the reshapings of Wang et al. (2022), sections 3.6, 4.4 and 4.5."""

import numpy as np

VARIANTS = (
    "original",
    "rotated",
    "upside down",
    "mirrored",
    "halves swapped",
    "shuffled",
    "shuffled again",
)
FILLS = ("nearest", "mean", "random")


def shuffled(images: np.ndarray, number: int, seed: int) -> np.ndarray:
    """Every image under the same random permutation, one for each ``number``; 0 is none."""
    if number == 0:
        return images
    n, height, width = images.shape[:3]
    order = np.random.default_rng([seed, number]).permutation(height * width)
    return images.reshape(n, height * width, -1)[:, order].reshape(images.shape)


def reordered(images: np.ndarray, variant: int, seed: int) -> np.ndarray:
    """The images in one of the `VARIANTS`."""
    if variant == 4:
        return np.roll(images, images.shape[1] // 2, axis=1)
    if variant >= 5:
        return shuffled(images, variant - 4, seed)
    return np.ascontiguousarray(np.flip(images, ((), (1, 2), 1, 2)[variant]))


def exact_heights(size: int) -> list[int]:
    """The heights up to the square root that leave no blanks."""
    return [height for height in range(1, int(size**0.5) + 1) if size % height == 0]


def reshaped(images: np.ndarray, height: int, fill: str, seed: int) -> np.ndarray:
    """The pixels, read column by column, written column by column at another height.

    Blanks end the last column. "nearest" gives each the nearest pixel of the new image, which is
    the one to its left; "mean" the mean of its image; "random" a pixel from a random place, the
    same in every image.
    """
    n, channels = len(images), images.shape[3:]
    pixels = images.swapaxes(1, 2).reshape(n, -1, *channels)
    size = pixels.shape[1]
    if n_blanks := -size % height:
        if fill == "mean":
            blanks = pixels.mean(axis=1, keepdims=True).repeat(n_blanks, axis=1)
        elif fill == "random":
            blanks = pixels[:, np.random.default_rng([seed, 0, height]).choice(size, n_blanks)]
        else:
            blanks = pixels[:, size - height : size - height + n_blanks]
        pixels = np.concatenate([pixels, blanks], axis=1)
    return np.ascontiguousarray(pixels.reshape(n, -1, height, *channels).swapaxes(1, 2))
