"""Toy libraries and plug-in features, in a folder on the path of a Runner's processes."""

import shutil
import textwrap

TOY = {
    "toy/__init__.py": """
        __version__ = "2.0"
        from toy.core import greet
    """,
    "toy/core.py": """
        def greet(name="you"):
            return f"hello {name}"
    """,
}

SHOUT = '''
    """Makes toy louder."""
    from autopatch import patch

    @patch("toy.core:greet", aliases=["toy:greet"])
    def upper_case(greet, *args, **kwargs):
        """Greet in capitals.

        Why: toy mumbles.
        """
        return greet(*args, **kwargs).upper()
'''

GREET = "import toy; print(toy.greet())"


class Toys:
    """Starts with the library `toy` and the feature `shout`, which patches it."""

    def __init__(self, run):
        self.folder = run.folder / "toys"
        run.env["PYTHONPATH"] = str(self.folder)
        for name, source in TOY.items():
            self.write(name, source)
        self.plug_in("shout", SHOUT)

    def write(self, name, source):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return path

    def copy(self, file):
        """Make a module in a file importable."""
        return shutil.copy(file, self.folder)

    def distribution(self, name, version):
        self.write(f"{name}-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")

    def plug_in(self, name, source):
        module = f"plug_{name.replace('-', '_')}"
        self.write(f"{module}.py", source)
        self.distribution(module, "1.0")
        self.write(f"{module}-1.0.dist-info/entry_points.txt", f"[autopatch.features]\n{name} = {module}\n")

    def tagger(self, name, target="toy.core:greet", options=""):
        """A feature whose one patch, `tag`, puts `name(...)` around the result."""
        source = f"""
            from autopatch import patch

            @patch({target!r}, {options})
            def tag(original, *args, **kwargs):
                return f"{name}({{original(*args, **kwargs)}})"
        """
        self.plug_in(name, source)
