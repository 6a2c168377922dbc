"""SEntNet (Pei et al., 2019) on dialog bAbI task 5.

python train.py --config=configs/sentnet.py
python train.py --config=configs/sentnet.py:dstc2 --config.data.path=dialog_babi/
python train.py --config=configs/sentnet.py:demo
"""

from msgspec.structs import replace

from kgc_jax.config.selection import DATA_VARIANTS, EntityNetworkConfig, MleConfig, SelectionConfig


def get_config() -> SelectionConfig:
    return SelectionConfig(
        model=EntityNetworkConfig(source_aware=True, width=100, blocks=5, part_of_speech=True, dropout=0.1),
        mle=MleConfig(epochs=30, batch_size=8, rate=6e-3),
    )


def dstc2(config: SelectionConfig) -> None:
    DATA_VARIANTS["dstc2"](config)
    config.model = replace(config.model, dropout=0.2)
    config.mle.epochs, config.mle.rate = 12, 3e-3


VARIANTS = DATA_VARIANTS | {"dstc2": dstc2}
