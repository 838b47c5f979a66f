"""`tilecamp`, and `python -m tilecamp`."""

import sys


def main() -> int:
    if sys.argv[1:2] == ["check"]:
        from tilecamp.student.head_start import start_servers

        start_servers(sys.argv[2:])
    from tilecamp import cli

    return cli.main()


if __name__ == "__main__":
    raise SystemExit(main())
