"""python eval.py --workdir=DIR [--split=NAME | --data=FILE] [--checkpoint=best|last|STEP] [--out=DIR]"""

import sys

from kgc_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
