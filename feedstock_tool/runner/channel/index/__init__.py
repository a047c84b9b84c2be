"""Derives a channel's index from its package files, its patches and its list of withdrawn packages.

- `store` is where the files lie: a folder here, and a bucket in `published/`.
- `patches` reads and applies patch_instructions.json, as conda-index does.
- `card_patches` has the patches that this tool adds by itself.
- `subdir` works out the index of one platform's folder, and `side_files` the other forms of that index.
- `indexer` writes them all, and the channels that name a card.
"""
