"""enable, disable, enabled, status and patch: order, aliases and exact undo."""

import itertools
from pathlib import Path

import pytest

PRELUDE = """
        import autopatch, toy, toy.core
        original = toy.greet
"""


@pytest.mark.parametrize("names", list(itertools.permutations(["a", "b", "c"]))[::2])
def test_order_is_declared_and_not_that_of_the_names(run, toys, names):
    for name, order in {"a": 2, "b": 3, "c": 1}.items():
        toys.tagger(name, options=f"order={order}")
    expected = "c(a(b(hello you)))\n"
    assert run("import toy; print(toy.greet())", features=",".join(names)).stdout == expected
    one_by_one = f"import autopatch, toy.core\nfor name in {names}: autopatch.enable(name)\nprint(toy.core.greet())"
    assert run(one_by_one).stdout == expected


def test_disable_puts_back_the_very_objects(run, toys):
    code = """
        import warnings
        show = warnings._showwarnmsg
        autopatch.enable("shout")
        autopatch.enable("shout")
        assert toy.greet is toy.core.greet is not original
        print(toy.greet())
        autopatch.disable("shout")
        assert toy.greet is toy.core.greet is original and warnings._showwarnmsg is show
        assert autopatch.status() == []
    """
    assert run(PRELUDE + code).stdout == "HELLO YOU\n"


def test_disable_undoes_a_start_up_feature_and_the_alias_that_copied_its_wrapper(run, toys):
    code = "import autopatch, toy; autopatch.disable(); print(type(toy.greet), toy.greet is toy.core.greet)"
    assert run(code, features="shout").stdout == "<class 'function'> True\n"


def test_a_disabled_feature_does_not_patch_a_later_import(run, toys):
    code = "import autopatch; autopatch.disable('shout'); import toy; print(type(toy.greet))"
    assert run(code, features="shout").stdout == "<class 'function'>\n"


def test_a_feature_comes_out_of_the_middle(run, toys):
    for name in "abc":
        toys.tagger(name)
    code = "import autopatch, toy; autopatch.disable('b'); print(toy.greet())"
    assert run(code, features="a,b,c").stdout == "a(c(hello you))\n"


def test_an_early_copy_follows_enable_and_disable(run, toys):
    code = """
        import autopatch
        from toy import greet
        autopatch.disable("shout")
        print(greet())
        autopatch.enable("shout")
        print(greet())
    """
    assert run(code, features="shout").stdout == "hello you\nHELLO YOU\n"


def test_disable_leaves_someone_elses_wrapper_in_place(run, toys):
    code = """
        import autopatch, toy.core
        inner = toy.core.greet
        theirs = toy.core.greet = lambda: inner() + "!"
        autopatch.disable("shout")
        print(toy.core.greet is theirs, theirs())
    """
    assert run(code, features="shout").stdout == "True hello you!\n"


def test_a_missing_alias_is_no_error(run, toys):
    toys.tagger("tag", options="aliases=['toy:gone', 'absent_library:greet']")
    result = run("import toy; print(toy.greet())", features="tag")
    assert (result.stdout, result.stderr) == ("tag(hello you)\n", "")


def test_enabled_nests_and_undoes_after_an_exception(run, toys):
    code = """
        try:
            with autopatch.enabled("shout"):
                with autopatch.enabled("shout"):
                    pass
                print(toy.greet())
                raise KeyError
        except KeyError:
            print(toy.greet is original)
    """
    assert run(PRELUDE + code).stdout == "HELLO YOU\nTrue\n"


def test_blocks_that_overlap_keep_the_feature_on_until_the_last_ends(run, toys):
    code = """
        first, second = autopatch.enabled("shout"), autopatch.enabled("shout")
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        print(toy.greet())
        second.__exit__(None, None, None)
        print(toy.greet is original)
    """
    assert run(PRELUDE + code).stdout == "HELLO YOU\nTrue\n"


@pytest.mark.parametrize(("features", "body"), [("shout", "pass"), (None, "autopatch.enable('shout')")])
def test_a_block_does_not_turn_off_what_was_enabled_for_good(run, toys, features, body):
    code = f"import autopatch, toy\nwith autopatch.enabled('shout'): {body}\nprint(toy.greet())"
    assert run(code, features=features).stdout == "HELLO YOU\n"


def test_patch_functions_stand_for_themselves_even_with_one_name(run, toys):
    assert (
        run(Path(__file__).with_name("programs") / "one_name.py").stdout == "hello you\n['1', '2']\nhello you2\nTrue\n"
    )


def test_a_setup_is_made_at_the_import_and_undone_on_disable(run, toys):
    source = """
        from autopatch.engine.patch import setup

        @setup("toy")
        def register():
            print("made")
            yield
            print("undone")
    """
    toys.plug_in("register", source)
    code = "import autopatch; print(1); import toy; print(2); autopatch.disable()"
    assert run(code, features="register").stdout.split() == ["1", "made", "2", "undone"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("enable('shout', 'shuot')", "ValueError: unknown feature 'shuot'; did you mean 'shout'?"),
        ("disable('shuot')", "did you mean 'shout'?"),
        ("enable(['shout'])", "TypeError: expected a feature's name"),
        ("patch('toy.greet')", "ValueError: a patch target looks like"),
        ("patch('toy:greet', aliases='toy:other')", "TypeError: use @patch("),
        ("boot", "AttributeError"),
    ],
)
def test_bad_calls_raise_and_enable_nothing(run, toys, call, message):
    result = run(f"import autopatch\ntry: autopatch.{call}\nfinally: print(autopatch.status())", check=False)
    assert result.stdout == "[]\n"
    assert message in result.stderr
