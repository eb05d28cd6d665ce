"""The exports of Label Studio, Prodigy, Argilla and lm-evaluation-harness."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import l2d
from l2d.tables.log import Log
from l2d.tables.table import Table
from l2d.training.plan import make_plan

make = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "docs/example/exports.py"))
annotation, write = make.annotation, make.write

QUICK = {"text_encoder": "words", "learner": "linear"}
TICKETS, LATER = make.tickets(200), make.tickets(60, first=501)
NEW = [each._replace(said={}) for each in make.tickets(3, first=901)]
SAMPLES = "results/*/samples_*.jsonl"
SPAN = {"from_name": "ner", "type": "labels", "value": {"start": 0, "end": 2, "labels": ["X"]}}


def config_of(dataset, **settings):
    return make_plan({"dataset": dataset, **settings}).config


def rows(dataset, *roles, **settings):
    """The cells in the columns of these roles."""
    config = config_of(dataset, **settings)
    names = [getattr(config, role) for role in roles]
    names = [name if isinstance(name, str) else name[0] for name in names]
    table = Table(dataset, names)
    return list(zip(*(table.words(name).values().tolist() for name in names), strict=True))


def task(number, *annotations, **more):
    return {"id": number, "data": {"text": "a"}, "annotations": list(annotations)} | more


def choices(question, *chosen, **place):
    return {"from_name": question, "type": "choices", "value": {"choices": list(chosen), **place}}


def line(number, answer="accept", **more):
    return {"text": "a", "_input_hash": number, "answer": answer, "_session_id": "s"} | more


def record(number, **questions):
    responses = {q: [{"value": value, "user_id": "u"}] for q, value in questions.items()}
    return {"id": number, "fields": {"text": "a"}, "responses": responses, "_server_id": None}


def assert_takes_new_tasks(run, tasks, ids):
    queue = l2d.predict(run, write("new.jsonl", tasks))
    with l2d.Router(run) as router:
        live = router.decide_all([{"id": i} | each for i, each in zip(ids, tasks, strict=True)])
    assert [each["id"] for each in live] == list(map(str, ids))
    sure = [each["expert_confidence"] for each in live]
    assert sure == pytest.approx(queue["expert_confidence"].tolist(), abs=1e-6)


def test_label_studio_trains_with_no_roles(said):
    run = l2d.train(dataset=write("a.json", list(map(make.label_studio, TICKETS))), **QUICK)
    assert said.text.count("as Label Studio's, with --id id --reviewer annotations.") == 1
    assert "Categorical features (1): data.channel" in said.text and "Numeric" not in said.text
    assert (run.config["label"], run.config["text"]) == ("label", "data.text")
    assert (run.classes, run.experts) == (["billing", "login"], ["1", "2", "3"])
    assert_takes_new_tasks(run, list(map(make.label_studio, NEW)), [901, 902, 903])
    later = write("b.json", list(map(make.label_studio, LATER + NEW)))
    assert l2d.evaluate(run, dataset=later)["test"]["forecast"]["accuracy"] > 0.7
    assert len(l2d.predict(run, later)["id"]) == 63
    with pytest.raises(l2d.InputError, match="No case has an answer"):
        l2d.evaluate(run, dataset="new.jsonl")
    assert l2d.train(config=run.path).metrics["test"] == run.metrics["test"]


def test_label_studios_skips_truths_drafts_and_times():
    tasks = [
        task(1, annotation(1, "x", lead_time=90), annotation(9, "y", ground_truth=True)),
        task(2, annotation({"id": 2, "email": "2@example.org"}, "x", was_cancelled=True)),
        task(3, annotation(3, None, ground_truth=True), annotation({"id": 3}, "y", lead_time=None)),
        task(4, drafts=[annotation(1, "x")], predictions=[17]),
        task(5, annotation(9, "x", ground_truth=True)),
    ]
    assert rows(write("a.json", tasks), "id", "reviewer", "answer", "label", "minutes") == [
        ("1", "1", "x", "y", "1.5"),
        ("2", "2@example.org", "skipped", "", "0.5"),
        ("3", "3", "y", "", ""),
        ("3", "3", "skipped", "", "0.5"),
        ("4", "", "", "", ""),
        ("5", "", "", "x", ""),
    ]
    assert config_of(write("b.json", tasks[1:4])).label is None
    assert config_of(["b.json", "a.json"]).label == "label"
    assert config_of("a.json", label=None).label is None


def test_the_truth_is_that_of_the_question_that_is_named():
    result = [choices("topic", "x"), choices("tone", "calm"), SPAN]
    both = [annotation(who, "x", result=result, ground_truth=who == 9) for who in (1, 9)]
    path = write("a.json", [task(1, *both)])
    assert rows(path, "answer", "label", answer="annotations.result.tone") == [("calm", "calm")]
    other = write("b.json", [task(2, annotation(9, "x", ground_truth=True))])
    assert rows([path, other], "label", "answer", answer="annotations.result.tone")[1] == ("", "")
    with pytest.raises(l2d.InputError, match=r"Did you mean .annotations.result.tone"):
        config_of(path, answer="annotations.result.tones")


def test_flags_win_and_free_no_column_of_the_review():
    tasks = [make.label_studio(each) for each in TICKETS]
    for each, ticket in zip(tasks, TICKETS, strict=True):
        each["data"]["gold"] = ticket.topic
        each["predictions"] = [{"score": 0.9, "result": [choices("topic", "login")]}]
        for own in each["annotations"]:
            own["completed_by"] = {"id": own["completed_by"], "email": "same@example.org"}
    flags = {
        "reviewer": "annotations.completed_by.id",
        "answer": "annotations.result.value.choices",
        "label": "data.gold",
        "ignore": "data.text",
        "model_label": "predictions.result.topic",
        "model_confidence": "predictions.score",
    }
    log = Log(config_of(write("a.json", tasks), **flags))
    assert log.experts == ["1", "2", "3"] and log.config.text is None
    assert log.free_columns == ["data.channel"] and (log.feedback.labels >= 0).sum() == 200
    run = l2d.train(dataset="a.json", **flags, learner="linear")
    assert_takes_new_tasks(run, tasks[:2], [1, 2])


def test_json_min_is_a_plain_table():
    flat = [
        {"text": t.text, "id": t.id, "gold": t.topic, "topic": said, "annotator": who}
        | {"annotation_id": 10 * t.id + who, "lead_time": 3.5 * who}
        for t in TICKETS
        for who, said in t.said.items()
    ]
    roles = {"id": "id", "reviewer": "annotator", "answer": "topic", "label": "gold"}
    log = Log(config_of(write("a.json", flat), **roles, text="text", features=[]))
    assert (len(log.rows), log.free_columns) == (200, [])


def test_prodigys_choices():
    lines = [
        line(1, accept=["x"], _annotator_id="a", spans=[{"start": 0}]),
        line(1, accept=[0]),
        line(2, "ignore", accept=["x", "y"]),
        line(3, "reject", accept=["x"]),
        line(4, accept=[]),
    ]
    assert rows(write("a.jsonl", lines), "id", "reviewer", "answer") == [
        ("1", "a", "x"),
        ("1", "s", "0"),
        *((str(number), "s", "skipped") for number in (2, 3, 4)),
    ]


def test_half_an_emoji_stops_nothing():
    assert rows(write("a.jsonl", [line(1, text="cut \ud83d")]), "text") == [("cut ?",)]


def test_prodigys_yes_or_no():
    lines = [line(1, answer, label="SPAM") for answer in ("accept", "reject", "ignore")]
    assert rows(write("a.jsonl", lines), "answer") == [("accept",), ("reject",), ("skipped",)]


def test_argillas_statuses_in_a_flat_export():
    flat = {
        "id": "a",
        "status": "completed",
        "_server_id": "b",
        "text": "c",
        "channel": "mail",
        "embedding": [0.1, 0.2],
        "topic.responses": ["x", "y", "x"],
        "topic.responses.users": ["u", "v", "w"],
        "topic.responses.status": ["submitted", "draft", "discarded"],
        "topic.suggestion": "x",
        "topic.suggestion.score": 0.5,
    }
    pending = flat | {"id": "d"} | {name: None for name in flat if name.startswith("topic")}
    path = write("a.json", [flat, pending])
    expected = [("a", "u", "x"), ("a", "w", "skipped"), ("d", "", "")]
    assert rows(path, "id", "reviewer", "answer") == expected
    assert Table(path).columns == ["text", "channel"]


def test_argillas_one_choice_is_found_among_other_questions():
    records = [record(t.id, note=t.text, tags=["a", "b"], stars=t.id % 5 + 1) for t in TICKETS[:30]]
    assert rows(write("a.json", records), "reviewer", "answer")[0] == ("u", "2")


def test_the_harness_trains_with_no_roles(said):
    make.write_samples("results", "june_a", TICKETS)
    make.write_samples("results", "july", LATER)
    log = Log(config_of(SAMPLES))
    assert (len(log.rows), log.free_columns, log.config.text) == (260, [], "doc.question")
    assert len(log.feedback.answers.case) == 520
    run = l2d.train(dataset=SAMPLES, **QUICK)
    assert run.experts == ["simulated__large", "simulated__small"]
    assert set(l2d.evaluate(run, group="task")["test"]["groups"]) == {"july", "june_a"}
    docs = [{"doc": {"question": each.text, "choices": ["a", "b"]}} for each in NEW]
    assert_takes_new_tasks(run, docs, [1, 2, 3])
    make.write_samples("later", "august", make.tickets(50, first=701))
    assert l2d.evaluate(run, dataset="later/*/*.jsonl")["test"]["forecast"]["accuracy"] > 0.6


def test_the_harness_gives_a_row_for_each_document():
    strict = make.sample(0, TICKETS[0], False) | {"filter": "strict"}
    loose = make.sample(0, TICKETS[0], True) | {"filter": "loose"}
    path = write("m/samples_t_2025-06-02T09-30-00.jsonl", [strict, loose])
    assert rows(path, "id", "reviewer", "outcome") == [("t/0", "m", "0")]
    assert rows(path, "outcome", outcome="exact_match,loose") == [("1",)]


def test_a_later_run_of_the_harness_replaces_an_earlier_one():
    for day, right in (("01", False), ("02", True)):
        samples = [make.sample(i, each, right or i == 0) for i, each in enumerate(TICKETS)]
        samples[1]["exact_match"] = 0.0
        write(f"results/m/samples_t_2025-06-{day}T09-30-00.jsonl", samples)
    assert Log(config_of(SAMPLES)).feedback.answers.score.sum() == 199


def test_the_harnesss_text_is_never_the_solution():
    samples = [make.sample(i, each, True) for i, each in enumerate(TICKETS)]
    for each in samples:
        each["doc"]["answer"] = f"Since {each['doc']['question']}, it is {each['target']}."
    assert config_of(write("m/samples_a.jsonl", samples)).text == "doc.question"
    for each in samples:
        each["doc"]["goal"] = each["doc"].pop("question")
    write("m/samples_b.jsonl", samples)
    assert config_of("m/*.jsonl").text == "arguments.gen_args_0.arg_0"


def answered(*results):
    return [task(1, annotation(1, "x", result=results))]


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        (answered(SPAN), "are spans or regions. l2d takes one class"),
        (answered(choices("a", "x", start=0, end=3)), "are spans or regions"),
        (answered({"type": "textarea", "value": {"text": ["x"]}}), "of the type textarea"),
        (answered(choices("a", "x", "y")), "record 1: annotations.result.a holds several values"),
        (answered(choices("a", "x"), choices("b", "y")), "--answer among annotations.result.a, "),
        (answered({"type": "choices"}), "not laid out as that writes it .a field 'from_name'"),
        ([task(1)], "holds no answers"),
        ([line(1, spans=[{"start": 0}])], "are spans or relations"),
        ([line(1, accept=["x"]), line(2, accept=["x", "y"])], "record 2: accept holds several"),
        ([line(1, label="X"), line(1, label="Y")], "each of several labels"),
        ([record(1, a=[{"start": 0, "end": 1, "label": "X"}])], "are spans"),
        ([record(1, a=["x", "y"])], "are several labels"),
        ([record(1, a="x", b="y")], "several questions"),
        ([{"doc_id": 0, "doc": {}, "filtered_resps": [], "bleu": ["a", "b"]}], "has no metric"),
    ],
)
def test_what_is_no_single_choice_gets_a_message(records, cause):
    with pytest.raises(l2d.InputError, match=cause):
        rows(write("samples_t.jsonl", records), "answer")


def test_a_log_that_only_resembles_an_export_is_read_as_any_other():
    path = write("a.json", [task(1, {"by": "u", "said": "x"}, amount=3)])
    assert config_of(path).reviewer is None
    assert "amount" in Table(path, ["annotations.by"])


def without_truth(ticket):
    own = make.label_studio(ticket)
    return own | {"annotations": [a for a in own["annotations"] if not a["ground_truth"]]}


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["label_studio", "prodigy", "argilla"])
def test_an_export_with_no_truth_trains_with_no_roles(tool, said):
    def records(tickets):
        if tool == "prodigy":
            return [each for ticket in tickets for each in make.prodigy(ticket)]
        return list(map(make.argilla if tool == "argilla" else without_truth, tickets))

    run = l2d.train(dataset=write("a.jsonl", records(TICKETS)), **QUICK)
    assert run.config["label"] is None and run.classes == ["billing", "login"]
    assert len(run.experts) == 3 and "Numeric" not in said.text
    later = l2d.evaluate(run, dataset=write("b.jsonl", records(LATER)))
    assert later["test"]["truth"]["source"] == "inferred"
    unseen = [{"text": t.text, "meta": {"channel": t.channel}, "options": [{"id": 0}]} for t in NEW]
    ids = [f"T{each.id}" if tool == "argilla" else each.id for each in NEW]
    assert_takes_new_tasks(run, records(NEW) or unseen, ids)
