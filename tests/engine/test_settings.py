import pytest

from autopatch.base import settings

NAME = "AUTOPATCH_CACHE_SIZE"


@pytest.mark.parametrize(
    ("value", "expected"),
    [("", 7), ("123", 123), ("50GB", 50 * 10**9), ('"1.5 gb"\r', 15 * 10**8), ("512MiB", 2**29), ("2Ki", 2048)],
)
def test_sizes(monkeypatch, value, expected):
    monkeypatch.setenv(NAME, value)
    assert settings.size(NAME, 7) == expected


@pytest.mark.parametrize("value", ["lots", "GB", "B", "-1GB", "inf", "nan", "5XB", "1,000"])
def test_a_bad_size_names_the_variable_and_the_accepted_forms(monkeypatch, value):
    monkeypatch.setenv(NAME, value)
    with pytest.raises(settings.SettingError, match=f"{NAME}='{value}' .* such as 50GB"):
        settings.size(NAME, 7)


def test_a_path_loses_its_quotes_and_expands_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    monkeypatch.setenv("AUTOPATCH_CACHE_DIR", "'~/my cache'\r")
    assert settings.path("AUTOPATCH_CACHE_DIR") == "/home/someone/my cache"
