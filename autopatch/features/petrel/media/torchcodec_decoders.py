from typing import Any

from autopatch.engine.patch import Function, patch
from autopatch.features.petrel.native import locate_unless_url, stream_or_missing


@patch(
    "torchcodec.decoders._decoder_utils:create_decoder",
    aliases=["torchcodec.decoders._audio_decoder:create_decoder", "torchcodec.decoders._video_decoder:create_decoder"],
)
def torchcodec_decoder(original: Function, /, *, source: Any, **kwargs: Any) -> Any:
    """Let torchcodec's decoders, and so `torchaudio.load`, read remote files. They fetch only what they read.

    Why: FFmpeg opens the path.
    """
    location = None if isinstance(source, bytes) else locate_unless_url(source)  # bytes are the content
    return original(source=stream_or_missing(location) if location else source, **kwargs)
