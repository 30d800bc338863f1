"""Models that version 0.1.0 pickled must open, and answer as they did.

The file holds `(X, [(model, its predictions, its leaf table or None), ...])` for simulated rows.
It stands for what users have stored, so it is never regenerated.
"""

import lzma
import pickle
from pathlib import Path

import numpy as np
import pandas as pd


def test_models_saved_by_the_first_release_give_the_same_answers():
    with lzma.open(Path(__file__).with_name("saved-0.1.0.pickle.xz")) as file:
        X, saved = pickle.load(file)
    assert len(saved) == 3
    for model, predicted, leaves in saved:
        np.testing.assert_allclose(model.predict(X), predicted, rtol=1e-12)
        if leaves is not None:
            pd.testing.assert_frame_equal(model.leaves(), leaves, check_dtype=False)
