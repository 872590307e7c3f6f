import sys

from xgbjob.cli import main

sys.exit(main())
