"""`python -m tilecamp`."""

from tilecamp.cli import main

raise SystemExit(main())
