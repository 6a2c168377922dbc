"""Q2A, a table of the commonest answer to each utterance, on dialog bAbI task 5. There is nothing to optimise.

python train.py --config=configs/q2a.py
python train.py --config=configs/q2a.py:dstc2 --config.data.path=dialog_babi/
"""

from kgc_jax.config.selection import DATA_VARIANTS, Q2AConfig, SelectionConfig


def get_config() -> SelectionConfig:
    return SelectionConfig(model=Q2AConfig())


VARIANTS = DATA_VARIANTS
