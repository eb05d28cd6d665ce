import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import l2d
from l2d.core.parts import factory
from l2d.core.settings import specs

SCALARS = st.none() | st.booleans() | st.integers() | st.text() | st.floats(-1e15, 1e15)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3), max_leaves=5)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(st.sampled_from(["a", "b_c", "name"]), VALUES))
def test_what_is_written_is_read_back(params):
    parsed = specs.parse(str(specs.Spec("part", (), params)))
    assert {key: specs.plain(value) for key, value in parsed.params.items()} == params


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.text("ab1.:,=[]\"' ", max_size=14))
def test_any_text_is_a_spec_or_an_input_error(text):
    with contextlib.suppress(l2d.InputError):
        spec = specs.parse(text)
        assert str(specs.parse(str(spec))) == str(spec)


@pytest.mark.parametrize(
    "spec",
    [
        "topk:5,accuracy=1,name=007",
        "topk: k=5 , accuracy = 1.0, name='007'",
        {"topk": {"k": 5, "accuracy": 1, "name": "007"}},
        {"topk:5": {"accuracy": "1", "name": "007"}},
    ],
)
def test_spellings_of_one_part(spec):
    assert factory.describe(l2d.create("expert", spec)) == 'topk:k=5,accuracy=1,start=0,name="007"'


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("topk", "needs k"),
        ("topk:5,0.9", "only the first value"),
        ("topk:5,k=3", "twice"),
        ("topk:five", "k should be a valid integer"),
        ("topk:5,acuracy=1", "Did you mean 'accuracy'"),
        ("topk:5,accuracy=nan", "finite"),
        ("topk:5,name='ann", "quote is not closed"),
        ("topkk:5", "Did you mean 'topk'"),
        ("missing.py:Mine", "no file missing.py"),
    ],
)
def test_a_bad_spec_names_its_fault(spec, message):
    with pytest.raises(l2d.InputError, match=message):
        l2d.create("expert", spec)
