import pytest


@pytest.mark.parametrize("name", ["os.mkdir", "os.makedirs", "os.path.isdir"])
@pytest.mark.parametrize("autospec", [None, True])
def test_a_mock_that_is_on_when_a_feature_is_enabled_is_not_kept(run, name, autospec):
    code = f"""
        import autopatch, unittest.mock
        with unittest.mock.patch({name!r}, autospec={autospec}):
            autopatch.enable("petrel")
        from autopatch.base.originals import os
        os.makedirs("a/b")
        print(os.path.isdir("a/b"), os.path.isdir("c"))
    """
    assert run(code).stdout == "True False\n"
