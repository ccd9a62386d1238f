import sys

from thoughtspan._cli import main

sys.exit(main())
