"""Content moderation: tweets with the votes of a crowd."""

import csv

import numpy as np

import l2d

URL = (
    "https://raw.githubusercontent.com/t-davidson/hate-speech-and-offensive-language/"
    "cb50f7e9eb855a99abc51423bf40df0e26d6fe30/data/labeled_data.csv"
)
CHECKSUM = "sha256:fcb8bc7c68120ae4af04a5b9acd58585513ede11e1548ebf36a5c2040b6f6281"
# Also the headings of the columns of votes.
_CLASSES = ("hate_speech", "offensive_language", "neither")


class HateSpeech(l2d.Dataset):
    """24,783 tweets: hate speech, offensive language or neither (Davidson et al., 2017).

    Labelled by CrowdFlower workers. Licence: MIT. Many of the tweets are offensive.

    The expert crowd is one vote drawn for each tweet. The label is the majority of those same
    votes, so its 90.5% flatters the human. The model sees only the text.

    encoder: the name or folder of the sentence-transformers model that turns text into features.
    """

    defaults = {"preset": "table"}

    def __init__(self, encoder: str = "sentence-transformers/all-MiniLM-L6-v2") -> None:
        self.encoder = encoder

    def load(self) -> l2d.Data:
        path = l2d.download(URL, "hatespeech/labeled_data.csv", checksum=CHECKSUM)
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.DictReader(file))
        votes = [[int(row[name]) for name in _CLASSES] for row in rows]
        return l2d.Data(
            inputs=l2d.embed_texts([row["tweet"] for row in rows], self.encoder),
            labels=np.array([int(row["class"]) for row in rows]),
            classes=_CLASSES,
            description=(
                "Tweets (Davidson et al., 2017; MIT licence), labelled by CrowdFlower workers: "
                "the label is the majority of the same votes, which flatters the human"
            ),
            experts=[l2d.CrowdExpert("crowd", votes)],
            ids=np.array([row[""] for row in rows]),
        )
