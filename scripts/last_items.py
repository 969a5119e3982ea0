"""Split a file of lists into each user's earlier items and last tenth: `last_items.py FILE`.

On Yelp, a line's last items are much harder to predict than random ones, as its test part is. So
this validation part, which is cut from the training file alone, suits a search better.
"""

import sys
from pathlib import Path

with Path("earlier.txt").open("w") as earlier, Path("last.txt").open("w") as last:
    for user, *items in map(str.split, Path(sys.argv[1]).read_text().splitlines()):
        count = max(1, round(len(items) / 10))
        print(user, *items[:-count], file=earlier)
        print(user, *items[-count:], file=last)
