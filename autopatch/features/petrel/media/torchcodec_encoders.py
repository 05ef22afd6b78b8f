"""`torchaudio.save` uses the audio encoder."""

from autopatch.features.petrel.table import staged

PATCHES = [
    staged(
        "torchcodec.encoders:AudioEncoder.to_file",
        writes="dest",
        at=1,
        aliases=["torchcodec.encoders:VideoEncoder.to_file"],
    )
]
