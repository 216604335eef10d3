import sys

from unmoat._cli import main

sys.exit(main())
