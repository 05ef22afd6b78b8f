"""`autopatch.staged`, as a plug-in uses it."""

import pytest

import autopatch

LIBRARY = """
    import ctypes, os

    libc = ctypes.CDLL(None)

    def system(*words):
        if libc.system(" ".join(map(os.fspath, words)).encode()):
            raise RuntimeError(f"failed: {words}")

    def show(paths):
        system("cat", *([paths] if isinstance(paths, str | os.PathLike) else paths))

    def show_all(folder):
        system("cd", folder, "&& cat *")

    def append(text, path):
        system("echo", text, ">>", path)

    class Clip:
        def save(self, path, status="0"):
            system("echo clip | tee", path, ">", f"{path}.index; exit", status)
"""
PLUG_IN = '''
    """Lets soundlib use a bucket."""
    from autopatch import staged

    PATCHES = [
        staged("soundlib:show", reads="paths"),
        staged("soundlib:show_all", reads="folder", folder=True),
        staged("soundlib:append", edits="path", at=1),
        staged("soundlib:Clip.save", writes="path", at=1, aliases=["soundlib:Clip.only_in_other_versions"]),
    ]
'''


@pytest.fixture(autouse=True)
def soundlib(toys):
    toys.write("soundlib.py", LIBRARY)
    toys.plug_in("sounds", PLUG_IN)


def test_reading_writing_and_editing(petrel, run, bucket):
    code = """
        import pathlib, soundlib
        local = pathlib.Path.home() / "local"
        for path in ROOT + "/a", local:
            soundlib.Clip().save(path)
            soundlib.append("more", path=path)
        soundlib.show(paths=[pathlib.Path(ROOT, "a"), local])
        soundlib.show_all(ROOT)
        for fail in lambda: soundlib.show(ROOT + "/absent"), lambda: soundlib.Clip().save(ROOT + "/b", "1"):
            try:
                fail()
            except RuntimeError as error:
                print(ROOT + "/absent" in str(error), flush=True)
    """
    printed = petrel(code, features="petrel,sounds").stdout.split()
    assert printed == [*["clip", "more"] * 3, "clip", "True", "False"]
    assert bucket.files() == ["a", "a.index"]
    assert not list(run.cwd.iterdir())


def test_each_line_is_a_patch_with_a_name(run):
    code = "import autopatch, soundlib; print(*(f'{row.name}={row.state}' for row in autopatch.status()))"
    assert sorted(run(code, features="sounds,-soundlib-append").stdout.split()) == [
        "sounds.soundlib-append=skipped",
        "sounds.soundlib-clip-save=applied",
        "sounds.soundlib-show-all=applied",
        "sounds.soundlib-show=applied",
    ]
    assert "Let soundlib write remote files." in run(["-m", "autopatch", "explain", "sounds.soundlib-clip-save"]).stdout


@pytest.mark.parametrize("options", [{}, {"reads": "a", "writes": "b"}])
def test_a_line_names_one_parameter(options):
    with pytest.raises(TypeError, match="one of reads="):
        autopatch.staged("soundlib:show", **options)
