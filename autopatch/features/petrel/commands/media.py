"""ffmpeg, ffprobe, sox and soxi: which of their arguments are read, and which are written."""

import glob
import os
import re

from autopatch.base import originals
from autopatch.features.petrel.commands import playlists
from autopatch.features.petrel.commands.arguments import operands, scan
from autopatch.features.petrel.commands.call import Call
from autopatch.storage.errors import ignoring, means_absent
from autopatch.storage.location import locate, locate_url

# Every other option of ffmpeg and ffprobe takes a value. Each of these can also be negated, as in `-nostdin`.
_SWITCH = re.compile(
    r"""-(no)?(accurate_seek|an|auto_conversion_filters|autorotate|autoscale|benchmark(_all)?|bitexact|byte_binary_prefix
    |copy_unknown|copyinkf|copyts|count_(frames|packets)|debug_ts|deinterlace|display_[hv]flip|dn|dump|find_stream_info
    |fix_sub_duration(_heartbeat)?|force_fps|hex|hide_banner|ignore_unknown|intra|n|prefix|pretty|print_graphs|private
    |psnr|qphist|re|recast_media|report|sexagesimal|shortest|show_(?!entries|data_hash|format_entry|log|optional)\w+|sn
    |start_at_zero|stats|stdin|unit|vn|vstats|xerror|y|analyze_frames)(:.*)?""",
    re.VERBOSE,
)
_READ = ("-attach", "-filter_complex_script", "-filter_script", "-hls_key_info_file")
_WRITTEN = ("-hls_segment_filename", "-o", "-progress", "-sdp_file", "-segment_list", "-vstats_file")
_NUMBER = re.compile(r"%\d*d")
_PROTOCOL = re.compile(r"-$|(pipe|fd|data|async|cache|crypto|subfile|tee|md5|unix)[:,]|\w+://")

_SOX_VALUED = (
    *("add-comment", "bits", "buffer", "channels", "combine", "comment", "comment-file", "compression", "volume"),
    *("effects-file", "encoding", "endian", "input-buffer", "plot", "rate", "replay-gain", "temp", "type"),
)
_SOX_EFFECT = re.compile(
    r"""allpass|band(pass|reject)?|bass|bend|biquad|channels|chorus|m?compand|contrast|dcshift|deemph|delay|dither|divide
    |(down|up)sample|earwax|echos?|equalizer|fade|fir(fit)?|flanger|gain|(high|low)pass|hilbert|ladspa|loudness|newfile
    |noise(prof|red)|norm|oops|overdrive|pad|phaser|pitch|rate|remix|repeat|restart|reverb|reverse|riaa|silence|sinc
    |spectrogram|speed|splice|stats?|stretch|swap|synth|tempo|treble|tremolo|trim|vad|vol""",
    re.VERBOSE,
)


def ffmpeg(call: Call) -> int:
    return call.run(_staged(call, probes=False), prints_names=False)


def ffprobe(call: Call) -> int:
    return call.run(_staged(call, probes=True))


def _staged(call: Call, *, probes: bool) -> list[str]:
    """Options hold for the next file. One that follows no option is ffmpeg's output, or ffprobe's input."""
    result: list[str] = []
    options: dict[str, str] = {}
    inputs: dict[str, int] = {}  # where each stands in the result
    words = iter(call.arguments)
    for word in words:
        if word in ("0", "1") and result[-1:] in (["-autorotate"], ["-autoscale"]):  # they once took a value
            result.append(word)
        elif word == "-i" or (probes and not word.startswith("-")):
            result += _input(call, name := next(words, "") if word == "-i" else word, options)
            inputs[name] = len(result) - 1
            options = {}
        elif word == "-" or not word.startswith("-"):
            if word in inputs and (same := _remote_path(word)) and os.path.isfile(same):
                result[inputs[word]] = call.stage.editable(same)  # one copy for both, so that ffmpeg can refuse
            result.append(word if options.get("-f") in ("null", "tee") else _output(call, word))
            options = {}
        elif _SWITCH.fullmatch(word) or (value := next(words, None)) is None:
            result.append(word)
        else:
            options[word] = value
            if word.partition(":")[0] in _READ or word.startswith("-/"):
                value = call.stage.input(value)
            elif word == "-passlogfile":  # the second pass reads what the first has written
                for path in glob.glob(glob.escape(value) + "-*") if locate(value) else ():
                    call.stage.editable(path)
                value = _output(call, value)
            elif word in _WRITTEN:
                value = _output(call, value)
            result += [word, value]
    return result


def _remote_path(name: str) -> str | None:
    path = name.removeprefix("file:")
    return path if locate_url(path) or (not _PROTOCOL.match(path) and locate(path)) else None


def _output(call: Call, name: str) -> str:
    appends = any("append_list" in word for word in call.arguments)  # to an HLS playlist
    return (call.stage.editable if appends else call.stage.output)(path) if (path := _remote_path(name)) else name


def _input(call: Call, name: str, options: dict[str, str]) -> list[str]:
    if options.get("-f") == "lavfi":
        return ["-i", name]
    if name.startswith("concat:"):
        return ["-i", "concat:" + "|".join(map(call.stage.input, name.removeprefix("concat:").split("|")))]
    path = _remote_path(name)
    if options.get("-f") == "concat" and (os.path.isfile(path) if path else playlists.names_a_location(name)):
        return ["-safe", "0", "-i", _playlist(call, path or name)]
    return ["-i", call.stage.input(path, *_frames(path, options)) if path else name]


def _playlist(call: Call, path: str) -> str:
    local = f"{call.stage.root}/{os.urandom(4).hex()}.txt"
    with originals.open(local, "wb") as file:
        file.write(playlists.rewritten(path, call.stage.input))
    call.stage.spellings[os.fsencode(local)] = os.fsencode(path)
    return local


def _frames(path: str, options: dict[str, str]) -> list[str]:
    """The files that a pattern such as `%04d.png` may stand for."""
    if options.get("-pattern_type") == "glob":
        return glob.glob(path)
    folder, name = os.path.split(path)
    if _NUMBER.search(name):
        numbered = re.compile(r"\d+".join(re.escape(part.replace("%%", "%")) for part in _NUMBER.split(name)))
        with ignoring(means_absent):
            return [os.path.join(folder, each) for each in os.listdir(folder or ".") if numbered.fullmatch(each)]
    return []


def sox(call: Call) -> int:
    """The last file before the effects is the output."""
    words = call.arguments
    if words[:1] in (["--i"], ["--info"]):
        return soxi(call)
    files, effects = [], len(words)
    for each in scan([re.sub(r"^-V\d$", "-V", word) for word in words], "bcCertv", _SOX_VALUED):
        if not each.option and _SOX_EFFECT.fullmatch(each.value):
            effects = each.at
            break
        if each.option in ("", "-n", "--null", "-p", "--sox-pipe", "-d", "--default-device"):
            files.append(each)
    for each in operands(files):
        if not each.value.startswith("|") and _remote_path(each.value):
            each.replace(words, (call.stage.output if each is files[-1] else call.stage.input)(each.value))
    for at in range(effects, len(words) - 1):
        if words[at] in ("noisered", "noiseprof", "-o") and not _SOX_EFFECT.fullmatch(path := words[at + 1]):
            words[at + 1] = call.stage.input(path) if words[at] == "noisered" else _output(call, path)
    return call.run(words, prints_names=False)


def soxi(call: Call) -> int:
    words = call.arguments
    for each in operands(list(scan(words))):
        each.replace(words, call.stage.input(each.value))
    return call.run(words)
