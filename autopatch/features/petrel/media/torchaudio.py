"""The backends of the versions that do not use torchcodec. The third backend is soundfile."""

from autopatch.features.petrel.table import staged

PATCHES = [
    staged("torchaudio._backend.ffmpeg:FFmpegBackend.info", reads="uri", takes_urls=True),
    staged("torchaudio._backend.ffmpeg:FFmpegBackend.load", reads="uri", takes_urls=True),
    staged("torchaudio._backend.ffmpeg:FFmpegBackend.save", writes="uri"),
    staged("torchaudio._backend.sox:SoXBackend.info", reads="uri"),
    staged("torchaudio._backend.sox:SoXBackend.load", reads="uri"),
    staged("torchaudio._backend.sox:SoXBackend.save", writes="uri"),
]
