"""The `words` encoder."""

import unicodedata

import numpy as np

from l2d.models.words import Words


def test_an_accent_reads_the_same_however_it_is_saved():
    texts = ["déjà vu", "déjà payé", "payé en retard"] * 3
    apart = [unicodedata.normalize("NFD", text) for text in texts]
    words = Words.fit(apart)
    assert words.vocabulary == ["déjà", "payé"]
    np.testing.assert_array_equal(words(apart), Words.fit(texts)(texts))
