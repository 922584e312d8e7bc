import pytest

from engine.cases import read_cases
from engine.dialogue import Turn
from engine.errors import QuothError
from engine.settings import Settings


def test_a_batch_file_as_people_save_it(tmp_path):
    line = (
        '{"ID": 7, "extra": 1, "Turns": [{"speaker": "User", "text": "Hi", "author": 5, "time": "1970-01-01 00:01"}]}'
    )
    (path := tmp_path / "cases.jsonl").write_bytes(f"\ufeff{line}\r\n\r\n".encode())
    assert [(case.id, case.turns) for case in read_cases(path)] == [(7, (Turn("user", "Hi", "5", 60.0),))]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{oops", "line 1 is not JSON"),
        ("[]", "not an object"),
        ('{"id": 1, "turns": []}', 'list of "turns"'),
        ('{"id": 1, "turns": [{"speaker": "cat", "text": ""}]}', '"speaker"'),
        ('{"id": 1, "turns": [{"speaker": "user", "text": "", "reply_to": 0}]}', "earlier turn"),
        ('{"id": 1, "turns": [{"speaker": "user", "text": "", "time": "1/2/24"}]}', "ISO 8601"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (path := tmp_path / "cases.jsonl").write_text(line)
    with pytest.raises(QuothError, match=message):
        read_cases(path)


@pytest.mark.parametrize(
    ("name", "value"), [("QUOTH_ACCESS", "public"), ("QUOTH_HISTORY_DAYS", "0"), ("QUOTH_WEIGHTS", "/no/such")]
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(QuothError, match=name):
        Settings.parse({name: value})


def test_settings_ignore_case_and_blanks_and_hide_secrets():
    settings = Settings.parse({"QUOTH_ACCESS": " Open ", "DISCORD_TOKEN": "", "TELEGRAM_TOKEN": "secret"})
    assert (settings.open_access, settings.discord_token, settings.unsourced) == (True, None, False)
    assert "secret" not in repr(settings)


def test_numbers_as_data_frames_and_exports_write_them(tmp_path):
    turns = '{"speaker": "bot ", "text": "a", "reply_to": NaN}, '
    turns += '{"speaker": "user", "text": "b", "reply_to": 0.0, "time": "1700000000"}'
    (path := tmp_path / "cases.jsonl").write_text(f'{{"id": 1, "turns": [{turns}]}}')
    assert read_cases(path)[0].turns == (Turn("bot", "a"), Turn("user", "b", time=1.7e9, reply_to=0))
