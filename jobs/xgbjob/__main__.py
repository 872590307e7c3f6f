import sys

from xgbjob.cli import console

sys.exit(console())
