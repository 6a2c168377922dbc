"""python train.py --config=configs/dukenet.py[:variant] [--workdir=DIR] [--config.KEY=VALUE ...]"""

import sys

from kgc_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
