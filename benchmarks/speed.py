"""Every speed target, side by side with the peers in one run: `make bench`."""

import agents
import drift_speed
import http_target
import judge_accuracy
import judge_calls
import pages
import runs
from peers import print_rows

if __name__ == "__main__":
    parts = (runs, judge_calls, judge_accuracy, http_target, drift_speed, pages, agents)
    print_rows(row for part in parts for row in part.measure())
