import sys

from streamjobs.cli import main

sys.exit(main())
