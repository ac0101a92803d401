import csv
import json
import random
import re
import subprocess

import pytest

from caliper_opt.errors import BadInput
from caliper_opt.suite.loading import load_suite
from tests.support.files import lay_out

PIECES = [*"'\"\\\n\t `*;#%é{}", "'''", '"""', "$(echo x)", "$HOME", "{{v}}", "_case_0_", "a", "-n"]
VALUES = ["".join(random.Random(seed).choices(PIECES, k=seed % 9)) for seed in range(60)]


def tasks(tmp_path, cases, table="", **keys):
    task = {"name": "t", "prompt": "<{{v}}>", "expect": "ok", "cases": cases} | keys
    text = json.dumps({"tasks": [task]}, ensure_ascii=False)
    return load_suite(lay_out(tmp_path, {"s.yaml": text, "t.csv": table})).tasks


def test_values_stay_as_typed(tmp_path):
    typed = ["no", "007", "1.10", "12:30", "null", "~", "2024-01-02", "1e3", "0x1F"]
    rows = "".join(f"    - v: {value}\n" for value in typed)
    text = f"tasks:\n- name: t\n  prompt: '{{{{ v }}}}'\n  expect: ok\n  cases:\n{rows}"
    found = load_suite(lay_out(tmp_path, {"s.yaml": text})).tasks
    assert [task.prompt for task in found] == typed
    assert found[1].name == "t-2"


def test_other_braces_survive_and_a_case_can_be_held_out(tmp_path):
    first, second = tasks(
        tmp_path,
        [{"v": "{{w}}", "w": "x"}, {"v": "b", "w": "y", "holdout": "TRUE"}],
        name="t {{w}}",
        prompt=r'{"a": {"b": {{v}}}} {x} {{.Name}} \{{v}} \{{user}}',
        files={"{{w}}.txt": "{{v}}"},
    )
    assert first.prompt == '{"a": {"b": {{w}}}} {x} {{.Name}} {{v}} {{user}}'
    assert (first.name, first.holdout, second.holdout) == ("t x", False, True)
    assert (second.files[0].path, second.files[0].data) == ("y.txt", b"b")


@pytest.mark.parametrize(
    ("code", "around"),
    [
        ("{{v}}", "@"),
        ("'{{v}}'", "@"),
        ('"é {{v}}-{{v}}"', "é @-@"),
        ('"""say "{{v}}"\n!"""', 'say "@"\n!'),
        (r"r'\b{{v}}\b'", r"\b@\b"),
        ("f'{1 + 1:>2}{{v}}'", " 2@"),
        ("('a'\n  '{{v}}')", "a@"),
        ("b'{{v}}'.decode()", "@"),
    ],
)
def test_a_value_is_a_string_in_python(tmp_path, code, around):
    source = f"# {{{{v}}}}\ngot = {code}\nassert got is not None"
    found = tasks(tmp_path, [{"v": value} for value in VALUES], **{"assert": source})
    for value, task in zip(VALUES, found, strict=True):
        exec(task.assertion.source, names := {})
        assert names["got"] == around.replace("@", value)
        assert task.assertion.source.count("\n") == source.count("\n")


@pytest.mark.parametrize(
    ("script", "around"),
    [
        ("printf '[%s]' {{v}}", "[@]"),
        ("printf '[%s]' a{{v}}b", "[a@b]"),
        ("printf '[%s]' \"it's {{v}}\"", "[it's @]"),
        ("# don't\nprintf '[%s]' 'a \"{{v}}'", '[a "@]'),
        ('printf "[%s]" "$(printf "%s." "{{v}}" {{v}})"', "[@.@.]"),
        ("cat <<END\nit's {{v}}\nEND\nprintf %s {{v}}", "it's @\n@"),
        ("cat <<'END'\n$x {{v}}\nEND\nprintf %s '{{v}}'", "$x @\n@"),
    ],
)
def test_a_value_is_one_word_in_the_shell(tmp_path, script, around):
    found = tasks(tmp_path, [{"v": value} for value in VALUES], setup=script)
    whole = "\nprintf '\\0'\n".join(task.setup for task in found)
    done = subprocess.run(["sh", "-c", whole], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.split("\0") == [around.replace("@", value) for value in VALUES]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_written_table_reads_back(tmp_path, delimiter):
    with (tmp_path / "w.csv").open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
        writer.writerows([("n", "v"), *enumerate(VALUES)])
    assert [task.prompt for task in tasks(tmp_path, "w.csv")] == [f"<{v}>" for v in VALUES]


@pytest.mark.parametrize(
    "table",
    [
        'n,v\n1,"a,b"\n2,007',
        "sep=;\r\nn;v\r\n1;a,b\r\n\r\n2;007\r\n;\r\n",
        'My cases,,\n\nN, V ,\n1, "a,b",\n2, 007 ,\n',
        'v\r"a,b"\r007\r',
        'n,v\n-,\n1,"a,b"\n2,007',
        "| n | v |\n|---|:--|\n| 1 | a,b |\n| 2 | 007 |\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, table):
    assert [task.prompt for task in tasks(tmp_path, "t.csv", table)] == ["<a,b>", "<007>"]


@pytest.mark.parametrize(
    ("cases", "keys", "message"),
    [
        ([{"v": "1", "want": "2"}], {"expect": "{{wnat}}"}, "Did you mean `want`?"),
        ([{"v": "1"}, {"w": "2"}], {}, "case 2 has no `v`"),
        ([{"v": "1"}], {"prompt": "same"}, "no placeholder"),
        ([{"v": "1"}] * 2, {"name": "{{v}}"}, "two tasks are called `1`"),
        ([{"v": "1", "holdout": "maybe"}], {}, "true or false"),
        ([{"v": "1"}], {"assert": "assert len(answer) == {{v}}"}, "float({{v}})"),
        ([{"v": "1"}], {"assert": "assert answer.{{v}}"}, "is not Python"),
        ([{"v": "1"}], {"assert": "assert f'{len({{v}})}'"}, "f-string"),
        ([{"v": "a\nEND\nb"}], {"setup": "cat <<'END'\n{{v}}\nEND"}, "holds the line `END`"),
        ([{"v": "../x"}], {"files": {"{{v}}": "a"}}, "not inside the work folder"),
        ([], {}, "there are no cases"),
        ("t.csv", {"table": "n,v\n1,a,b\n"}, "t.csv:2: 3 values for 2 columns"),
        ("t.csv", {"table": "n,v\n1,a\n2\n"}, "t.csv:3: the row ends before `v`"),
        ("t.csv", {"table": 'n,v\n1,"a\n2,b\n'}, "t.csv:2: unexpected end"),
        ("t.csv", {"table": "n,v\n-,(kg)\n1,2\n"}, "t.csv:2: this looks like a row of units"),
        ("t.csv", {"table": "v,v\n1,2\n"}, "two columns"),
        ("t.csv", {"table": b"v\ncaf\xe9\n"}, "Save the file as UTF-8"),
    ],
)
def test_mistakes_in_cases(tmp_path, cases, keys, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        tasks(tmp_path, cases, **keys)
