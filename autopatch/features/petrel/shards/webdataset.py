import copy
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from autopatch.base import log
from autopatch.engine.patch import Condition, Function, patch, setup
from autopatch.storage import fs
from autopatch.storage.ahead import planning
from autopatch.storage.ahead.runs import Announced
from autopatch.storage.cache import reader
from autopatch.storage.errors import means_absent, with_note
from autopatch.storage.location import locate_bucket

Handler = Callable[[Exception], Any]
_SHARDS_AHEAD = 8
# Stages that only list shards. They draw on no generator of random numbers but their own.
_LISTING_STAGES = (
    *("SimpleShardList", "ResampledShards", "ResampledShardList"),
    *("split_by_node", "split_by_worker", "single_node_only", "_shuffle", "detshuffle"),
)
_MOST_MISSES = 100  # before the first shard that exists. A resampled list has no end.


@setup("webdataset.gopen")
def webdataset_scheme() -> Iterator[None]:
    """Let webdataset stream shards from a bucket, and write them there.

    Why: it has no handler for `s3`, runs gsutil for `gs`, and takes a cluster's name for a scheme.
    """
    schemes = sys.modules["webdataset.gopen"].gopen_schemes

    def open_url(own: Function, url: str, mode: str = "rb", *args: Any, **kwargs: Any) -> Any:
        location = locate_bucket(url)
        return fs.files.open_file(location, mode) if location else own(url, mode, *args, **kwargs)

    ours = {name: partial(open_url, schemes[name]) for name in ("__default__", "gs") if name in schemes}
    schemes.update(ours)
    yield
    schemes.update({name: each.args[0] for name, each in ours.items() if schemes.get(name) is each})


def _is_remote(url: Any) -> bool:
    return not str(url).startswith("pipe:") and bool(locate_bucket(url))


def _reraise(cause: Exception) -> bool:
    raise cause


class _Pass:
    """One pass over a list of shards. The program's handler may skip some that are missing, but not all of them."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._url: Any = None
        self._misses: list[OSError] = []
        self._has_opened = False

    def urls(self, sources: Iterable[Any]) -> Iterator[Any]:
        for source in sources:
            self._url = source.get("url") if isinstance(source, dict) else source
            yield source

    def handle(self, cause: Exception) -> Any:
        if not (isinstance(cause, OSError) and _is_remote(self._url)):
            return self._handler(cause)
        if not means_absent(cause):
            raise cause
        goes_on = self._handler(cause)
        log.warning(f"skipping the shard {self._url}: {cause.strerror}")
        if not self._has_opened:
            self._misses.append(cause)
            if len(self._misses) >= _MOST_MISSES:
                self._refuse_if_empty()
        return goes_on

    def streams(self, opened: Iterable[Any]) -> Iterator[Any]:
        for stream in opened:
            self._has_opened = True
            yield stream
        self._refuse_if_empty()

    def _refuse_if_empty(self) -> None:
        if self._misses and not self._has_opened:
            raise with_note(self._misses[0], "no other shard was found either") from None


@patch("webdataset.tariterators:url_opener")
def webdataset_open_shards(original: Function, /, data: Any, handler: Handler = _reraise, **kw: Any) -> Any:
    """Raise on an outage, and if no shard exists, whatever the handler says.

    Why: handlers that skip bad samples would skip every shard, and the run would end without a step.
    """
    one = _Pass(handler)
    return one.streams(original(one.urls(data), one.handle, **kw))


def _lacks(name: str) -> Condition:
    return lambda: None if hasattr(sys.modules["webdataset.cache"], name) else f"this version has no {name}"


@patch("webdataset.cache:cached_url_opener", unless=_lacks("cached_url_opener"))
def webdataset_older_cache(original: Function, /, data: Any, handler: Handler = _reraise, **kwargs: Any) -> Any:
    """Do the same with `cache_dir` in older versions, and take remote shards for valid.

    Why: it runs the program `file` on a shard, which cannot open a location, and then deletes the shard as invalid.
    """
    is_valid = kwargs.pop("validator", sys.modules["webdataset.cache"].check_tar_format)
    one = _Pass(handler)
    opened = original(one.urls(data), one.handle, validator=lambda path: _is_remote(path) or is_valid(path), **kwargs)
    return one.streams(opened)


@patch("webdataset.cache:StreamingOpen.__call__", "webdataset.cache:FileCache.__call__", unless=_lacks("FileCache"))
def webdataset_dataset_shards(original: Function, self: Any, /, urls: Any) -> Any:
    """Do the same for `WebDataset`.

    Why: it has openers of its own.
    """
    one, opener = _Pass(self.handler), copy.copy(self)
    opener.handler = one.handle
    return one.streams(original(opener, one.urls(urls)))


@patch("webdataset.cache:FileCache.get_file", unless=_lacks("FileCache"))
def webdataset_cache_dir(original: Function, self: Any, /, url: Any) -> Any:
    """Keep remote shards out of `cache_dir`, as local ones are. Our own cache holds them.

    Why: it goes by a shard's base name alone, so it would serve a stale shard, or another folder's.
    """
    return url if _is_remote(url) else original(self, url)


@patch(
    "webdataset.tariterators:tar_file_expander",
    aliases=["webdataset.compat:tar_file_expander", "webdataset.cache:tar_file_expander"],
)
def webdataset_read_shards(
    original: Function, /, data: Any, handler: Handler = _reraise, *args: Any, **kwargs: Any
) -> Any:
    """Raise when a download fails in the middle of a shard, whatever the handler says.

    Why: the rest of the shard would be skipped as a bad sample.
    """

    def handle(cause: Exception) -> Any:
        for each in (cause, cause.__context__):  # older versions fail while they add the shard's name to the error
            if isinstance(each, OSError) and _is_remote(each.filename):
                raise each
        return handler(cause)

    return original(data, handle, *args, **kwargs)


@patch("webdataset.pipeline:DataPipeline.invoke")
def webdataset_read_ahead(original: Function, self: Any, /, f: Any, *args: Any, **kwargs: Any) -> Any:
    """Fetch the next shards while one is being read, if webdataset's own stages choose them.

    Why: unpatched, each shard starts with a wait.
    """
    first_other = next((stage for stage in self.pipeline if not _only_lists(stage)), None)
    if f is first_other and len(args) == 1 and f is not self.pipeline[0]:
        args = (_announcing(iter(args[0])),)
    return original(self, f, *args, **kwargs)


def _only_lists(stage: Any) -> bool:
    """Then nobody can tell that it runs a few shards early."""
    if type(stage).__name__ == "FilterFunction":
        if len(stage.args) > 2 or stage.kw.get("rng"):
            return False
        stage = stage.f
    owner = stage if hasattr(stage, "__name__") else type(stage)
    return type(stage) is list or (owner.__module__.startswith("webdataset.") and owner.__name__ in _LISTING_STAGES)


def _announcing(sources: Iterator[Any]) -> Iterator[Any]:
    plan, drawn = Announced(), deque[Any]()
    while True:
        for source in islice(sources, _SHARDS_AHEAD - len(drawn)):
            drawn.append(source)
            url = source.get("url") if type(source) is dict else source
            if type(url) is str and _is_remote(url) and (location := locate_bucket(url)):
                reader.is_read_whole[location.suffix] = True
                planning.announce(plan, location)
        if not drawn:
            return
        yield drawn.popleft()
