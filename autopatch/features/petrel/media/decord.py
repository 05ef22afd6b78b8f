"""The readers keep their files open, so the cache may drop them meanwhile. `AVReader` uses the first two."""

from autopatch.features.petrel.table import staged

PATCHES = [
    staged("decord.video_reader:VideoReader.__init__", reads="uri", at=1, takes_urls=True),
    staged("decord:AudioReader.__init__", reads="uri", at=1, takes_urls=True),
    staged("decord.video_loader:VideoLoader.__init__", reads="uris", at=1, takes_urls=True),
]
