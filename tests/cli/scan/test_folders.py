import os
import subprocess

import pytest

from autopatch.storage import location, mapping


@pytest.mark.parametrize(
    ("code", "folder", "role"),
    [
        ("out_dir = 'out'", "./out", "output"),
        ("DATA_ROOT: str = '/mnt/sets/coco/'", "/mnt/sets/coco", "data"),
        ("name = 'books'\ndata_dir = os.path.join('data', name)", "./data/books", "data"),
        ("out_dir = Path('runs') / args.name / 'last'", "./runs", "output"),
        ("log_dir = Path.home() / 'logs'", "~/logs", "output"),
        ("data_dir = Path(__file__).resolve().parent / 'data'", "./data", "data"),
        ("data_dir = os.path.join(os.path.dirname(__file__), '..', 'sets')", "../sets", "data"),
        ("save_dir = os.environ.get('SAVE', 'saved')", "./saved", "output"),
        ("parser.add_argument(\n '-o',\n '--output-dir',\n default='exp',\n)", "./exp", "output"),
        ("parser.add_argument('--output', default='output')", "./output", "output"),
        ("parser.add_argument('data', metavar='DIR', default='imagenet')", "./imagenet", "data"),
        ("parser.add_argument('--project', default='runs/train')", "./runs/train", "output"),
        ("R = Path(__file__).parent\nR = Path(os.path.relpath(R, Path.cwd()))\nout_dir = R / 'out'", "./out", "output"),
        ("flags.DEFINE_string('workdir', 'work', '')", "./work", "output"),
        ("def main(a, *, ckpt_path=Path('weights/last.pt')): ...", "./weights", "output"),
        ("class A:\n output_dir: str = field(default='./results')", "./results", "output"),
        ("TrainingArguments(output_dir='tuned')", "./tuned", "output"),
        ("config = {'work_dir': 'work'}", "./work", "output"),
        ("torch.save(state, f'snap/{step}.pt')", "./snap", "output"),
        ("torch.save(state, 'snap/step-%d.pt' % step)", "./snap", "output"),
        ("np.save('snap/{}.npy'.format(step), a)", "./snap", "output"),
        ("where = 'snap'\nos.makedirs(where)", "./snap", "output"),
        ("Path('snap').mkdir(parents=True)", "./snap", "output"),
        ("open('snap/' + name, 'w')", "./snap", "output"),
        ("glob.glob('data/*/*.bin')", "./data", "data"),
        ("datasets.MNIST('../files', download=True)", "../files", "data"),
        ("prepare(args.to if args.to else './output/train')", "./output/train", "output"),
        ("shards = ['/scratch/me/a.tar']", "/scratch/me", "data"),
    ],
)
def test_folders_that_are_found(scan, code, folder, role):
    assert [(each.subject, each.role, each.mapped) for each in scan(code).findings] == [(folder, role, True)]


@pytest.mark.parametrize(
    "code",
    [
        "out_dir = args.out_dir; log_dir = ''; save_dir = None",
        "out_dir = os.path.join(base, 'out'); data_path = base + '/data/train'",
        "model_path = 'meta-llama/Llama-2-7b'; checkpoint = 'meta-models/small'",
        "data_dir = 'https://example.org/data'; out_dir = 's3://bucket/out'",
        "log_dir = '/tmp/logs'; open('/dev/null', 'w'); data_dir = '~/.cache/data'",
        "dataset = 'cifar10'; tickdir = 'out'; include_dir = 'include'; LOG_DIR = 'log_dir'",
        "parser.add_argument('--data-dir', help='such as ./data', default='/path/to/data')",
        "datasets.Value('string'); app.route('/data/runs')",
        "data_dir = data_dir\ndef f(): return open(data_dir)",
    ],
)
def test_what_is_no_hard_coded_folder(scan, code):
    assert scan(code).findings == []


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"train.py": "torch.save(state, 'last.pt')"}, "working directory"),
        ({"train.py": "out_dir = '../repo'"}, "working directory"),
        ({"train.py": "data_dir = 'data'", "data/loader.py": ""}, "would hide"),
        ({"train.py": "data_dir = 'data'", "data/a/train.txt": ""}, "would hide"),
        ({"train.py": "out_dir = 'a'; data_dir = 'a/b'", "a/b/train.txt": ""}, "would hide"),
        ({"train.py": "out_dir = f'/home/{user}/out'"}, "programs"),
        ({"train.py": "out_dir = 'out/lr=1,wd=2'"}, "cannot spell"),
        ({"train.py": r"out_dir = 'out\x1b\ud800'"}, "cannot spell"),
    ],
)
def test_folders_that_are_not_mapped(scan, files, reason):
    result = scan(files)
    assert {reason in each.detail for each in result.findings} == {True}
    assert result.command == "AUTOPATCH=npu,cpu,petrel python train.py"


def test_placeholders_and_earlier_output_do_not_stop_a_map(scan):
    files = {"data/README.md": "", "data/books/prepare.py": "", "out/last.pt": ""}
    result = scan(files | {"train.py": "data_dir = 'data'\nout_dir = 'out'", "tests/test_it.py": "out_dir = 'x'"})
    assert list(result.map) == ["./data", "./out"]
    assert [each.detail for each in result.findings] == [
        "data; mapped",
        "output; mapped, which hides the files that are there",
    ]


def test_a_shell_and_petrel_understand_the_line(scan, repository, monkeypatch):
    folders = ["out/a", "out/b", "data", "data/x", "../data", "/data", "~/runs", "my out", "r&d (é)#1"]
    line = scan("\n".join(f"os.makedirs({each!r})" for each in folders)).command
    shell = subprocess.run(["sh", "-c", f"python() {{ printenv AUTOPATCH_PETREL_MAP; }}; {line}"], capture_output=True)
    monkeypatch.setenv("AUTOPATCH_PETREL_MAP", shell.stdout.decode())
    monkeypatch.chdir(repository)
    try:
        mapping.load()
        keys = [location.locate(f"{os.path.expanduser(each)}/file").key for each in folders]
        assert len(location.mounts) == 7
    finally:
        location.mounts.clear()
    assert keys[:2] == ["repo/out/a/file", "repo/out/b/file"] and len(set(keys)) == len(folders)


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"a.py": "import triton"}, "AUTOPATCH=npu,cpu,cuda-libs,petrel python a.py"),
        ({"a.py": "try: import triton\nexcept: pass", "main.py": ""}, "AUTOPATCH=npu,cpu,petrel python main.py"),
        ({"tools/train_it now.py": "", "a.py": ""}, "AUTOPATCH=npu,cpu,petrel python 'tools/train_it now.py'"),
        ({}, "AUTOPATCH=npu,cpu,petrel python SCRIPT.py"),
    ],
)
def test_features_and_script(scan, files, line):
    assert scan(files).command == line
