"""The limits on input, all far above real use. docs/data.md states them."""

FILES = 100_000
COLUMNS = 20_000
LINE_BYTES = 8 * 2**20
CATEGORIES = 100_000
CATEGORY_CHARACTERS = 32_000_000
CLASSES = 1_000

# A run fails when more than this share of its rows, or of one column's values, cannot be read.
UNREADABLE_SHARE = 0.05
# So it does when a single file loses more than this share, which in a large run would hide under the first limit.
UNREADABLE_SHARE_OF_FILE = 0.5
