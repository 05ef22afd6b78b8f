"""Hard-coded folders for output and data."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from autopatch.cli.scan.findings import Finding, Role
from autopatch.cli.scan.paths import UNKNOWN, folder_of, spell
from autopatch.cli.scan.source import Source
from autopatch.cli.scan.syntax import argument, defaults, dotted, keyword, last_name, string

# Functions that take a path, with its position
_WRITE_FOLDER = {"makedirs", "mkdir", "SummaryWriter", "save_pretrained", "save_to_disk", "save_model", "save_state"}
_WRITE_FOLDER |= {"TrainingArguments", "TensorBoardLogger", "CSVLogger"}
_WRITE_FILE = {"save": 0, "savez": 0, "savez_compressed": 0, "savetxt": 0, "savefig": 0, "imwrite": 0, "tofile": 0}
_WRITE_FILE |= {"to_csv": 0, "to_parquet": 0, "FileHandler": 0, "save_file": 1, "save_image": 1}
_READ = {"load", "loadtxt", "memmap", "load_file", "safe_open", "load_from_disk", "read_csv", "read_parquet", "imread"}
_READ |= {"read_json", "glob", "iglob", "listdir", "ImageFolder", "DatasetFolder"}
_DATASET = re.compile(r"(^|\.)(datasets|dsets?)\.[A-Z]|MNIST$|CIFAR10+$")
_OPTIONS = ("add_argument", "add_option", "option", "DEFINE_string")
# One of these is on the line of every use.
_HINTS = (
    *("dir", "path", "folder", "root", "data", "dset", "out_", "outf", "ckpt", "checkpoint", "resume", "_file"),
    *("output =", "output=", "output:", "save", "load", "open(", "read_", "imread", "imwrite", "writer(", "logger("),
    *("tofile", "filehandler", "glob(", "memmap", "to_csv", "to_parquet", "mnist", "cifar", "arguments("),
    *("add_argument", "option(", "define_string", "./", "/mnt/", "/home/", "/scratch/"),
)

_FOLDER_NAME = re.compile(
    r"(^|[_-]|out|output|log|data|save|work|ckpt|model|train|val)(dir|directory|folder|root)$|outf$"
)
_PATH_NAME = re.compile(r"(path|_file|(^|[_-])(data|dataset|out|output|save|ckpt|checkpoint|resume)|^--project)$")
_ROLES: dict[Role, re.Pattern[str]] = {
    "output": re.compile(
        r"\b(out(puts?|f)?|sav(e|ed|ing)|ckpts?|checkpoints?|log(s|ging)?|results?|runs?|exps?|experiments?|snapshots?"
        r"|work|tensorboard|tb|dump|dest(ination)?|dst)(dirs?|path|root)?\b"
    ),
    "data": re.compile(
        r"\b(data(sets?)?|train(ing)?|val(id(ation)?)?|corpus|images?|imgs?|ann(o|otations?)?|weights|pretrained"
        r"|models?|tokenizer|resume)(dirs?|path|root)?\b"
    ),
}
_NOT_THE_PROGRAM = re.compile(r"(^|/)(tests?|testing|docs?)/|(^|/)(test_[^/]*|[^/]*_test|conftest|setup)\.py$")
_SYSTEM = re.compile(r"/(dev|proc|sys|etc|usr|bin|lib\d*|run|tmp|var/(tmp|run|log|lib))(/|$)|[~.]/\.|[/~]$")
_NO_PATH = re.compile(
    r"://|[\n<>|\\]|^[A-Za-z]:|^-|(^|/)path/to(/|$)|^(none|null|auto)$|[.,:] |( .*){3}", re.IGNORECASE
)
_ON_A_CLUSTER = re.compile(r"/(mnt|home|scratch|data\w*)(/|$)")
_ANCHORED = re.compile(rf"\.\.?/\w|{_ON_A_CLUSTER.pattern}\w")
_URL_NAME = re.compile(r"route|url|uri|endpoint|prefix", re.IGNORECASE)
_ROUTES = ("route", "get", "post", "put", "delete", "startswith", "endswith", "replace", "split")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")  # as in meta-llama/Llama-2-7b


class _Use(NamedTuple):
    value: ast.expr
    name: str = ""  # of the variable, the parameter or the option
    role: Role | None = None  # where a call shows it
    names_folder: bool = False


def find(source: Source) -> Iterator[Finding]:
    """Each folder once, where the file first names it."""
    if _NOT_THE_PROGRAM.search(source.file):
        return
    nodes = list(source.near(_HINTS))
    uses = [use for node in nodes for use in _uses(node)]
    judged = [(use, finding) for use in uses if (finding := _judge(source, use))]
    lines = {line for use, _ in judged for line in range(use.value.lineno, (use.value.end_lineno or 0) + 1)}
    constants = [node for node in nodes if isinstance(node, ast.Constant) and node.lineno not in lines]
    literals = [_Use(node) for node in constants if _is_whole_path(source, node)]
    judged += [(use, finding) for use in literals if (finding := _judge(source, use))]
    found: dict[str, Finding] = {}
    for use, finding in sorted(judged, key=lambda each: each[0].value.lineno):
        first = found.setdefault(finding.subject, finding)
        if use.role == "output":
            found[finding.subject] = first._replace(role="output")
    yield from found.values()


def _is_whole_path(source: Source, node: ast.Constant) -> bool:
    """A string that looks like a path wherever it stands, and is not the end of a longer one."""
    if not _ANCHORED.match(string(node) or ""):
        return False
    parent = source.parent(node)
    if isinstance(parent, ast.Call):
        return parent.args[:1] == [node] and last_name(parent.func) not in _ROUTES
    if isinstance(parent, ast.Dict):
        return node in parent.values
    if isinstance(parent, ast.Assign):
        return not _URL_NAME.search(last_name(parent.targets[0]))
    return isinstance(parent, ast.IfExp | ast.BoolOp | ast.List | ast.Tuple | ast.keyword)


def _uses(node: ast.AST) -> Iterator[_Use]:
    match node:
        case ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
            key = string(target.slice) if isinstance(target, ast.Subscript) else None
            if not _is_key(last_name(target), value):
                yield from _named(key or last_name(target), value)
        case ast.keyword(arg=str(name), value=value):
            yield from _named(name, value)
        case ast.arguments():
            for name, value in defaults(node):
                yield from _named(name, value)
        case ast.Dict(keys=keys, values=values):
            for each, value in zip(keys, values, strict=True):
                if "_" in (name := string(each) or ""):  # not "data" or "output", which are keys of anything
                    yield from _named(name, value)
        case ast.Call(func=function) if last_name(function) in _OPTIONS:
            yield from _option(node)
        case ast.Call():
            yield from _call(node)


def _is_key(name: str, value: ast.expr) -> bool:
    """As in `LOG_DIR = "log_dir"`, a key of a configuration or the name of an environment variable."""
    text = string(value) or ""
    return name.isupper() and bool(re.fullmatch(r"\w+_(dir|path|root)", text, re.IGNORECASE))


def _named(name: str, value: ast.expr, names_folder: bool = False) -> Iterator[_Use]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\w)-", "_", name).lower()
    if names_folder or _FOLDER_NAME.search(name):
        yield _Use(value, name, names_folder=True)
    elif _PATH_NAME.search(name):
        yield _Use(value, name)


def _option(call: ast.Call) -> Iterator[_Use]:
    is_absl = last_name(call.func) == "DEFINE_string"
    default = argument(call, 1, "default") if is_absl else keyword(call, "default")
    flags = [string(each) or "" for each in (call.args[:1] if is_absl else call.args)]
    if default and flags:
        yield from _named(max(flags, key=len), default, string(keyword(call, "metavar")) in ("DIR", "FOLDER"))


def _call(call: ast.Call) -> Iterator[_Use]:
    name, paths = last_name(call.func), call.args
    if name == "mkdir" and isinstance(call.func, ast.Attribute) and not paths:
        paths = [call.func.value]
    if name in _WRITE_FOLDER:
        yield from (_Use(path, role="output", names_folder=True) for path in paths[:1])
    elif name in _WRITE_FILE:
        position = 1 if dotted(call.func) == "torch.save" else _WRITE_FILE[name]
        yield from (_Use(path, role="output") for path in paths[position : position + 1])
    elif name == "open":
        writes = set(string(argument(call, 1, "mode")) or "") & set("wax")
        yield from (_Use(path, role="output" if writes else None) for path in paths[:1])
    elif name in _READ:
        yield from (_Use(path) for path in paths[:1])
    elif _DATASET.search(dotted(call.func)) and (root := argument(call, 0, "root")):
        text = string(root)
        if text is None or "/" in text or _role(text) or not dotted(call.func).startswith("datasets."):
            yield _Use(root, role="data", names_folder=True)  # and not the `datasets.Value("string")` of Hugging Face


def _judge(source: Source, use: _Use) -> Finding | None:
    path = re.sub(r"[*?{$]", UNKNOWN, spell(source, use.value))  # patterns and templates
    folder = folder_of(path, use.names_folder) if _is_path(path, use) else None
    if not folder or _SYSTEM.match(folder):
        return None
    role = use.role or _role(use.name) or _role(folder) or ("data" if _ON_A_CLUSTER.match(folder) else None)
    # The repository's own top is of interest only where output lands in it.
    if not role or (not folder.strip("./") and (role == "data" or _starts_from_file(use.value))):
        return None
    return source.finding("folder", "ok", use.value.lineno, folder, "")._replace(role=role)


def _is_path(text: str, use: _Use) -> bool:
    if _NO_PATH.search(text):
        return False
    if use.names_folder:
        return True
    if "/" not in text:  # a word, such as the value of `dataset`, or a file in the working directory
        if "." in text:
            return (use.role or _role(use.name)) == "output" and "." not in (text[0], text[-1])
        return " " not in text and bool(_role(text)) and (use.name.endswith("path") or use.name.startswith("--"))
    return bool(use.role or not _HUB_NAME.fullmatch(text) or _role(re.split("[/-]", text)[0]))


def _starts_from_file(value: ast.expr) -> bool:
    return any(last_name(each) == "__file__" for each in ast.walk(value))


def _role(text: str) -> Role | None:
    text = re.sub(r"[_\d]", " ", text.lower())
    return next((role for role, pattern in _ROLES.items() if pattern.search(text)), None)
