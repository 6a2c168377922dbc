"""DQMemNN (Wu et al., 2018) on dialog bAbI task 5.

python train.py --config=configs/dqmemnn.py
python train.py --config=configs/dqmemnn.py:dstc2 --config.data.path=dialog_babi/
python train.py --config=configs/dqmemnn.py:demo
"""

from kgc_jax.config.selection import DATA_VARIANTS, DQMemNNConfig, MleConfig, SelectionConfig


def get_config() -> SelectionConfig:
    return SelectionConfig(
        model=DQMemNNConfig(width=100, hops=3, positions=256, dropout=0.0),
        mle=MleConfig(epochs=10, batch_size=8, rate=3e-3),
    )


def dstc2(config: SelectionConfig) -> None:
    DATA_VARIANTS["dstc2"](config)
    config.mle.epochs = 6


VARIANTS = DATA_VARIANTS | {"dstc2": dstc2}
