import sys

from autopatch.cli import main

sys.exit(main())
