"""SEntNet+ on dialog bAbI task 5.

python train.py --config=configs/sentnet_plus.py
python train.py --config=configs/sentnet_plus.py:dstc2 --config.data.path=dialog_babi/
python train.py --config=configs/sentnet_plus.py:demo
"""

from kgc_jax.config.selection import DATA_VARIANTS, MleConfig, SelectionConfig, SEntNetPlusConfig


def get_config() -> SelectionConfig:
    return SelectionConfig(
        model=SEntNetPlusConfig(width=128, blocks=5, dropout=0.3),
        mle=MleConfig(epochs=4, batch_size=8, rate=4e-3, decay="linear", weight_decay=0.3, fewest_steps=120),
        clip_norm=5.0,
    )


def dstc2(config: SelectionConfig) -> None:
    DATA_VARIANTS["dstc2"](config)
    config.mle.epochs, config.mle.batch_size, config.mle.fewest_steps = 10, 16, 60


def demo(config: SelectionConfig) -> None:
    DATA_VARIANTS["demo"](config)
    config.mle.epochs = 3


VARIANTS = DATA_VARIANTS | {"dstc2": dstc2, "demo": demo}
