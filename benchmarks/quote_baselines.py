"""The methods of the dissertation's appendix A, trained on ePiC train and scored on its dev split."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import AffinityPropagation
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from benchmarks.quotes import EPIC, scores
from engine.cases import read_cases
from engine.encoder import Encoder
from engine.settings import DEFAULT_ENCODER
from engine.training.quotes import read_training_quotes
from engine.training.trainer import Plan, train

_HIDDEN = 128


class Classifier(nn.Module):
    """A one-layer CNN or LSTM over frozen word vectors."""

    def __init__(self, width: int, quotes: int, *, recurrent: bool) -> None:
        super().__init__()
        self.read = nn.LSTM(width, _HIDDEN, batch_first=True) if recurrent else nn.Conv1d(width, _HIDDEN, 3)
        self.classify = nn.Sequential(nn.Dropout(0.5), nn.Linear(_HIDDEN, quotes))

    def forward(self, texts: list[Tensor]) -> Tensor:
        words = pad_sequence(texts, batch_first=True, padding_side="left")  # [texts, words, width]
        if isinstance(self.read, nn.LSTM):
            return self.classify(self.read(words)[0][:, -1])
        return self.classify(self.read(words.mT).relu().amax(2))


def neural(told: Sequence[str], owners: Sequence[int], asked: Sequence[str], *, recurrent: bool) -> np.ndarray:
    encoder = Encoder(DEFAULT_ENCODER, torch.device("cpu"), max_tokens=96)
    table = nn.functional.layer_norm(encoder.model.get_input_embeddings().weight.float(), [384])
    known, unknown = ([table[each.ids] for each in encoder.tokenize(texts)] for texts in (told, asked))
    torch.manual_seed(0)
    model, labels = Classifier(384, max(owners) + 1, recurrent=recurrent), torch.tensor(owners)

    def loss(rows: list[int]) -> Tensor:
        return cross_entropy(model([known[row] for row in rows]), labels[rows])

    with tempfile.TemporaryDirectory() as folder:
        train(model, range(len(known)), loss, Plan(epochs=15), Path(folder, "baseline.safetensors"))
    return model(unknown).detach().numpy()


def nearest_cluster(contexts: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Eq. A.1, for one quote."""
    labels = AffinityPropagation(random_state=0).fit_predict(contexts)
    return (asked @ normalize([contexts[labels == label].sum(0) for label in set(labels)]).T).max(1)


def main() -> None:
    bank, cases = read_training_quotes(EPIC), read_cases(EPIC / "dev.jsonl")
    owners, told = zip(*((place, text) for place, quote in enumerate(bank) for text in quote.situations), strict=True)
    narratives = [case.turns[-1].text for case in cases]
    words = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit(told)
    known, asked = words.transform(told), words.transform(narratives)
    contexts = [words.transform(quote.situations) for quote in bank]
    methods = {
        "popularity": np.tile([Counter(owners)[place] for place in range(len(bank))], (len(cases), 1)),
        "cosine": np.stack([(asked @ own.T).toarray().max(1) for own in contexts], 1),
        "context lumping": (asked @ words.transform([" ".join(quote.situations) for quote in bank]).T).toarray(),
        "context clustering": np.stack([nearest_cluster(own.toarray(), asked) for own in contexts], 1),
        "random forest": RandomForestClassifier(200, random_state=0).fit(known, owners).predict_proba(asked),
        "CNN": neural(told, owners, narratives, recurrent=False),
        "RNN": neural(told, owners, narratives, recurrent=True),
    }
    right = np.array([[quote.id for quote in bank].index(case.relevant[0]) for case in cases])
    for name, table in methods.items():
        table = table + 1e-9 * np.random.default_rng(0).random(table.shape)  # Ties fall at random.
        print(name, scores(list((table >= table[np.arange(len(cases)), right, None]).sum(1))))


if __name__ == "__main__":
    main()
