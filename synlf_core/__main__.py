"""`python -m synlf_core`, which is how torchrun starts the command."""

import sys

from synlf_core.cli.main import main

sys.exit(main())
