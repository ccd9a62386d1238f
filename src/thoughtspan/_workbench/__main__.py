import sys

from thoughtspan._workbench.host import main

main(*sys.argv[1:])
