"""TF-IDF on dialog bAbI task 5. There is nothing to optimise.

python train.py --config=configs/tfidf.py
python train.py --config=configs/tfidf.py:dstc2 --config.data.path=dialog_babi/
"""

from kgc_jax.config.selection import DATA_VARIANTS, SelectionConfig, TfIdfConfig


def get_config() -> SelectionConfig:
    return SelectionConfig(model=TfIdfConfig())


VARIANTS = DATA_VARIANTS
