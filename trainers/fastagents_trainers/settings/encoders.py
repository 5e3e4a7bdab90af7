"""Says which image encoder suits which size of image."""

from collections.abc import Sequence

from fastagents_trainers.settings import EncoderType

LEAST_SIDE = {"nature_cnn": 36, "simple": 20, "resnet": 15, "match3": 5, "fully_connected": 1}  # of an image


def image_encoder(sides: Sequence[int]) -> tuple[EncoderType, str]:
    """Chooses the one encoder that serves all of a behavior's images, and returns it with the reason."""
    least = min(sides)
    if least >= 20:
        return "simple", "resnet sees more and is much slower"
    if least >= 5 and max(sides) <= 20:  # match3 never shrinks an image, so a large one would give a huge layer
        return "match3", f"for small grids: simple needs 20 pixels a side, and one has {least}"
    if least >= 15:
        return "resnet", f"simple needs 20 pixels a side, and one has {least}"
    return "fully_connected", f"the others do not suit these sizes: one side has only {least} pixels"
