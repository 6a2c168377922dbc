"""A reconstruction of HHCN (Liang and Yang, 2018) on dialog bAbI task 5.

python train.py --config=configs/hhcn.py
python train.py --config=configs/hhcn.py:dstc2 --config.data.path=dialog_babi/
python train.py --config=configs/hhcn.py:demo
"""

from kgc_jax.config.selection import DATA_VARIANTS, HHCNConfig, MleConfig, SelectionConfig


def get_config() -> SelectionConfig:
    return SelectionConfig(
        model=HHCNConfig(width=100, character_width=25, utterance_width=64, dialogue_width=128, dropout=0.2),
        mle=MleConfig(epochs=3, batch_size=8, rate=1e-3),
    )


def dstc2(config: SelectionConfig) -> None:
    DATA_VARIANTS["dstc2"](config)
    config.mle.epochs = 12


VARIANTS = DATA_VARIANTS | {"dstc2": dstc2}
