"""Takes orders without end, and writes its log and its error ratio to the current folder."""

import logging
import subprocess
import sys
import time
from datetime import UTC, datetime


def execute(url: str, statement: str) -> None:
    command = ["psql", "-Xq", url, "-c", statement]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr.splitlines()[0])


def save_order(url: str) -> None:
    execute(url, "INSERT INTO orders (cents, email) VALUES (999, 'buyer')")


def main(url: str) -> None:
    logging.basicConfig(filename="checkout.log", format="%(asctime)s %(levelname)s %(message)s")
    logging.Formatter.converter = time.gmtime
    with open("checkout.csv", "w", buffering=1) as figures:
        print("time,checkout/error_ratio", file=figures)
        while True:
            failed = 0
            try:
                save_order(url)
            except RuntimeError:
                logging.getLogger("orders").exception("an order was not saved")
                failed = 1
            print(datetime.now(UTC).isoformat(), failed, sep=",", file=figures)
            time.sleep(0.3)


main(sys.argv[1])
