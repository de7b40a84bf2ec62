import sys

from nnshim.cli import main

sys.exit(main())
