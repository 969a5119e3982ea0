"""`python train.py model=ncl data=yelp`: the same as `graphcf train`."""

import sys

from graphcf.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
