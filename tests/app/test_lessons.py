import json
import random
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
FILES = sorted((ROOT / "assets/lessons").glob("*.json"))


def test_version_1_opens_whole(app):
    questions = app.json("lessons", ROOT / "tests/fixtures/lesson-version-1.json")["questions"]
    assert "; ".join(question["answer"] for question in questions) == (
        "4, 3; (1, 4); 6; yes; 18; 6; 26; 6; 2, 1; 20; 2; 0.0999755859375; 123; 64; 5; 32; 12.5; 8; explodes; that"
    )
    assert [question["computed"] for question in questions] == [True] * 19 + [False]


def test_version_2_opens_whole(app):
    questions = app.json("lessons", ROOT / "tests/fixtures/lesson-version-2.json")["questions"]
    assert [question["answer"] for question in questions] == ["-2", "8", "float t[16][34]; t[tx][ty]", "26", "10"]


def test_every_answer_of_the_built_in_lessons_is_computed(app):
    names = [lesson["name"] for lesson in app.json("lessons")["lessons"]]
    assert names == [path.stem[3:] for path in FILES]
    assert len(names) >= 10
    for name in names:
        questions = app.json("lessons", name)["questions"]
        assert len(questions) >= 3
        assert all(question["computed"] for question in questions)


def lesson(**step):
    return {
        "tensorloupe_lesson": 1,
        "title": "t",
        "steps": [{"text": "x", "show": {"tensor": {"shape": [3, 4]}}} | step],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([1], "this is not a lesson"),
        (lesson() | {"tensorloupe_lesson": 3}, "version 3"),
        (lesson() | {"steps": []}, "list of 1 to 100"),
        (lesson(show={}), 'step 1: the first step must show a "tensor"'),
        (lesson(shwo={}), "step 1: unknown key 'shwo'"),
        (lesson(show={"tensor": {"shape": [100000, 100000]}}), "elements at most"),
        (lesson(show={"tensor": {"shape": [3, 4]}, "pitch": 10**12}), "elements at most"),
        (lesson(show={"tensor": {"shape": [3, 4]}, "pitch": 10**8, "contiguous": True}), "elements at most"),
        (lesson(show={"tensor": {"shape": [3, 4], "values": [1, 2]}}), "needs 12 values, not 2"),
        (lesson(show={"tensor": {"shape": [3, 4]}, "select": [3, 0]}), "outside shape 3×4"),
        (lesson(show={"tensor": {"shape": [4]}, "restride": {"shape": [5], "strides": [1]}}), "the buffer ends at 3"),
        (lesson(question={"text": "q", "fact": "address", "at": [1, 2], "answer": 5}), "given as '5', but it is '6'"),
        (lesson(question={"text": "q", "fact": "address"}), 'it needs "at"'),
        (lesson(question={"text": "q", "fact": "slots", "choices": [1, 2]}), "exactly one choice must be the answer"),
        (lesson(question={"text": "q", "fact": "size"}), "unknown fact"),
        (lesson(question={"text": "q"}), '"answer" is missing'),
    ],
)
def test_a_faulty_lesson_is_refused_with_the_place_and_cause(cli, tmp_path, content, message):
    (tmp_path / "l.json").write_text(json.dumps(content))
    assert message.replace("'", '"') in cli.error("lessons", "l.json").replace("'", '"')


@pytest.mark.parametrize(("fact", "answer"), [("slots", "1,024"), ("strides", [32, 1]), ("value_at", 0.1)])
def test_answers_may_be_written_as_people_write_them(cli, tmp_path, fact, answer):
    show = {"tensor": {"shape": [32, 32], "values": [0.1]}}
    question = {"text": "q", "fact": fact, "at": 0, "answer": answer}
    (tmp_path / "l.json").write_text(json.dumps(lesson(show=show, question=question)))
    assert cli.json("lessons", "l.json")["questions"][0]["computed"]


def places_in(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places_in(child)


def test_any_value_in_any_place_gives_a_lesson_or_our_own_error(cli, tmp_path):
    dice = random.Random(3)
    values = [None, True, -1, 0, 2**63 - 1, 2**64, 1e308, 0.5, "", "x", "q4_0", "morton", "[0:0]", [], [0], [[1]], {}]
    for _ in range(300):
        content = json.loads(dice.choice([path for path in FILES if "initializer" not in path.name]).read_text())
        parent, key = dice.choice([place for place in places_in(content) if place[1] not in ("text", "explanation")])
        parent[key] = dice.choice(values)
        (tmp_path / "l.json").write_text(json.dumps(content))
        done = cli.run("lessons", "l.json")
        assert done.returncode == 0 or (done.returncode == 2 and "l.json: " in done.stderr), (parent, done.stderr)
