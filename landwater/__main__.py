import sys

from landwater.cli.app import main

sys.exit(main())
