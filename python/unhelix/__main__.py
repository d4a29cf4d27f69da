import sys

from unhelix.cli import main

if __name__ == "__main__":
    sys.exit(main())
